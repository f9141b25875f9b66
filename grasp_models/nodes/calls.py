"""The service calls that change the filter. Each leaves a message on `~/calls`: a bag records no services."""

from collections.abc import Callable
from typing import Any

from grasp_models.io.messages import header
from grasp_models.nodes.contents import OK, status
from grasp_models.nodes.logic import Host
from grasp_models.tracking.tracker import Tracker

_CALLS: dict[str, Callable[[Tracker, float], None]] = {
    "reset": Tracker.reset,
    "touch": Tracker.on_touch,
    "teach_place": Tracker.teach_place,
}


def make_call(host: Host, tracker: Tracker, name: str, stamp: float) -> None:
    """Raises a `GraspModelsError` if the tracker refuses it, and then leaves no message."""
    _CALLS[name](tracker, stamp)
    host.publish(
        "~/calls", {"header": header(host.stamps.nanoseconds(stamp)), "status": [status(name, OK, "", {})]}
    )


def repeat_calls(host: Host, tracker: Tracker, message: Any) -> None:
    """Those of a recorded message."""
    for name in (each.name for each in message.status if each.name in _CALLS):
        _CALLS[name](tracker, host.stamps.seconds(message.header))
