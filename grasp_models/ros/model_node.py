"""What the predictor and the filter share: models, tf, the sources of the object's pose, and markers."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from importlib.util import find_spec
from typing import Any

from geometry_msgs.msg import PoseArray, PoseStamped
from rclpy.clock import JumpThreshold
from rclpy.duration import Duration
from visualization_msgs.msg import MarkerArray

from grasp_models import geometry
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.nodes.contents import ERROR, OK, STALE, WARN, Fields
from grasp_models.nodes.detections import choose_detection
from grasp_models.nodes.object_frame import FrameFollower
from grasp_models.nodes.settings import FIELDS, NodeSettings, load_models, split_settings
from grasp_models.nodes.stamps import Stamps
from grasp_models.ros.base import ManagedNode
from grasp_models.ros.convert import decode_poses, message_class
from grasp_models.ros.diagnostics import Finding
from grasp_models.ros.markers import Drawing, MarkerTopic
from grasp_models.settings import Settings
from grasp_models.tracking.frames import TIME_JUMP, Frames, Lookup

_MODEL_PARAMETERS = {"model", "other_models", "providers", "threads"}
_OBJECT_INPUTS = ("object_pose", "object_pose_with_covariance", "detections")
_TICK, _REDRAW = 0.05, 0.2  # s
_FRAME_STALE_AFTER = 2.0  # s


def start_tf(node: ManagedNode, stamps: Stamps, on_data: Callable[[], None]) -> tuple[Any, str]:
    """`tf.Transforms`, or None and why not."""
    try:
        from grasp_models.ros.tf import Transforms
    except ModuleNotFoundError as error:
        node.get_logger().info(f"{error.name} is not installed: frames come from palm_pose alone")
        return None, f"{error.name} is not installed"
    return Transforms(node, stamps, on_data), ""


class ModelNode(ManagedNode):
    """Stamps are seconds, and 0 where a message has none."""

    frames: Frames

    def __init__(self, name: str, parameters: Iterable[str]) -> None:
        super().__init__(name, [FIELDS[each] for each in parameters])
        self.options, self.settings = NodeSettings(), Settings()
        self.models: list[GraspModel] = []
        self.drawings: dict[GraspModel, Drawing] = {}
        self.stamps = Stamps(self.now_ns)
        self.markers = MarkerTopic(self.advertise(MarkerArray, "~/markers", depth=10), self.draw)
        self.tf, self._no_tf = start_tf(self, self.stamps, lambda: self.when_active(self._on_transforms))
        self.lookup: Lookup | None = self.tf.lookup if self.tf else None
        self._follower = FrameFollower(lambda target, source: self.tf.newest_stamp(target, source))
        self.subscribe_poses(PoseStamped, "object_pose", self.on_object)
        self.subscribe_poses(PoseStamped, "palm_pose", self.on_palm)
        if find_spec("vision_msgs"):
            self.subscribe(
                message_class("vision_msgs/msg/Detection3DArray"), "detections", self._on_detections
            )
        self.every(_TICK, self.tick)
        self.every(_REDRAW, self.markers.refresh)
        back = JumpThreshold(
            min_forward=None, min_backward=Duration(seconds=-TIME_JUMP), on_clock_change=False
        )
        self._jumps = self.get_clock().create_jump_callback(
            back, post_callback=lambda _: self.when_active(self.on_clock_jump)
        )

    def subscribe_poses(self, kind: Any, name: str, callback: Callable[[float, str, Array], None]) -> None:
        """`callback` gets the stamp, frame and pose [7] of a `PoseStamped`, or [N, 7] of a `PoseArray`."""
        many = kind is PoseArray

        def receive(data: bytes) -> None:
            exact, frame, poses = decode_poses(data, many=many)
            callback(self.stamps.remember(exact), frame, poses)

        self.subscribe(kind, name, receive, depth=10 if many else 1000, raw=True)

    def adopt(self, models: list[GraspModel], settings: Settings) -> None:
        """Use these from now on, or raise and keep the old ones."""
        raise NotImplementedError

    def on_object(self, stamp: float, frame: str, pose: Array, covariance: Array | None = None) -> None:
        raise NotImplementedError

    def on_palm(self, stamp: float, frame: str, pose: Array) -> None:
        raise NotImplementedError

    def on_clock_jump(self) -> None:
        raise NotImplementedError

    def retry(self) -> None:
        """A transform has come, or time has passed."""
        raise NotImplementedError

    def draw(self) -> tuple[str, Iterable[Fields]]:
        """A frame, and the markers in it."""
        raise NotImplementedError

    def touched(self) -> Array | None:
        """Where touch has found the object, in the fixed frame."""
        return None

    def tick(self) -> None:
        """Twenty times a second."""
        self._on_transforms()

    def check(self, values: Mapping[str, Any]) -> None:
        options, _ = split_settings(values)
        if self.tf is None and (options.object_frame or options.broadcast_frame):
            raise ConfigError(f"object_frame and broadcast_frame need tf, but {self._no_tf}")

    def load(self, values: Mapping[str, Any], changed: Collection[str]) -> None:
        options, settings = split_settings(values)
        models = self.models if _MODEL_PARAMETERS.isdisjoint(changed) else load_models(options)
        self.adopt(models, settings)
        if models is not self.models:
            self.drawings = {model: Drawing(model) for model in models}
            self.get_logger().info(f"loaded {', '.join(f'{m.name} ({m.info.method})' for m in models)}")
        self.options, self.settings, self.models = options, settings, models

    def unload(self) -> None:
        self.models, self.drawings = [], {}

    def source_findings(self, frame_faults: Collection[str]) -> Iterator[Finding]:
        """On the object's and the palm's sources. Silence is a fault only if no other source speaks."""
        sources = [name for name in _OBJECT_INPUTS if name in self.inputs]
        heard = bool(self.options.object_frame) or any(self.inputs[name].received for name in sources)
        for name in sources:
            yield self.input_finding(name, needed=not heard and name == "object_pose")
        yield self.input_finding("palm_pose")
        if name := self.options.object_frame:
            age = time.monotonic() - self._follower.seen_at
            if self._follower.fault:
                yield "object_frame", ERROR, self._follower.fault, {}
            elif age > _FRAME_STALE_AFTER:
                yield "object_frame", STALE, f"stale: '{name}' has not been updated for {age:.0f} s", {}
            else:
                yield "object_frame", OK, "receiving", {}
        values = {"fixed_frame": self.settings.fixed_frame, "palm_frame": self.settings.palm_frame}
        values["palm_link_of_model"] = self.models[0].info.hand.palm_link
        values |= self.tf.in_use() if self.tf else {"tf": f"off: {self._no_tf}"}
        faults = "; ".join(filter(None, frame_faults))
        yield "frames", ERROR if faults else OK, faults or "no fault", values

    def model_finding(self, fault: str) -> Finding:
        names = ", ".join(f"{model.name} ({model.info.method})" for model in self.models)
        return "model", WARN if fault else OK, fault or names, {"model": self.options.model}

    def _on_transforms(self) -> None:
        name = self.options.object_frame.lstrip("/")
        if name and (stamp := self._follower.poll(name, self.frames, time.monotonic())) is not None:
            self.on_object(stamp, name, geometry.IDENTITY)
        self.retry()

    def _on_detections(self, message: Any) -> None:
        chosen = choose_detection(
            message, self.options.detection_class, self.frames, self.models[0], self.touched()
        )
        if chosen:
            head, pose, covariance = chosen
            self.on_object(self.stamps.seconds(head), head.frame_id, pose, covariance)
