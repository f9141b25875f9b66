import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from grasp_models import GraspModel
from grasp_models.errors import ModelError, PoseError
from grasp_models.model import SHIPPED_MODELS
from grasp_models.simulation import Simulator, load_hand, load_object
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
    assert (proto.ir_version, [(o.domain, o.version) for o in proto.opset_import]) == (8, [("", 17)])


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
