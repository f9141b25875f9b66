"""`hand_calibrator`: keeps a calibration file up to date from grasps of a fixture at a known pose."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

from grasp_models.calibration.learning import FIXTURE_DEG, FIXTURE_MM, fixture_std
from grasp_models.errors import ConfigError
from grasp_models.geometry import as_poses
from grasp_models.io.messages import JOINT_STATE, POSE_STAMPED, pose_of
from grasp_models.model import GraspModel
from grasp_models.nodes.contents import ERROR, OK, WARN
from grasp_models.nodes.logic import Finding, Host, Input, Logic
from grasp_models.nodes.settings import FIELDS, split_settings
from grasp_models.settings import Settings, check_fields, setting
from grasp_models.tracking.fixture import FixtureWatcher
from grasp_models.tracking.travel import unit

# The filter's parameters that describe the robot.
_ROBOT_PARAMETERS = (
    *(
        "fixed_frame",
        "palm_frame",
        "transform_timeout",
        "palm_timeout",
        "calibration",
        "settle_time",
        "closed_above",
    ),
    *("joint_names", "joint_signs", "joint_offsets", "joint_resolution", "joint_noise"),
    *("spread_joints", "spread_positions", "spread_tolerance"),
    *("mount_mm", "mount_deg", "palm_mm", "palm_deg"),
)


@dataclass(frozen=True)
class CalibratorSettings:
    fixture_model: str = setting("", "The model of this hand and the fixture's object")
    fixture_pose: tuple[float, ...] = setting(
        (), "Where the fixture is mounted in the fixed frame: x, y, z, qx, qy, qz, qw", items=float, count=7
    )
    fixture_mm: float = setting(FIXTURE_MM, "Error of the fixture's position and of its surface", 0, 50)
    fixture_deg: float = setting(FIXTURE_DEG, "Error of the fixture's angle", 0, 10)
    forgetting: float = setting(0.97, "Weight that a grasp keeps with each new one; 1 never forgets", 0.5, 1)

    def __post_init__(self) -> None:
        check_fields(self)


def _split(values: Mapping[str, Any]) -> tuple[CalibratorSettings, Settings]:
    own = {
        item.name: values[item.name] for item in fields(CalibratorSettings) if values[item.name] is not None
    }
    return CalibratorSettings(**own), split_settings(values)[1]


class HandCalibrator(Logic):
    name = "hand_calibrator"
    parameters = (*fields(CalibratorSettings), *(FIELDS[each] for each in _ROBOT_PARAMETERS))

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._lookup = host.tf.lookup if host.tf else None
        self.inputs = {
            "joint_states": Input(JOINT_STATE, self._on_joints, depth=2500),
            "palm_pose": Input(POSE_STAMPED, self._on_palm_pose),
        }

    def check(self, values: Mapping[str, Any]) -> None:
        _split(values)

    def load(self, values: Mapping[str, Any], changed: Collection[str]) -> None:
        own, settings = _split(values)
        if not own.fixture_model or not own.fixture_pose:
            raise ConfigError("set the parameters `fixture_model` and `fixture_pose`")
        fixture = as_poses(own.fixture_pose, "fixture_pose")
        model, error = GraspModel(own.fixture_model), fixture_std(own.fixture_mm, own.fixture_deg)
        self._watcher = FixtureWatcher(model, fixture, settings, own.forgetting, self._lookup, error)
        self._unit = unit(model.info.hand)

    def pause(self) -> None:
        self._watcher.restart()
        self._watcher.frames.clear()

    def tick(self) -> None:
        self._watcher.inbox.retry(self.host.steady())

    def findings(self) -> Iterator[Finding]:
        watcher, calibration = self._watcher, self._watcher.live.calibration
        values: dict[str, Any] = {"learned": watcher.learned, "passed_over": watcher.passed_over}
        for name, gaps in zip(watcher.joints.names, calibration.gaps if calibration else (), strict=False):
            values[name] = f"{gaps[0]:+.4f} {self._unit} open, {gaps[-1]:+.4f} {self._unit} closed"
        level, message = OK, "up to date"
        if missing := watcher.joints.missing():
            level, message = ERROR, missing
        elif watcher.problem or not calibration:
            level, message = WARN, watcher.problem or "none yet: waiting for grasps of the fixture"
        yield Finding("calibration", level, message, values)

    def _on_joints(self, message: Any) -> None:
        self._watcher.on_joints(self._stamp(message), message.name, message.position)

    def _on_palm_pose(self, message: Any) -> None:
        self._watcher.frames.add_palm(self._stamp(message), message.header.frame_id, pose_of(message.pose))

    def _stamp(self, message: Any) -> float:
        return self.host.stamps.seconds(message.header) or self.host.stamps.clock()
