"""Calibration of the hand's mounting, and of hands with other readings."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.toy_model import CENTRE, CLOSED, REGION, toy_angles, toy_model, toy_model_bytes

from grasp_models import GraspModel, geometry
from grasp_models.calibration.file import CalibrationFile, read_calibration, write_calibration
from grasp_models.calibration.learning import fit_calibration, fixture_std
from grasp_models.calibration.live import LiveCalibration
from grasp_models.calibration.state import MOUNT, Calibration
from grasp_models.cli import main
from grasp_models.io.tables import GraspLog, GraspTable, write_grasp_table
from grasp_models.metadata import METADATA_KEY, HandInfo
from grasp_models.nodes.predictor import Predictor
from grasp_models.settings import Settings, per_axis
from grasp_models.tracking.localize import localize

MOUNT_STD = per_axis(1.0, 0.25)


@pytest.fixture(scope="module")
def mug():
    return GraspModel("barrett_mug1")


def robot_grasps(model, rng, count):
    """Reported poses and readings of a robot and a fixture with the default errors, and the robot's own."""
    zeros, mount = rng.normal(0, 0.01, 3), rng.normal(0, MOUNT_STD)
    true = model.info.regions[0].from_unit(rng.uniform(-0.7, 0.7, (count, 6)))
    readings = (
        model.predict(true).joint_angles
        + zeros
        + rng.normal(0, Settings().for_model(model.info).reading_std, (count, 3))
    )
    measured = geometry.compose(true, geometry.perturb(geometry.IDENTITY, rng.normal(0, fixture_std()[:6])))
    return geometry.compose(geometry.perturb(geometry.IDENTITY, mount), measured), readings, zeros, mount


def squared_sigmas(calibration, model, zeros, mount):
    errors = calibration.errors(model.info.readings)
    density = np.array(model.info.readings.contact_density)
    middles = (np.arange(density.shape[1]) + 0.5) / density.shape[1] * model.info.hand.closed_angle
    gaps = calibration.to_measured(np.tile(middles[:, None], 3)) - middles[:, None]
    wrong = np.r_[zeros - np.average(gaps.T, axis=1, weights=density), mount - errors.mount]
    return wrong @ np.linalg.solve(errors.covariance, wrong)


def test_the_mounting_is_narrowed_and_the_covariance_is_honest(mug):
    rng, scores, misses = np.random.default_rng(0), [], []
    for _ in range(25):
        poses, readings, zeros, mount = robot_grasps(mug, rng, 100)
        calibration = fit_calibration(mug, poses, readings).calibration
        scores.append(squared_sigmas(calibration, mug, zeros, mount))
        misses.append(mount - calibration.errors().mount)
    assert 4 < np.mean(scores) < 12  # chi-squared with 9 degrees of freedom
    assert np.sqrt(np.mean(np.square(misses)[:, :3])) < 0.0007
    assert (calibration.errors().joint_std < 0.007).all()


def test_live_learning_narrows_the_mounting_as_one_fit_does(mug, tmp_path):
    poses, readings, zeros, mount = robot_grasps(mug, np.random.default_rng(1), 90)
    write_calibration(
        path := tmp_path / "c.yaml", fit_calibration(mug, poses[:40], readings[:40]).calibration
    )
    live = LiveCalibration(mug, path, forgetting=1.0)
    for pose, reading in zip(poses[40:], readings[40:], strict=True):
        live.learn(pose, reading)
    whole, stepped = fit_calibration(mug, poses, readings).calibration.errors(), read_calibration(path)
    std = np.sqrt(np.diag(whole.mount_covariance))
    assert (np.abs(stepped.errors().mount - whole.mount) < std).all()
    np.testing.assert_allclose(np.sqrt(np.diag(stepped.errors().mount_covariance)), std, rtol=0.15)
    assert squared_sigmas(stepped, mug, zeros, mount) < 28


def test_grasps_at_one_pose_leave_the_mounting_at_its_prior_but_fix_what_the_hand_reads():
    errors = fit_calibration(
        toy_model(), np.tile(CENTRE, (400, 1)), np.full((400, 3), 1.43)
    ).calibration.errors()
    np.testing.assert_allclose(np.sqrt(np.diag(errors.mount_covariance)), MOUNT_STD, rtol=0.01)
    assert (np.abs(errors.mount) < 0.02 * MOUNT_STD).all()
    assert errors.covariance[0, 3] > 0  # finger 1 reads less on a hand that sits further along x


