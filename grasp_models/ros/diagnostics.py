"""What a node says of itself on /diagnostics, and in its log."""

import re
import time
import traceback
from collections.abc import Sequence

from rclpy.node import Node

from grasp_models.errors import GraspModelsError
from grasp_models.nodes.contents import ERROR, OK, STALE, WARN
from grasp_models.nodes.logic import Finding
from grasp_models.ros.inputs import Subscriber

_SHOWN = 10.0  # s that a refusal stays in the diagnostics, and before the log repeats a line
_LINES_KEPT = 50
_STALE_AFTER = 2.0  # s
_STREAM_RATE = 2.5  # Hz


class Journal:
    """Refusals by subject. Lines that differ only in their numbers are logged once in a while."""

    def __init__(self, node: Node) -> None:
        self._log = node.get_logger()
        self._logged: dict[str, float] = {}
        self._last: dict[str, tuple[float, str]] = {}
        self.counts: dict[str, int] = {}

    def refuse(self, subject: str, error: Exception) -> str:
        """Returns the cause."""
        expected = isinstance(error, GraspModelsError | OSError)
        cause = str(error) if expected else f"internal error: {type(error).__name__}: {error}"
        self.counts[subject] = self.counts.get(subject, 0) + 1
        self._last[subject] = (time.monotonic(), f"refused: {cause}")
        said = cause if cause.startswith(subject) else f"{subject}: {cause}"
        if self.warn(f"refused {said}") and not expected:
            self._log.error("".join(traceback.format_exception(error)))
        return cause

    def warn(self, line: str) -> bool:
        """Whether the line was logged."""
        key, now = re.sub(r"-?\d[\d.e+-]*", "", line), time.monotonic()
        if now < self._logged.get(key, -_SHOWN) + _SHOWN:
            return False
        if len(self._logged) >= _LINES_KEPT:
            self._logged = {key: at for key, at in self._logged.items() if now < at + _SHOWN}
            if len(self._logged) >= _LINES_KEPT:
                return False
        self._logged[key] = now
        self._log.warning(line)
        return True

    def recent(self, subject: str) -> str:
        at, line = self._last.get(subject, (0.0, ""))
        return line if time.monotonic() < at + _SHOWN else ""


class InputMonitor:
    """The health of inputs, with rates over the time since the last report."""

    def __init__(self, node: Node, journal: Journal) -> None:
        self._node, self._journal = node, journal
        self._before: dict[str, tuple[float, int, float]] = {}
        self._streams = {"joint_states"}

    def finding(self, source: Subscriber, needed: bool) -> Finding:
        """A `needed` input is at fault until its first message, and a stream whenever it pauses.

        The joint states are a stream, and so is any input once it has come several times a second.
        """
        now = time.monotonic()
        then, received, busy = self._before.get(source.name, (now - 1, 0, 0.0))
        self._before[source.name] = (now, source.received, source.busy)
        new = source.received - received
        if new >= _STREAM_RATE * (now - then):
            self._streams.add(source.name)
        values = {
            "topic": source.topic,
            "received": source.received,
            "refused": self._journal.counts.get(source.name, 0),
            "rate_hz": new / (now - then),
            "callback_ms": 1000 * (source.busy - busy) / max(new, 1),
        }
        if not source.received:
            if needed or source.mismatch:
                return Finding(source.name, WARN, self._silence(source), values)
            return Finding(source.name, OK, "not used", values)
        values["age_s"] = age = now - source.last
        if refusal := self._journal.recent(source.name):
            return Finding(source.name, ERROR, refusal, values)
        if source.name in self._streams and age > _STALE_AFTER:
            return Finding(source.name, STALE, f"stale: nothing on {source.topic} for {age:.0f} s", values)
        return Finding(source.name, OK, "receiving", values)

    def _silence(self, source: Subscriber) -> str:
        wanted = source.types
        sent = {each.topic_type for each in self._node.get_publishers_info_by_topic(source.topic)}
        if source.mismatch:
            cause = source.mismatch
        elif sent.intersection(wanted):
            cause = "its publisher has sent nothing"
        elif sent:
            cause = f"it is published as {min(sent)}, but {' or '.join(wanted)} is needed"
        else:
            cause = f"it has no publisher{_hint(self._others(wanted))}"
        return f"silent: nothing on {source.topic}; {cause}"

    def _others(self, wanted: Sequence[str]) -> list[str]:
        """Published topics of those types, but for the outputs of nodes like this one."""
        topics = [name for name, kinds in self._node.get_topic_names_and_types() if set(kinds) & set(wanted)]
        return [
            name
            for name in topics
            if any(
                f"/{each.node_name}/" not in name for each in self._node.get_publishers_info_by_topic(name)
            )
        ]


def _hint(topics: Sequence[str]) -> str:
    return f" (topics of its type, to remap: {', '.join(topics[:5])})" if topics else ""
