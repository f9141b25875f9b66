"""The contract between a node's logic and the host that carries its messages."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import Field
from typing import Any, ClassVar, NamedTuple, Protocol

from grasp_models.geometry import Array
from grasp_models.nodes.contents import Fields, Output
from grasp_models.nodes.stamps import Stamps

TICK = 0.05  # s between calls of `Logic.tick`


class Input(NamedTuple):
    """A topic that a node reads. What `handle` raises refuses the message, and must change nothing."""

    type: str
    handle: Callable[[Any], None]
    depth: int = 1000
    others: Mapping[str, Callable[[Any], None]] = {}  # types that the topic may have instead, with handlers
    lasting: bool = False  # it is read in every state, and a latched message from before the start counts

    @property
    def handlers(self) -> dict[str, Callable[[Any], None]]:
        """By the message's type."""
        return {self.type: self.handle, **self.others}


class Service(NamedTuple):
    """A service with an empty request. `handle` gets the function to reply with, and calls it once."""

    type: str
    handle: Callable[[Callable[[Fields], None]], None]
    waits: bool = False  # the reply may come after `handle` has returned


class Finding(NamedTuple):
    """One status of the diagnostics."""

    subject: str
    level: int
    message: str
    values: Mapping[str, Any] = {}


class Transforms(Protocol):
    """A tf tree. Nothing waits, and frames that are not linked raise `FrameError`."""

    def lookup(self, target: str, source: str, stamp: float) -> Array:
        """`source_in_target` [7] at a stamp in seconds, or the newest at an infinite one."""

    def newest(self, target: str, source: str) -> float:
        """The last stamp at which two frames are linked; 0 if they always are."""

    def in_use(self) -> dict[str, str]:
        """What the diagnostics show of the tree."""


class Host(Protocol):
    """A running ROS node, or the replay of a bag. Topics have the node's own names, such as `~/pose`."""

    stamps: Stamps
    publishes: bool  # False if only the results are wanted, for a table

    @property
    def defer(self) -> Callable[[Callable[[], None]], Any] | None:
        """Runs a job on the node's thread. It is None in a replay, which has no other."""

    @property
    def tf(self) -> Transforms | None:
        """None where tf is not installed."""

    def steady(self) -> float:
        """Seconds on the clock that times all waiting."""

    def publish(self, topic: str, fields: Fields) -> None: ...

    def unlatch(self, topic: str) -> None:
        """A subscriber that comes later must not get the topic's last message."""

    def refuse(self, subject: str, error: Exception) -> object:
        """Report an input that was not used."""

    def refusal(self, subject: str) -> str:
        """The refusal that the diagnostics should still show, or ''."""

    def log(self, line: str) -> None: ...


class Logic:
    """All that a node does. Its methods are called on one thread; those from `tick` on, only while active."""

    name: ClassVar[str]
    parameters: ClassVar[tuple[Field[Any], ...]]  # dataclass fields, with metadata as in `Settings`
    outputs: ClassVar[Mapping[str, Output]] = {}  # by their names below the node's own
    uses_tf: ClassVar[bool] = True
    draws: ClassVar[bool] = False  # markers

    def __init__(self, host: Host) -> None:
        self.host = host
        self.inputs: dict[str, Input] = {}
        self.services: dict[str, Service] = {}  # they are called in every state
        self.active = False  # set by the host
        self.redraw = False  # set when `draw` would give other markers

    def check(self, values: Mapping[str, Any]) -> None:
        """Refuse parameters that are wrong on their face, by raising a `GraspModelsError`."""

    def load(self, values: Mapping[str, Any], changed: Collection[str]) -> None:
        """Take on parameters, at configuration and at each change after it. If it raises, nothing changes."""

    def unload(self) -> None:
        """Undo `load`."""

    def pause(self) -> None:
        """The node is no longer active."""

    def tick(self) -> None:
        """Time has passed."""

    def on_transforms(self) -> None:
        """A tf message has come."""

    def on_clock_jump(self) -> None:
        """The node's clock went back, as when a bag loops."""

    def awaits(self, topic: str) -> bool:
        """Whether it is a fault that this input has never spoken."""
        return topic == "joint_states"

    def findings(self) -> Iterable[Finding]:
        """The diagnostics, apart from those on each input's traffic."""
        return ()

    def draw(self) -> tuple[str, Iterable[Fields]]:
        """A frame, and the markers in it."""
        return "", ()
