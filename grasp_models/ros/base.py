"""A node's logic as a ROS lifecycle node: its parameters, guarded inputs, timers and diagnostics."""

import time
from collections.abc import Callable, Collection, Mapping
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.clock import Clock, JumpThreshold
from rclpy.clock_type import ClockType
from rclpy.duration import Duration
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from visualization_msgs.msg import MarkerArray

from grasp_models.io.messages import header
from grasp_models.nodes.contents import ERROR, OK, WARN, status
from grasp_models.nodes.logic import TICK, Finding, Logic
from grasp_models.nodes.settings import FIELDS
from grasp_models.ros.convert import build, is_installed
from grasp_models.ros.diagnostics import InputMonitor, Journal
from grasp_models.ros.host import LiveHost, advertise
from grasp_models.ros.inputs import Subscriber
from grasp_models.ros.markers import MarkerTopic
from grasp_models.ros.parameters import Parameters
from grasp_models.ros.services import Services
from grasp_models.tracking.frames import TIME_JUMP

_SUCCESS, _FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE
_REDRAW, _ADAPT = 0.2, 0.1  # s


class ManagedNode(LifecycleNode):
    """Inputs and timers reach the logic only while the node is active. Diagnostics go out in every state."""

    def __init__(self, kind: type[Logic]) -> None:
        super().__init__(kind.name)
        self.configured = False
        self.journal = Journal(self)
        self._settable = Parameters(self, (*kind.parameters, FIELDS["autostart"]), self._on_parameters)
        self._misspelt = self._settable.misspelt(FIELDS)
        self._monitor = InputMonitor(self, self.journal)
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)  # it runs while sim time does not
        self._failure = ""
        self._started = time.monotonic()
        for service in self.services:  # rclpy raises on a transition that the state does not allow
            service.callback = self._guarded(service.callback)

        host = LiveHost(self, self.journal, kind.outputs)
        if kind.uses_tf:
            host.start_tf(lambda: self.when_active(self.logic.on_transforms))
        self.logic = logic = kind(host)
        self._markers = None
        if kind.draws:
            self._markers = MarkerTopic(advertise(self, MarkerArray, "~/markers", depth=10), logic)
            self.every(_REDRAW, self._markers.refresh)
        self._inputs = [
            Subscriber(self, name, each, self.journal.refuse)
            for name, each in logic.inputs.items()
            if is_installed(each.type)
        ]
        self.create_timer(_ADAPT, self._adapt_inputs, clock=self._steady)
        self._served = Services(self, logic.services, host)
        self._diagnostics = advertise(self, DiagnosticArray, "/diagnostics")
        self.create_timer(1.0, lambda: self.attempt(self._publish_diagnostics), clock=self._steady)
        self.every(TICK, logic.tick)
        back = JumpThreshold(
            min_forward=None, min_backward=Duration(seconds=-TIME_JUMP), on_clock_change=False
        )
        self._jumps = self.get_clock().create_jump_callback(
            back, post_callback=lambda _: self.when_active(logic.on_clock_jump)
        )

    def every(self, seconds: float, callback: Callable[[], None]) -> None:
        self.create_timer(seconds, lambda: self.when_active(callback), clock=self._steady)

    def when_active(self, job: Callable[[], None]) -> None:
        if self.logic.active:
            self.attempt(job)

    def attempt(self, job: Callable[[], None]) -> None:
        try:
            job()
        except Exception as error:
            self.journal.refuse("node", error)

    def start(self) -> None:
        """Raises a `GraspModelsError` if the node is to start itself and cannot."""
        for line in self._misspelt:
            self.journal.warn(line)
        values = self._settable.values()
        self.logic.check(values)
        if values["autostart"]:
            self._configure()  # outside the transition, so that a failure ends the process
            self.trigger_configure()
            self.trigger_activate()

    def finish(self) -> None:
        self.on_shutdown(None)
        self._served.close()

    def on_configure(self, _: Any) -> TransitionCallbackReturn:
        try:
            self._configure()
        except Exception as error:  # rclpy would swallow it
            self._failure = str(error)
            self.get_logger().error(self._failure)
            return _FAILURE
        return _SUCCESS

    def on_activate(self, _: Any) -> TransitionCallbackReturn:
        self._set_active(True)
        self.get_logger().info("active")
        return _SUCCESS

    def on_deactivate(self, _: Any) -> TransitionCallbackReturn:
        if self.logic.active:
            self._set_active(False)
            self.attempt(self.logic.pause)
            if self._markers:
                self._markers.show([])
        return _SUCCESS

    def on_cleanup(self, _: Any) -> TransitionCallbackReturn:
        if self.configured:
            self.configured = False
            self.attempt(self.logic.unload)
        return _SUCCESS

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        return self.on_cleanup(state)

    def _adapt_inputs(self) -> None:
        for source in self._inputs:
            self.attempt(source.adapt)

    def _publish_diagnostics(self) -> None:
        name = self.get_fully_qualified_name().lstrip("/")
        findings = [self._state()]
        if self.logic.active:
            findings += [self._monitor.finding(each, self.logic.awaits(each.name)) for each in self._inputs]
            findings += self.logic.findings()
        if time.monotonic() > self._started + 5:  # by when the robot's other nodes have been found
            for subject, level, message, _ in findings[1:]:
                if level != OK and not message.startswith("refused"):
                    self.journal.warn(f"{subject}: {message}")
        statuses = [status(f"{name}: {each[0]}", *each[1:], hardware=name) for each in findings]
        self._diagnostics.publish(
            build(DiagnosticArray, {"header": header(self.get_clock().now().nanoseconds), "status": statuses})
        )

    def _configure(self) -> None:
        if not self.configured:
            values = self._settable.values()
            self.logic.load(values, values)
            self.configured, self._failure = True, ""

    def _state(self) -> Finding:
        if not self.logic.active:
            state = "inactive" if self.configured else "not configured"
            advice = self._failure or "use `ros2 lifecycle set`"
            return Finding("node", ERROR if self._failure else WARN, f"{state}: {advice}")
        faults = [self.journal.recent("node"), self.journal.recent("parameters")]
        if not self.get_clock().now().nanoseconds:
            faults.append("use_sim_time is set, but nothing has come on /clock")
        faults = [fault for fault in (*faults, *self._misspelt) if fault]
        return Finding("node", WARN if faults else OK, "; ".join(faults) or "active")

    def _set_active(self, active: bool) -> None:
        self.logic.active = active
        for source in self._inputs:
            source.enabled = active

    def _on_parameters(self, values: Mapping[str, Any], changed: Collection[str]) -> str:
        try:
            self.logic.check(values)
            if self.configured:
                self.logic.load(values, changed)
        except Exception as error:  # rclpy would leave the caller without a reply
            return self.journal.refuse("parameters", error)
        return ""

    def _guarded(self, callback: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        def respond(request: Any, response: Any) -> Any:
            try:
                return callback(request, response)
            except RuntimeError as error:
                self.journal.warn(f"refused a request: {' '.join(str(error).split())}")
                return response

        return respond
