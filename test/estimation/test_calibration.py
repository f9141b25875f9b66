import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from support.toy_model import CENTRE, CLOSED, palm_for, toy_angles, toy_model, toy_model_bytes

from grasp_models import geometry
from grasp_models.calibration.file import CalibrationFile, read_calibration, write_calibration
from grasp_models.calibration.learning import fit_calibration
from grasp_models.calibration.live import LiveCalibration
from grasp_models.cli import main
from grasp_models.errors import ConfigError
from grasp_models.io.tables import GraspLog, GraspTable, write_grasp_table
from grasp_models.metadata import FINGERS, HandInfo
from grasp_models.nodes.predictor import Predictor
from grasp_models.settings import Settings
from grasp_models.tracking.fixture import FixtureWatcher
from grasp_models.tracking.localize import localize

VERSION_1 = Path(__file__).parents[1] / "data" / "calibration_v1.yaml"  # gaps of 0.03 + 0.03 x, -0.02 and 0
HAND = HandInfo(CLOSED)
PROBES = np.repeat([[0.9], [1.4], [1.9]], 3, axis=1)


def distort(angles, offset=0.03):
    return offset + 1.03 * np.asarray(angles)


def grasps(count, seed=0, offset=0.03):
    rng = np.random.default_rng(seed)
    poses = geometry.perturb(
        CENTRE, rng.uniform(-1, 1, (count, 6)) * np.repeat([0.04, 0.025, 0.3], [1, 2, 3])
    )
    return poses, distort([toy_angles(pose) for pose in poses], offset) + rng.normal(0, 0.005, (count, 3))


def test_thirty_grasps_find_offset_and_gain_beyond_their_own_range():
    calibration = fit_calibration(toy_model(), *grasps(30)).calibration
    np.testing.assert_allclose(calibration.to_measured(PROBES), distort(PROBES), atol=0.007)
    np.testing.assert_allclose(calibration.to_model(calibration.to_measured(PROBES)), PROBES, atol=1e-12)


def test_a_few_wild_readings_do_not_bend_the_curves():
    poses, readings = grasps(30)
    readings[:4] += 0.3
    calibration = fit_calibration(toy_model(), poses, readings).calibration
    np.testing.assert_allclose(calibration.to_measured(PROBES), distort(PROBES), atol=0.008)


def test_readings_with_a_wrong_offset_are_named_as_the_cause_of_too_few_contacts():
    poses, readings = grasps(30, offset=-0.7)
    with pytest.raises(ConfigError, match=r"0 usable.*Of 90 readings.* far off.*joint_offsets"):
        fit_calibration(toy_model(), poses, readings)


def test_nothing_is_learned_from_a_miss_or_outside_the_region():
    poses, readings = grasps(30)
    clean = fit_calibration(toy_model(), poses, readings).calibration
    beside, outside = geometry.perturb(CENTRE, np.outer([0.04, -0.06], np.eye(6)[1]))
    more = [[1.45, CLOSED, CLOSED], [1.4, 1.4, 1.4], [CLOSED - 0.05] * 3]
    mixed = fit_calibration(
        toy_model(), np.vstack([poses, beside, outside, CENTRE]), np.vstack([readings, more])
    )
    assert mixed.calibration.grasps == [30, 30, 30]
    np.testing.assert_array_equal(mixed.calibration.to_measured(PROBES), clean.to_measured(PROBES))


def test_a_miss_stays_a_miss_whether_or_not_the_stop_is_shifted_too():
    calibration = read_calibration(VERSION_1)
    misses = [[distort(CLOSED), CLOSED - 0.02, CLOSED], [CLOSED] * 3]
    assert (calibration.to_model(np.array(misses)) == CLOSED).all()
    assert calibration.to_model(np.array([3.5, 1, 1]))[0] > 3.3  # left for the range check to report


def test_a_file_of_format_version_1_is_read():
    expected = np.column_stack([distort(PROBES[:, 0]), PROBES[:, 1] - 0.02, PROBES[:, 2]])
    np.testing.assert_allclose(read_calibration(VERSION_1).to_measured(PROBES), expected, atol=1e-5)


