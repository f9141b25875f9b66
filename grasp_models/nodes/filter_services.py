"""The filter's services."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from grasp_models.errors import GraspModelsError
from grasp_models.nodes.contents import Fields
from grasp_models.nodes.filter_outputs import FilterOutputs
from grasp_models.nodes.logic import Logic, Service
from grasp_models.nodes.replies import outcome_reply, readings_reply, touch_reply, update_reply
from grasp_models.results import Taught, Verdict

Respond = Callable[[Fields], None]
Reply = Callable[[Verdict, int], Fields]  # of a verdict and its stamp in ns

INACTIVE = "the node is not active"
_TRIGGER, _SELF_TEST = "std_srvs/srv/Trigger", "diagnostic_msgs/srv/SelfTest"
_MOST_CALLERS = 100


class Requests(NamedTuple):
    """What the services ask of the active filter."""

    update: Callable[[], None]  # which leads to `FilterServices.reply`
    finish: Callable[[], None]  # the queued work
    call: Callable[[str], float]  # one of `~/calls`, by name; it returns the stamp


class FilterServices:
    """It adds them to `node`, and keeps the callers that wait for a verdict."""

    def __init__(self, node: Logic, outputs: FilterOutputs, requests: Requests) -> None:
        self._node, self._outputs, self._requests = node, outputs, requests
        self._outcome = partial(outcome_reply, outputs=outputs)
        self._callers: list[tuple[Reply, Respond]] = []
        self._teachers: list[Respond] = []
        node.services = {
            "~/update": Service(_TRIGGER, partial(self._await_verdict, update_reply), waits=True),
            "~/outcome": Service(_SELF_TEST, partial(self._await_verdict, self._outcome), waits=True),
            "~/current_outcome": Service(_SELF_TEST, self._current_outcome),
            "~/touch": Service(_TRIGGER, self._touch, waits=True),
            "~/teach_place": Service(_TRIGGER, self._teach, waits=True),
            "~/readings": Service(_SELF_TEST, self._readings),
            "~/reset": Service(_TRIGGER, self._reset),
        }

    def reply(self, verdict: Verdict) -> None:
        callers, self._callers = self._callers, []
        for reply, respond in callers:
            self._send(reply, respond, verdict)

    def give_up(self, reason: str) -> None:
        self.reply(self._unknown(reason))
        while self._teachers:
            self._teachers.pop()({"success": False, "message": reason})

    def taught(self, result: Taught) -> None:
        if self._teachers:
            self._teachers.pop(0)({"success": result.accepted, "message": result.message})

    def _touch(self, respond: Respond) -> None:
        if (stamp := self._call("touch", respond)) is not None:
            self._await_verdict(partial(touch_reply, stamp=stamp, outputs=self._outputs), respond)

    def _teach(self, respond: Respond) -> None:
        if self._call("teach_place", respond) is not None:  # whose result comes after this returns
            self._teachers.append(respond)

    def _call(self, name: str, respond: Respond) -> float | None:
        """Its stamp, or None if it was refused, and the caller has been told why."""
        try:
            if not self._node.active:
                raise GraspModelsError(INACTIVE)
            return self._requests.call(name)
        except Exception as error:  # the caller waits, whatever went wrong
            respond({"success": False, "message": str(error)})
            self._node.host.refuse("node", error)
            return None

    def _await_verdict(self, reply: Reply, respond: Respond) -> None:
        if not self._node.active:
            self._send(reply, respond, self._unknown(INACTIVE))
        elif len(self._callers) >= _MOST_CALLERS:
            self._send(reply, respond, self._unknown("too many calls are waiting"))
        else:
            self._callers.append((reply, respond))
            self._requests.update()

    def _current_outcome(self, respond: Respond) -> None:
        if self._node.active:
            self._requests.finish()
        reason = (self._outputs.withdrawn or "no grasp yet") if self._node.active else INACTIVE
        self._send(self._outcome, respond, self._outputs.verdict or self._unknown(reason))

    def _readings(self, respond: Respond) -> None:
        respond(readings_reply(self._outputs) if self._node.active else {"id": INACTIVE, "passed": False})

    def _reset(self, respond: Respond) -> None:
        if active := self._node.active:
            self._requests.call("reset")
            self._requests.finish()
        respond({"success": active, "message": "forgotten" if active else INACTIVE})

    def _send(self, reply: Reply, respond: Respond, verdict: Verdict) -> None:
        respond(reply(verdict, self._node.host.stamps.nanoseconds(verdict.stamp)))

    def _unknown(self, reason: str) -> Verdict:
        last = self._outputs.last_verdict
        return Verdict(self._node.host.stamps.followed, last.grasp if last else 0, "unknown", reason)
