"""Bags of a simulated robot, for the benchmark and the tests of `replay` and `dataset`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from grasp_models import geometry
from grasp_models.io import messages
from grasp_models.io.bags import BagWriter
from grasp_models.io.messages import header, pose_fields
from grasp_models.metadata import FINGERS

START = 1_700_000_000_123_456_789  # ns
CAMERA = geometry.as_poses([0.9, 0.2, 0.6, 0.3, -0.5, 0.1, 0.8])  # in the world
MOUNT = geometry.as_poses([0, 0, 0.08, 0, 0, 0.6, 0.8])  # the palm in the wrist


def tf_fields(time_ns: int, *links: Sequence[Any]) -> dict[str, Any]:
    """A `TFMessage` of links (parent, child, pose)."""
    return {
        "transforms": [
            {
                "header": header(time_ns, parent),
                "child_frame_id": child,
                "transform": dict(zip(("translation", "rotation"), pose_fields(pose).values(), strict=True)),
            }
            for parent, child, pose in links
        ]
    }


class Robot:
    """Writes a robot's messages as time runs. Set the world poses `palm` and `seen`, and move the fingers.

    With `tf`, the palm is a frame at the end of an arm of `links` links, and the camera's poses are in its
    own frame. Without, both are topics in the world's frame. `seen` goes out as `source`, unless it is None.
    """

    def __init__(
        self,
        bag: BagWriter,
        names: Sequence[str] = FINGERS,
        *,
        rate: int = 50,
        tf: bool = False,
        links: int = 1,
    ) -> None:
        self.bag, self.names, self.rate, self.tf, self.links = bag, list(names), rate, tf, links
        self.now, self.angles = START, np.zeros(len(self.names))
        self.stamp_shift = 0  # ns between the stamps and the recorder's clock
        self.palm, self.seen = geometry.IDENTITY, None
        self.source, self.camera_rate, self.sign, self.prefix = "object_pose", 10, 1.0, ""
        self.camera_lag = 0  # ns between an image and its pose
        self.on_wrist = False  # whether the object is seen from the palm
        self._ticks = 0
        if tf:
            fields = tf_fields(START, ("world", "camera", CAMERA), (f"link_{links}", "palm", MOUNT))
            bag.write("/tf_static", messages.TF, START, fields, latched=True)

    def send(self, name: str, kind: str, fields: dict[str, Any], frame: str | None = None) -> None:
        stamped = {} if frame is None else {"header": header(self.now + self.stamp_shift, frame)}
        self.bag.write(
            name if name.startswith("/") else f"{self.prefix}/{name}", kind, self.now, stamped | fields
        )

    def move(self, angles: Any, seconds: float) -> None:
        for step in np.linspace(
            self.angles, np.zeros_like(self.angles) + angles, round(seconds * self.rate) + 1
        )[1:]:
            self.angles = step
            self._tick()

    def wait(self, seconds: float) -> None:
        self.move(self.angles, seconds)

    def grasp(self, palm: np.ndarray, angles: Any, pace: float = 1.0) -> None:
        """Go there, close, hold and open: 1.2 s at the usual pace."""
        self.palm = palm
        self.wait(0.3 * pace)
        self.move(angles, 0.2 * pace)
        self.wait(0.5 * pace)
        self.move(0, 0.2 * pace)

    def _tick(self) -> None:
        self.now += 10**9 // self.rate
        self._ticks += 1
        arm = [f"arm_{index}" for index in range(self.links)]
        joints = {
            "name": [*arm, *self.names],
            "position": np.r_[np.zeros(self.links), self.sign * self.angles],
        }
        self.send("joint_states", messages.JOINT_STATE, joints, "")
        if self.tf:
            chain = [(f"link_{n}", f"link_{n + 1}", geometry.IDENTITY) for n in range(1, self.links)]
            first = ("world", "link_1", geometry.compose(self.palm, geometry.invert(MOUNT)))
            self.send("/tf", messages.TF, tf_fields(self.now + self.stamp_shift, first, *chain))
        else:
            self.send("palm_pose", messages.POSE_STAMPED, {"pose": pose_fields(self.palm)}, "world")
        if self.seen is not None and self._ticks % (self.rate // self.camera_rate) == 0:
            seen_from = ("palm", self.palm) if self.on_wrist else ("camera", CAMERA)
            frame, camera = seen_from if self.tf else ("world", geometry.IDENTITY)
            self._send_object(frame, geometry.relative(camera, self.seen))

    def _send_object(self, frame: str, pose: np.ndarray) -> None:
        self.stamp_shift -= self.camera_lag
        if self.source == "tf":
            self.send("/tf", messages.TF, tf_fields(self.now + self.stamp_shift, (frame, "part", pose)))
        elif self.source == "detections":
            decoy = geometry.perturb(pose, np.array([0.3, 0, 0, 0, 0, 0]))
            found = [{"results": [{"pose": {"pose": pose_fields(each)}}]} for each in (decoy, pose)]
            self.send("detections", messages.DETECTIONS, {"detections": found}, frame)
        else:
            self.send(self.source, messages.POSE_STAMPED, {"pose": pose_fields(pose)}, frame)
        self.stamp_shift += self.camera_lag