@pytest.mark.parametrize(
    "other",
    [
        HandInfo(1.2),
        HandInfo(CLOSED, joint_names=["a"]),
        HandInfo(CLOSED, "robotiq"),
        HandInfo(CLOSED, "barrett", joint_names=["a", "b", "c"]),
    ],
)
def test_a_calibration_for_another_hand_is_refused(other):
    with pytest.raises(
        ConfigError, match=r"calibration_v1\.yaml: made for another hand, barrett with 3 readings"
    ):
        CalibrationFile(VERSION_1, other)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda d: d.update(format_version=3, more=1), "format version 3"),
        (lambda d: d.pop("finger_2"), "finger_2 is missing"),
        (lambda d: d.update(closed_angle=140), "radians"),
        (lambda d: d["finger_1"].update(gaps=[1.7] * 7), "radians"),
        (lambda d: d["finger_3"].update(gaps=[0.1]), "finger_3: gaps must be a list of 7"),
        (lambda d: d["finger_3"].update(evidence=[-1e9] * 7), "damaged"),
    ],
)
def test_a_damaged_file_is_refused_by_name(tmp_path, spoil, cause):
    spoil(document := yaml.safe_load(VERSION_1.read_text()))
    (tmp_path / "robot.yaml").write_text(yaml.safe_dump(document))
    with pytest.raises(ConfigError, match=rf"robot\.yaml.*{cause}"):
        read_calibration(tmp_path / "robot.yaml")


def test_a_rewritten_file_is_taken_up_and_a_broken_one_is_not(tmp_path):
    write_calibration(path := tmp_path / "robot.yaml", read_calibration(VERSION_1))
    file = CalibrationFile(path, HAND)
    write_calibration(path, fit_calibration(toy_model(), *grasps(30, offset=0.1)).calibration)
    np.testing.assert_allclose(file.to_measured(PROBES), distort(PROBES, 0.1), atol=0.007)
    path.write_text("format_version: 1")
    np.testing.assert_allclose(file.to_measured(PROBES), distort(PROBES, 0.1), atol=0.007)
    assert "is missing" in file.problem


def test_the_filter_and_the_predictor_apply_it():
    calibration, settings = read_calibration(VERSION_1), Settings(calibration=str(VERSION_1))
    angles = toy_angles(geometry.perturb(CENTRE, np.full(6, 0.003)))[None]
    log = GraspLog(np.array(["a"]), CENTRE[None], geometry.IDENTITY[None], angles)
    narrowed = calibration.errors(toy_model().info.readings).joint_std[0]
    assert narrowed < 0.01 / 3
    ((plain, _),) = localize([toy_model()], log, Settings(joint_bias=float(narrowed)))
    ((mended, _),) = localize([toy_model()], replace(log, angles=calibration.to_measured(angles)), settings)
    np.testing.assert_allclose(mended.pose, plain.pose, atol=1e-6)
    positions = Predictor(toy_model(), settings).predict(0, "palm", CENTRE).positions
    np.testing.assert_allclose(positions, [[distort(1.4), 1.38, 1.4]], atol=1e-5)


@pytest.mark.parametrize(
    ("count", "pose_error", "cause"),
    [(30, 0, None), (9, 0, "too few grasps: finger_1 has 9"), (60, 0.008, "a camera's are not")],
)
def test_the_command_writes_a_calibration_only_from_good_grasps(tmp_path, capsys, count, pose_error, cause):
    poses, readings = grasps(count)
    poses[:, :3] += np.random.default_rng(1).normal(0, pose_error, (count, 3))
    model, table, output = (tmp_path / name for name in ("toy.onnx", "fixture.csv", "robot.yaml"))
    model.write_bytes(toy_model_bytes())
    write_grasp_table(table, GraspTable(poses, readings, np.full(count, np.nan), np.ones(count, bool)))
    assert main(["calibrate", str(model), str(table), "-o", str(output)]) == (1 if cause else 0)
    if cause:
        assert cause in capsys.readouterr().err
        assert not output.exists()
    else:
        np.testing.assert_allclose(read_calibration(output).to_measured(PROBES), distort(PROBES), atol=0.007)


