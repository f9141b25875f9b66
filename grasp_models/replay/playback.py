"""A bag as a node would see it: topics by the node's own names, the time of recording, and tf."""

import gc
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from grasp_models.errors import BagError, ConfigError
from grasp_models.io import messages
from grasp_models.io.bags import BagReader
from grasp_models.replay.parameters import split_pair
from grasp_models.replay.transforms import TransformTree, links_of

INPUTS = {
    "joint_states": messages.JOINT_STATE,
    "object_pose": messages.POSE_STAMPED,
    "object_pose_with_covariance": messages.POSE_WITH_COVARIANCE,
    "detections": messages.DETECTIONS,
    "palm_pose": messages.POSE_STAMPED,
    "place_pose": messages.POSE_STAMPED,
    "wrench": messages.WRENCH,
    "obstacles": messages.MARKERS,
    "pose_filter/place_query": messages.POSE_STAMPED,
    "pose_filter/calls": messages.DIAGNOSTICS,
    "pose_filter/candidates": messages.POSE_ARRAY,
    "grasp_predictor/candidates": messages.POSE_ARRAY,
    "tracked_pose": messages.POSE_STAMPED,
    "grasp_outcome": messages.FLOAT,
    "/tf": messages.TF,
    "/tf_static": messages.TF,
}
_OTHER_TYPES = {
    "object_pose": (messages.POSE_ARRAY,),
    "detections": (messages.DETECTIONS_2D,),
    "grasp_outcome": (messages.BOOL,),
}
TF_INPUTS = ("/tf", "/tf_static")
_CAUSES_KEPT = 20
_GC_THRESHOLD = 500_000  # messages make no cycles, and sweeping the tf history took a tenth of the time


class Tally:
    """What went wrong, how often. Causes that differ only in their numbers count as one."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, cause: str, when: str = "") -> None:
        """`when` goes before the cause, the first time."""
        key = re.sub(r"-?\d[\d.e+-]*", "", cause)
        if key not in self._first and len(self._first) >= _CAUSES_KEPT:
            key = cause = "other causes"
        self._first.setdefault(key, when + cause)
        self._counts[key] += 1

    def lines(self, *, counted: bool = True) -> list[str]:
        """The commonest first, with their counts; or else in the order in which they came."""
        if not counted:
            return list(self._first.values())
        return [
            self._first[key] + (f" ({count} times)" if count > 1 else "")
            for key, count in self._counts.most_common()
        ]


class Playback:
    """`remaps` are `name:=topic`, as for a node; the other way round is understood too."""

    def __init__(self, bag: BagReader, remaps: Sequence[str] = (), namespace: str = "") -> None:
        self.bag, self.refused = bag, Tally()
        self.tf = TransformTree(self.refused.add)
        self.prefix = f"/{namespace.strip('/')}".rstrip("/")
        self.topics = {name: self.resolve(name) for name in INPUTS}
        self.types = dict(INPUTS)
        self.now_ns = 0  # when the present message was recorded
        names = {topic: name for name, topic in self.topics.items()}
        for remap in remaps:
            first, second = map(self.resolve, split_pair(remap, "name:=topic"))
            name, topic = (first, second) if first in names else (second, first)
            if name not in names:
                raise ConfigError(f"{remap} remaps none of the inputs: {', '.join(INPUTS)}")
            if topic not in bag.topics:
                raise bag.error(f"no messages on {topic}")
            self.topics[names[name]] = topic
        for name, kinds in _OTHER_TYPES.items():
            if (found := bag.topics.get(self.topics[name])) and found.type in kinds:
                self.types[name] = found.type

    def resolve(self, name: str) -> str:
        return name if name.startswith("/") else f"{self.prefix}/{name}"

    def has(self, name: str) -> bool:
        return bool(self.bag.present({self.topics[name]: self.types[name]}))

    def missing(self, name: str, alternatives: str = "") -> BagError:
        advice = f"name the right topic with --remap {name}:=TOPIC{alternatives}"
        return self.bag.error(f"no messages on {self.topics[name]}; {advice}")

    def play(self, wanted: Collection[str]) -> Iterator[tuple[str, Any]]:
        """(input name, message) in the order of recording. tf goes into the tree first."""
        routes: dict[str, list[str]] = {}
        for name in filter(self.has, dict.fromkeys([*wanted, *TF_INPUTS])):
            routes.setdefault(self.topics[name], []).append(name)
        thresholds = gc.get_threshold()
        gc.set_threshold(_GC_THRESHOLD)
        try:
            for topic, time_ns, message in self.bag.messages(routes):
                self.now_ns = time_ns
                for name in routes[topic]:
                    if name in TF_INPUTS:
                        self.tf.add(links_of(message), static=name == "/tf_static")
                    yield name, message
        finally:
            gc.set_threshold(*thresholds)
