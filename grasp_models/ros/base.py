"""What every node shares: lifecycle, parameters, guarded inputs and diagnostics."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import Field
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.clock import Clock
from rclpy.clock_type import ClockType
from rclpy.event_handler import PublisherEventCallbacks
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile

from grasp_models.io.messages import header
from grasp_models.nodes.contents import ERROR, OK, WARN, status
from grasp_models.nodes.settings import FIELDS
from grasp_models.ros.convert import build
from grasp_models.ros.diagnostics import Finding, InputMonitor, Journal
from grasp_models.ros.inputs import QOS_OVERRIDES, Input
from grasp_models.ros.parameters import Parameters

_SUCCESS, _FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE


class ManagedNode(LifecycleNode):
    """A subclass makes its topics in `__init__`, and overrides `load`, `pause`, `unload` and `findings`.

    `fields` are dataclass fields, with metadata as in `Settings`; `autostart` is added to them. Inputs and
    timers reach their callbacks only while the node is active. Diagnostics go out in every state.
    """

    def __init__(self, name: str, fields: Iterable[Field[Any]]) -> None:
        super().__init__(name)
        self.configured = self.active = False
        self.journal = Journal(self)
        self.inputs: dict[str, Input] = {}
        self._settable = Parameters(self, (*fields, FIELDS["autostart"]), self._on_parameters)
        self._misspelt = self._settable.misspelt(FIELDS)
        self._monitor = InputMonitor(self, self.journal)
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)  # it runs while sim time does not
        self._failure = ""
        self._started = time.monotonic()
        self._diagnostics = self.advertise(DiagnosticArray, "/diagnostics")
        self.create_timer(1.0, lambda: self.attempt(self._publish_diagnostics), clock=self._steady)
        for service in self.services:  # rclpy raises on a transition that the state does not allow
            service.callback = self._guarded(service.callback)

    def check(self, values: Mapping[str, Any]) -> None:
        """Refuse parameters that are wrong on their face, by raising a `GraspModelsError`."""

    def load(self, values: Mapping[str, Any], changed: Collection[str]) -> None:
        """Take on parameters, at configuration and at each change after it. If it raises, nothing changes."""

    def pause(self) -> None:
        """The node is no longer active."""

    def unload(self) -> None:
        """Undo `load`."""

    def findings(self) -> Iterable[Finding]:
        """Diagnostics while active."""
        return [self.input_finding(name, needed=True) for name in self.inputs]

    def subscribe(
        self, kind: Any, name: str, callback: Callable[[Any], None], *, depth: int = 1000, raw: bool = False
    ) -> None:
        """If the callback raises, the message is refused in the log and the diagnostics."""
        self.inputs[name] = Input(self, kind, name, callback, self.journal.refuse, depth=depth, raw=raw)

    def advertise(self, kind: Any, name: str, *, latched: bool = False, depth: int = 100) -> Publisher:
        qos = (
            QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            if latched
            else QoSProfile(depth=depth)
        )
        # Under the events executor, destroying a publisher that has event callbacks can crash rclpy.
        events = PublisherEventCallbacks(use_default_callbacks=not latched)
        return self.create_publisher(
            kind, name, qos, qos_overriding_options=QOS_OVERRIDES, event_callbacks=events
        )

    def now_ns(self) -> int:
        return self.get_clock().now().nanoseconds

    def every(self, seconds: float, callback: Callable[[], None]) -> None:
        self.create_timer(seconds, lambda: self.when_active(callback), clock=self._steady)

    def when_active(self, job: Callable[[], None]) -> None:
        if self.active:
            self.attempt(job)

    def attempt(self, job: Callable[[], None]) -> None:
        try:
            job()
        except Exception as error:
            self.journal.refuse("node", error)

    def input_finding(self, name: str, *, needed: bool = False, stream: bool = False) -> Finding:
        return self._monitor.finding(self.inputs[name], needed=needed, stream=stream)

    def start(self) -> None:
        """Raises a `GraspModelsError` if the node is to start itself and cannot."""
        for line in self._misspelt:
            self.journal.warn(line)
        values = self._settable.values()
        self.check(values)
        if values["autostart"]:
            self._configure()  # outside the transition, so that a failure ends the process
            self.trigger_configure()
            self.trigger_activate()

    def finish(self) -> None:
        self.on_shutdown(None)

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
        if self.active:
            self._set_active(False)
            self.attempt(self.pause)
        return _SUCCESS

    def on_cleanup(self, _: Any) -> TransitionCallbackReturn:
        if self.configured:
            self.configured = False
            self.attempt(self.unload)
        return _SUCCESS

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        return self.on_cleanup(state)

    def _publish_diagnostics(self) -> None:
        name = self.get_fully_qualified_name().lstrip("/")
        findings = [self._state(), *(self.findings() if self.active else ())]
        if time.monotonic() > self._started + 5:  # by when the robot's other nodes have been found
            for subject, level, message, _ in findings[1:]:
                if level != OK and not message.startswith("refused"):
                    self.journal.warn(f"{subject}: {message}")
        statuses = [status(f"{name}: {each[0]}", *each[1:], hardware=name) for each in findings]
        self._diagnostics.publish(
            build(DiagnosticArray, {"header": header(self.now_ns()), "status": statuses})
        )

    def _configure(self) -> None:
        if not self.configured:
            values = self._settable.values()
            self.load(values, values)
            self.configured, self._failure = True, ""

    def _state(self) -> Finding:
        if not self.active:
            state = "inactive" if self.configured else "not configured"
            advice = self._failure or "use `ros2 lifecycle set`"
            return "node", ERROR if self._failure else WARN, f"{state}: {advice}", {}
        faults = [self.journal.recent("node"), self.journal.recent("parameters")]
        if not self.now_ns():
            faults.append("use_sim_time is set, but nothing has come on /clock")
        faults = [fault for fault in (*faults, *self._misspelt) if fault]
        return "node", WARN if faults else OK, "; ".join(faults) or "active", {}

    def _set_active(self, active: bool) -> None:
        self.active = active
        for source in self.inputs.values():
            source.enabled = active

    def _on_parameters(self, values: Mapping[str, Any], changed: Collection[str]) -> str:
        try:
            self.check(values)
            if self.configured:
                self.load(values, changed)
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