def teach(live, poses, readings):
    """The causes of the refusals."""
    causes = []
    for pose, reading in zip(poses, readings, strict=True):
        try:
            live.learn(pose, reading)
        except ConfigError as error:
            causes.append(str(error))
    return causes


def test_live_learning_starts_after_ten_grasps_and_follows_drift(tmp_path):
    poses, readings = grasps(250)
    readings[50:200] += np.linspace(0, 0.04, 150)[:, None]
    readings[200:] += 0.04
    causes = teach(LiveCalibration(toy_model(), tmp_path / "robot.yaml"), poses, readings)
    assert len(causes) == 9
    assert all("too few grasps" in cause for cause in causes)
    learned = read_calibration(tmp_path / "robot.yaml").to_measured(PROBES)
    np.testing.assert_allclose(learned, distort(PROBES, 0.07), atol=0.008)


def test_a_restart_goes_on_from_the_file(tmp_path):
    poses, readings = grasps(30)
    teach(LiveCalibration(toy_model(), tmp_path / "once.yaml"), poses, readings)
    for part in (slice(15), slice(15, 30)):
        teach(LiveCalibration(toy_model(), tmp_path / "twice.yaml"), poses[part], readings[part])
    once, twice = (
        read_calibration(tmp_path / name).to_measured(PROBES) for name in ("once.yaml", "twice.yaml")
    )
    np.testing.assert_allclose(twice, once, atol=1e-5)


def test_a_version_1_file_goes_on_learning_and_its_gain_survives_many_grasps_at_one_pose(tmp_path):
    (path := tmp_path / "robot.yaml").write_bytes(VERSION_1.read_bytes())
    readings = np.random.default_rng(0).normal([distort(1.4), 1.38, 1.4], 0.005, (100, 3))
    assert not teach(LiveCalibration(toy_model(), path, forgetting=0.8), [CENTRE] * 100, readings)
    learned = read_calibration(path)
    assert learned.grasps == [130] * 3 and learned.errors().mount is None
    assert np.ptp(learned.to_measured(PROBES)[:, 0]) == pytest.approx(1.03, abs=0.004)


def test_a_knocked_fixture_stops_the_learning(tmp_path):
    live = LiveCalibration(toy_model(), tmp_path / "robot.yaml")
    teach(live, *grasps(30))
    poses, readings = grasps(40, seed=1)
    causes = teach(live, geometry.perturb(poses, 0.007 * np.eye(6)[0]), readings)
    assert len(causes) > 35
    assert "fixture has not moved" in causes[-1]
    learned = read_calibration(tmp_path / "robot.yaml").to_measured(PROBES)
    np.testing.assert_allclose(learned, distort(PROBES), atol=0.007)


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError("No space left on device")

    (path := tmp_path / "robot.yaml").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_calibration(path, read_calibration(VERSION_1))
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_only_settled_grasps_of_the_fixture_teach(tmp_path):
    fixture, elsewhere = geometry.as_poses([[0.5, 0, 0.2, 0, 1, 0, 1], [0.1, 0.4, 0.2, 0, 0, 0, 1]])
    watcher = FixtureWatcher(toy_model(), fixture, Settings(calibration=str(tmp_path / "robot.yaml")), 1.0)
    poses, readings = grasps(12)
    palms = [*geometry.compose(fixture, geometry.invert(poses)), palm_for(elsewhere)]
    for second, (palm, reading) in enumerate(zip(palms, [*readings, [1.4] * 3], strict=True)):
        watcher.frames.add_palm(2 * second, "world", palm)
        for tick, angles in enumerate(
            [[0] * 3] * 2 + [np.subtract(reading, 0.2)] * 8 + [reading] * 8 + [[0] * 3]
        ):
            watcher.on_joints(2 * second + tick / 20, FINGERS, angles)
    assert (watcher.learned, watcher.passed_over, watcher.problem) == (3, 1, "")
    calibration = read_calibration(tmp_path / "robot.yaml")
    assert calibration.grasps == [12, 12, 12]
    np.testing.assert_allclose(calibration.to_measured(PROBES[1]), distort(PROBES[1]), atol=0.006)
