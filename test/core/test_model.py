import base64
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

from grasp_models import GraspModel, geometry
from grasp_models.errors import ModelError, PoseError
from grasp_models.model import SHIPPED_MODELS
from grasp_models.simulation import (
    PhysicsSimulator,
    Simulator,
    SupportPlane,
    built_in_region,
    load_hand,
    load_object,
)
from grasp_models.training.evaluate import evaluate

VERSION_1 = Path(__file__).parents[1] / "data" / "model_v1.onnx"


@pytest.fixture(scope="module")
def model():
    return GraspModel("barrett_mug1")


def sample(model, count):
    return model.info.regions[0].from_unit(np.random.default_rng(1).uniform(-1, 1, (count, 6)))


def test_the_shipped_model_predicts_the_simulator(model):
    table = Simulator(load_hand("barrett"), load_object("mug1")).run(sample(model, 5000))
    errors = evaluate(model, table).errors
    assert errors["finger_median"] < 0.003
    assert errors["finger_mse"] < 0.002
    assert 0.85 < errors["contact_coverage"] < 0.95


def test_a_batch_equals_its_poses_one_by_one(model):
    poses = sample(model, 3000)
    batch = model.predict(poses)
    for row in (0, 1024, 2999):
        assert model.predict(poses[row]).joint_angles[0] == pytest.approx(batch.joint_angles[row], abs=1e-4)


def test_threads_that_ask_for_single_poses_each_keep_their_own_answers(model):
    poses = sample(model, 400)
    with ThreadPoolExecutor(4) as pool:
        singles = list(pool.map(model.predict, poses))
    for batch, *each in zip(model.predict(poses), *singles, strict=True):
        assert np.concatenate(each) == pytest.approx(batch, abs=1e-4)


def test_the_shipped_mug_s_region_holds_the_built_in_one(model):
    corners = built_in_region("mug1").from_unit(np.indices([2] * 6).reshape(6, -1).T * 2.0 - 1)
    assert model.predict(corners).in_region.all()


@pytest.mark.parametrize("name", ["barrett_mug1", "parallel_flange"])
def test_a_shipped_model_foretells_new_grasps_under_physics(name):
    model, rng = GraspModel(name), np.random.default_rng(2)
    part, mass = load_object(model.info.object.name), model.info.object.mass
    physics = PhysicsSimulator(load_hand(model.info.hand.name), part, SupportPlane.under(part, [0, 0, 1]))
    slides = geometry.perturb(geometry.IDENTITY, rng.normal(size=(60, 6)) * [0.008, 0.008, 0, 0, 0, 0.08])
    grasps = physics.run(
        geometry.compose(np.array(model.info.grasps[0]), slides), mass, seed=9, release=False
    )
    grasps = grasps[grasps.valid]
    before = np.tile(grasps.before, (200, 1))
    draws = model.grip(before, rng.standard_normal(before.shape), mass).reshape(200, -1, 7)
    gaps = geometry.deviation(draws, grasps.gripped)
    missed_by = np.linalg.norm(np.median(gaps[..., :3], axis=0), axis=1)
    assert np.median(missed_by) < np.median(geometry.distance(grasps.before, grasps.gripped)[0]) / 5
    low, high = np.quantile(gaps, [0.05, 0.95], axis=0)
    assert np.mean((low < 0) & (high > 0)) > 0.85
    chances = model.hold_probability(grasps.before, grasps.gripped, mass)
    assert chances.mean() == pytest.approx(grasps.held.mean(), abs=0.1)


def test_a_fixed_part_s_model_says_that_it_has_no_motion():
    with pytest.raises(ModelError, match="build it with --support-plane"):
        GraspModel(VERSION_1).grip(geometry.IDENTITY, np.zeros(7), 0.3)


def test_a_file_that_has_lost_a_motion_graph_is_refused():
    content = (SHIPPED_MODELS / "barrett_mug1.onnx").read_bytes()
    with pytest.raises(ModelError, match="a motion graph is missing"):
        GraspModel(content.replace(b"grasp_models.release", b"grasp_models.relapse"))


def test_a_quaternions_sign_and_length_do_not_matter(model):
    poses = sample(model, 50)
    scaled = model.predict(poses * [1, 1, 1, -2, -2, -2, -2])
    assert scaled.joint_angles == pytest.approx(model.predict(poses).joint_angles, abs=1e-4)


@pytest.mark.parametrize("metres", [0.2, 1e6])
def test_outside_the_region_outputs_are_finite_and_promise_no_stability(model, metres):
    result = model.predict(sample(model, 50) + np.eye(7)[0] * metres)
    assert all(np.isfinite(output).all() for output in result)
    assert not (result.in_region.any() or result.stability.any() or result.stable_probability.any())


def test_no_poses_give_no_rows(model):
    assert model.predict(np.empty((0, 7))).joint_angles.shape == (0, 3)


def test_a_bad_pose_is_named_by_its_row(model):
    with pytest.raises(PoseError, match="pose 1: the quaternion is zero"):
        model.predict([[0, 0, 0, 0, 0, 0, 1], [0] * 7])


def test_the_file_holds_standard_operators_only():
    proto = onnx.load(SHIPPED_MODELS / "barrett_mug1.onnx")
    packed = [entry.value for entry in proto.metadata_props if entry.key.startswith("grasp_models.")]
    assert len(packed) == 3
    for each in (proto, *(onnx.load_from_string(base64.b64decode(text)) for text in packed)):
        onnx.checker.check_model(each)
        assert (each.ir_version, [(o.domain, o.version) for o in each.opset_import]) == (8, [("", 17)])


def holds(whole, part):
    if isinstance(part, dict):
        return all(holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return all(holds(*pair) for pair in zip(whole, part, strict=True))
    return whole == pytest.approx(part)


def test_a_file_of_format_version_1_opens_whole():
    old = GraspModel(VERSION_1)
    stored = onnx.load(VERSION_1).metadata_props[0].value
    assert (old.info.hand.name, old.info.object.name, old.info.hand.closed_angle) == ("barrett", "mug1", 2.44)
    assert holds(json.loads(old.info.to_json()), json.loads(stored))
    assert old.info.motion is None
    table = Simulator(load_hand("barrett"), load_object("mug1")).run(sample(old, 1000))
    assert evaluate(old, table).errors["finger_median"] < 0.005


def test_a_file_of_format_version_2_opens_whole_with_its_motion():
    old = GraspModel(path := VERSION_1.with_name("model_v2.onnx"))
    stored = {entry.key: entry.value for entry in onnx.load(path).metadata_props}["grasp_models"]
    assert holds(json.loads(old.info.to_json()), json.loads(stored))
    assert [each.pose for each in old.info.motion.squeezes] == old.info.grasps
    aside = np.array(old.info.grasps[0]) + 0.005 * np.eye(7)[1]
    assert abs(old.grip(aside, np.zeros(7), 0.13)[0, 1]) < 0.001  # the jaws centre it


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda content: content[: len(content) // 2], "truncated"),
        (lambda content: b"", "truncated"),
        (lambda content: content.replace(b"grasp_models", b"other_models"), "not a grasp model"),
        (lambda content: content.replace(b'"format_version":1', b'"format_version":9'), "upgrade"),
        (lambda content: content.replace(b'"regions"', b'"legions"'), "metadata is damaged"),
    ],
)
def test_a_damaged_or_foreign_file_is_refused_by_name(tmp_path, change, cause):
    (path := tmp_path / "bad.onnx").write_bytes(change(VERSION_1.read_bytes()))
    with pytest.raises(ModelError, match=rf"bad\.onnx: .*{cause}"):
        GraspModel(path)
