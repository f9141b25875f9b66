"""The filter's topics, markers and replies."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from std_srvs.srv import Trigger

from grasp_models.nodes.contents import FILTER_OUTPUTS, Fields, FilterContents
from grasp_models.results import Estimate, Plan, Verdict, Withdrawal
from grasp_models.ros import markers
from grasp_models.ros.convert import build, message_class
from grasp_models.ros.model_node import ModelNode

_MOST_CALLERS = 100


class FilterOutputs:
    def __init__(self, node: ModelNode) -> None:
        self.contents = FilterContents()
        self._node = node
        self._publishers = {name: self._advertise(name) for name in FILTER_OUTPUTS}
        self._pose_latched = False

    def publish(self, result: Estimate | Verdict | Withdrawal | Plan) -> None:
        node = self._node
        if isinstance(result, Withdrawal) and result.forgotten and self._pose_latched:
            self._unlatch_pose()
        stamp_ns = node.stamps.nanoseconds(result.stamp)
        for name, fields in self.contents.messages(result, stamp_ns, node.frames.fixed_frame, node.models):
            publisher = self._publishers[name]
            publisher.publish(build(publisher.msg_type, fields))
            self._pose_latched |= name == "pose"
        node.markers.changed = True

    def draw(self) -> Iterator[Fields]:
        estimate, verdict, plan = self.contents.estimate, self.contents.verdict, self.contents.plan
        if estimate is None or (drawing := self._node.drawings.get(estimate.model)) is None:
            return
        yield from drawing.object(estimate.pose, markers.BLUE)
        yield markers.particles(estimate.particles)
        yield markers.uncertainty(estimate.pose, estimate.covariance)
        yield markers.label(_caption(estimate, verdict), estimate.pose)
        if verdict and estimate.palm is not None and estimate.angles is not None:
            yield from drawing.hand(
                "hand", estimate.palm, estimate.angles, drawing.stability_colour(verdict.stability)
            )
        if plan and len(plan.palms) and not (verdict and verdict.word == "lift"):
            yield from drawing.hand("next_grasp", plan.palms[0], np.zeros(3), (*markers.WHITE, 0.25))

    def _advertise(self, name: str) -> Any:
        output = FILTER_OUTPUTS[name]
        return self._node.advertise(message_class(output.type), f"~/{name}", latched=output.latched)

    def _unlatch_pose(self) -> None:
        """A late subscriber must not get the last part's pose, and DDS forgets it only with its publisher."""
        old, self._publishers["pose"] = self._publishers["pose"], self._advertise("pose")
        self._node.destroy_publisher(old)
        self._pose_latched = False


class DeferredTrigger:
    """A `Trigger` service that replies later, as waiting in its callback would stop the node.

    `on_call` returns a refusal to send at once, or '' to leave the caller waiting for `reply`.
    """

    def __init__(self, node: ModelNode, name: str, on_call: Callable[[], str]) -> None:
        self._on_call = on_call
        self._callers: list[Any] = []
        service: Any = node.create_service(Trigger, name, self._call)
        self._send = service.send_response
        service.send_response = self._send_or_hold  # the executor passes it the callback's result

    def reply(self, success: bool, message: str) -> None:
        callers, self._callers = self._callers, []
        for caller in callers:
            self._send(Trigger.Response(success=success, message=message), caller)

    def _call(self, *_: Any) -> Any:
        refusal = "too many calls are waiting" if len(self._callers) >= _MOST_CALLERS else self._on_call()
        return Trigger.Response(success=False, message=f"unknown: {refusal}") if refusal else None

    def _send_or_hold(self, response: Any, caller: Any) -> None:
        if response is None:
            self._callers.append(caller)
        else:
            self._send(response, caller)


def _caption(estimate: Estimate, verdict: Verdict | None) -> str:
    if verdict:
        return f"grasp {verdict.grasp}: {verdict.word} ({verdict.probability:.0%})"
    return f"after grasp {estimate.grasp}" if estimate.grasp else "first guess"
