"""What the predictor and the filter share: models, and the sources of the object's and the palm's pose."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from grasp_models import geometry
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.io import messages
from grasp_models.io.messages import pose_of
from grasp_models.model import GraspModel
from grasp_models.nodes.contents import ERROR, OK, STALE, WARN, poses_of
from grasp_models.nodes.detections import Detection, read_detections
from grasp_models.nodes.logic import Finding, Host, Input, Logic
from grasp_models.nodes.markers import Drawing
from grasp_models.nodes.object_frame import FrameFollower
from grasp_models.nodes.settings import NodeSettings, load_models, split_settings
from grasp_models.settings import Settings
from grasp_models.tracking.frames import Frames, Lookup

NO_TF = "tf2_ros is not installed"
_MODEL_PARAMETERS = {"model", "other_models", "providers", "threads"}
_FRAME_STALE_AFTER = 2.0  # s
_MOST_PARTS = 1000


class ModelLogic(Logic):
    """Stamps are seconds, and 0 where a message has none. `own_inputs` are the subclass' other topics."""

    draws = True
    sources: ClassVar[tuple[str, ...]]  # the inputs that bring an object
    frames: Frames  # while loaded

    def __init__(self, host: Host, own_inputs: Mapping[str, Input]) -> None:
        super().__init__(host)
        self.options, self.settings = NodeSettings(), Settings()
        self.models: list[GraspModel] = []
        self.drawings: dict[GraspModel, Drawing] = {}
        self.stamps = host.stamps
        self.lookup: Lookup | None = host.tf.lookup if host.tf else None
        self._follower = FrameFollower(host.tf.newest) if host.tf else None
        self.object_heard = False
        self.inputs = {
            "object_pose": Input(
                messages.POSE_STAMPED,
                self._on_object_pose,
                others={messages.POSE_ARRAY: self._on_object_poses},
            ),
            "palm_pose": Input(messages.POSE_STAMPED, lambda message: self.on_palm(*self.placed(message))),
            "detections": Input(
                messages.DETECTIONS, self._on_detections, others={messages.DETECTIONS_2D: self._on_detections}
            ),
            **own_inputs,
            "~/candidates": Input(messages.POSE_ARRAY, self._on_candidates, depth=10),  # the player's cue
        }

    def adopt(self, models: list[GraspModel], settings: Settings, options: NodeSettings) -> None:
        """Use these from now on, or raise and keep the old ones."""
        raise NotImplementedError

    def on_object(
        self, stamp: float, frame: str, pose: Array, covariance: Array | None = None, model: int | None = None
    ) -> None:
        """`model` is the index of the model whose mesh the pose is of, if a detection's class says so."""
        raise NotImplementedError

    def on_objects(self, stamp: float, frame: str, found: Sequence[Detection]) -> None:
        """All the parts that a detector sees at once. There may be none."""
        raise NotImplementedError

    def on_palm(self, stamp: float, frame: str, pose: Array) -> None:
        raise NotImplementedError

    def on_candidates(self, stamp: float, frame: str, poses: Array) -> None:
        raise NotImplementedError

    def retry(self) -> None:
        """A transform has come, or time has passed."""
        raise NotImplementedError

    def check(self, values: Mapping[str, Any]) -> None:
        options, _ = split_settings(values)
        if self.host.tf is None and (options.object_frame or options.broadcast_frame):
            raise ConfigError(f"object_frame and broadcast_frame need tf, but {NO_TF}")

    def load(self, values: Mapping[str, Any], changed: Collection[str]) -> None:
        options, settings = split_settings(values)
        models = self.models if _MODEL_PARAMETERS.isdisjoint(changed) else load_models(options)
        self.adopt(models, settings, options)
        if models is not self.models:
            self.drawings = {model: Drawing(model) for model in models}
            self.host.log(f"loaded {_names(models)}")
        self.options, self.settings, self.models = options, settings, models

    def unload(self) -> None:
        self.models, self.drawings = [], {}

    def tick(self) -> None:
        self.on_transforms()

    def on_transforms(self) -> None:
        if self._follower and (name := self.options.object_frame.lstrip("/")):
            stamp = self._follower.poll(name, self.frames, self.host.steady())
            if stamp is not None:
                self.on_object(stamp, name, geometry.IDENTITY)
        self.retry()

    def awaits(self, topic: str) -> bool:
        """Of the object's sources, silence is a fault only if no other speaks."""
        if topic == "object_pose":
            return not (self.object_heard or self.options.object_frame)
        return super().awaits(topic)

    def placed(self, message: Any) -> tuple[float, str, Array]:
        """The stamp, frame and pose [7] of a `PoseStamped`."""
        return self.stamps.seconds(message.header), message.header.frame_id, pose_of(message.pose)

    def model_finding(self, fault: str) -> Finding:
        return Finding(
            "model", WARN if fault else OK, fault or _names(self.models), {"model": self.options.model}
        )

    def frame_findings(self, faults: Iterable[str]) -> Iterator[Finding]:
        if self._follower and (name := self.options.object_frame):
            age = self.host.steady() - self._follower.seen_at
            if self._follower.fault:
                yield Finding("object_frame", ERROR, self._follower.fault)
            elif age > _FRAME_STALE_AFTER:
                yield Finding("object_frame", STALE, f"stale: '{name}' has not been updated for {age:.0f} s")
            else:
                yield Finding("object_frame", OK, "receiving")
        values = {"fixed_frame": self.settings.fixed_frame, "palm_frame": self.settings.palm_frame}
        values["palm_link_of_model"] = self.models[0].info.hand.palm_link
        values |= self.host.tf.in_use() if self.host.tf else {"tf": f"off: {NO_TF}"}
        message = "; ".join(filter(None, dict.fromkeys(faults)))
        yield Finding("frames", ERROR if message else OK, message or "no fault", values)

    def _on_object_pose(self, message: Any) -> None:
        self.object_heard = True
        self.on_object(*self.placed(message))

    def _on_candidates(self, message: Any) -> None:
        self.on_candidates(self.stamps.seconds(message.header), message.header.frame_id, poses_of(message))

    def _on_object_poses(self, message: Any) -> None:
        self.object_heard = True
        if len(poses := poses_of(message)) > _MOST_PARTS:
            raise ConfigError(f"{len(poses):,} parts are more than the limit of {_MOST_PARTS:,}")
        self._on_found(message.header, list(map(Detection, poses)))

    def _on_detections(self, message: Any) -> None:
        self.object_heard = True
        self._on_found(*read_detections(message, self.options, self.models))

    def _on_found(self, head: Any, found: Sequence[Detection]) -> None:
        if found or head.frame_id:
            self.on_objects(self.stamps.seconds(head), head.frame_id, found)


def _names(models: Iterable[GraspModel]) -> str:
    return ", ".join(f"{model.name} ({model.info.method})" for model in models)