def test_without_turns_of_the_palm_the_mounting_is_known_no_better_than_the_fixture(mug):
    poses = mug.info.regions[0].from_unit(
        np.random.default_rng(2).uniform(-1, 1, (500, 6)) * np.repeat([0.7, 0], 3)
    )
    for mm in (0.5, 2.0):
        fit = fit_calibration(mug, poses, mug.predict(poses).joint_angles, None, fixture_std(mm))
        std = 1000 * np.sqrt(np.diag(fit.calibration.errors().mount_covariance)[:3])
        assert (std >= (1 + mm**-2) ** -0.5).all() and (std < 1).all()


def test_the_file_keeps_the_errors_and_puts_poses_into_the_true_hand(mug, tmp_path):
    calibration = fit_calibration(mug, *robot_grasps(mug, np.random.default_rng(3), 40)[:2]).calibration
    write_calibration(tmp_path / "c.yaml", calibration)
    file = CalibrationFile(tmp_path / "c.yaml", mug.info.hand)
    for saved, fitted in zip(file.errors(), calibration.errors(), strict=True):
        np.testing.assert_allclose(saved, fitted, rtol=1e-4, atol=1e-10)
    hand = geometry.perturb(geometry.IDENTITY, file.errors().mount)
    np.testing.assert_allclose(file.in_hand(geometry.compose(hand, CENTRE)), CENTRE, atol=1e-12)
    assert CalibrationFile("", mug.info.hand).errors() is None


def test_the_filter_and_the_predictor_apply_the_mounting(tmp_path):
    known = Calibration.prior(toy_model().info.hand, MOUNT_STD / 100, np.zeros(7))
    known.mean[MOUNT][0] = 0.004
    write_calibration(path := tmp_path / "c.yaml", replace(known, root=known.root / 100, grasps=[10] * 3))
    settings, angles = Settings(calibration=str(path)), toy_angles(CENTRE)
    true = geometry.perturb(CENTRE, 0.004 * np.eye(6)[0])  # the hand has it at the centre
    np.testing.assert_allclose(
        Predictor(toy_model(), settings).predict(0, "palm", true).positions[0], angles, 1e-5
    )
    log = GraspLog(np.array(["a"]), CENTRE[None], geometry.IDENTITY[None], angles[None])
    ((estimate, _),) = localize([toy_model()], log, replace(settings, prior_deg=0.1))
    assert estimate.pose[0] == pytest.approx(0.004, abs=0.0005)


def jaws_model(count, travel):
    """The toy model with `count` sliding jaws, whose readings are its angles in proportion to `travel`."""
    proto, info = onnx.load_from_string(toy_model_bytes()), toy_model().info
    picks = np.eye(3, dtype=np.float32)[:, np.arange(count) % 3]
    for output in proto.graph.output:
        if (width := output.type.tensor_type.shape.dim[1]).dim_value == 3:
            name, width.dim_value = output.name, count
            for node in proto.graph.node:
                for names in (node.input, node.output):
                    names[:] = [f"{name}_3" if each == name else each for each in names]
            factor = picks if name == "miss_probability" else picks * np.float32(travel / CLOSED)
            proto.graph.initializer.append(numpy_helper.from_array(factor, f"{name}_picks"))
            proto.graph.node.append(helper.make_node("MatMul", [f"{name}_3", f"{name}_picks"], [name]))
    hand = HandInfo(travel, joint_names=list("abcde"[:count]), ratios=[1.0] * count, sliding=True)
    readings = replace(info.readings, miss_rate=[0] * count, contact_density=[[1 / travel]] * count)
    helper.set_model_props(proto, {METADATA_KEY: replace(info, hand=hand, readings=readings).to_json()})
    return proto.SerializeToString()


@pytest.mark.parametrize("count", [1, 2, 5])
def test_sliding_jaws_are_calibrated_and_another_number_of_readings_is_refused(tmp_path, capsys, count):
    rng, travel = np.random.default_rng(0), 0.04
    poses = REGION.from_unit(rng.uniform(-0.5, 0.5, (40, 6)))
    widths = np.array([toy_angles(pose) for pose in poses])[:, np.arange(count) % 3] * travel / CLOSED
    readings = widths + 0.0007 + rng.normal(0, 5e-5, widths.shape)
    model, table, output = (str(tmp_path / name) for name in ("m.onnx", "t.csv", "c.yaml"))
    onnx.save(onnx.load_from_string(jaws_model(count, travel)), model)
    write_grasp_table(table, GraspTable(poses, readings, np.zeros(40), np.ones(40, bool)))
    assert main(["calibrate", model, table, "-o", output, "-p", "mount_mm:=0", "-p", "mount_deg:=0"]) == 0
    calibration = read_calibration(output)
    np.testing.assert_allclose(calibration.to_model(widths + 0.0007), widths, atol=6e-5)
    assert calibration.errors().mount is None and (calibration.errors().joint_std < 2e-4).all()
    assert main(["calibrate", "barrett_mug1", table, "-o", output]) == 1
    assert f"has {count} reading" in capsys.readouterr().err
