"""Service calls that change the filter, as messages: a bag records no services."""

from collections.abc import Iterator
from typing import Any

from grasp_models.io.messages import header
from grasp_models.nodes.contents import OK, status
from grasp_models.nodes.logic import Host


def announce_call(host: Host, name: str, stamp: float) -> None:
    """Say on `~/calls` that the service `name` took effect at `stamp`."""
    head = header(host.stamps.nanoseconds(stamp))
    host.publish("~/calls", {"header": head, "status": [status(name, OK, "", {})]})


def recorded_calls(host: Host, message: Any) -> Iterator[tuple[str, float]]:
    """The names and stamps in a message of `~/calls`."""
    return ((each.name, host.stamps.seconds(message.header)) for each in message.status)
