"""How the part moves, and the table that it rests on."""

from pathlib import Path

import numpy as np
import pytest
from support.toy_model import SLOPES, palm_for, toy_angles, toy_model
from support.toy_motion import GRIP_STD, KEPT, PUSH, loose_model
from support.tracker_rig import Rig, millimetres, shifted

from grasp_models import GraspModel, geometry
from grasp_models.errors import ConfigError
from grasp_models.estimation import Plan, Settings, Tracker
from grasp_models.filter.body import Body
from grasp_models.filter.motion.choice import motion_models
from grasp_models.filter.palm import Palm
from grasp_models.settings import per_axis

RESTING = shifted(geometry.IDENTITY, 0.5, z=0.1 + 0.04)
TABLE = {"on_table": True, "support_plane": [0, 0, 2, 0.2]}
AUTO = {"nudge_mm": -1, "nudge_deg": -1, "lift_margin": 0}
PERFECT = {"joint_bias": 0, "mount_mm": 0, "mount_deg": 0, "size_error": 0}


def grasp(rig, gripped, aim=RESTING):
    rig.move(palm_for(aim))
    rig.rest(toy_angles(geometry.relative(rig.palm, gripped)))
    return rig.estimate


def pushes(model, palm, **settings):
    """The standard deviations [6] of the first motion model's push."""
    motion, rng = (
        motion_models(Body(model, geometry.IDENTITY), Settings(**settings))[0],
        np.random.default_rng(0),
    )
    poses = motion.grip(
        np.tile(RESTING, (4000, 1)), Palm.at(palm), rng.standard_normal((motion.grip_noise, 4000))
    )
    return geometry.deviation(poses, RESTING).std(axis=0)


@pytest.mark.parametrize("mm", [4.5, 4.6, 20])
def test_a_nudge_is_as_large_as_it_is_set(mm):
    assert pushes(toy_model(), geometry.IDENTITY, nudge_mm=mm, nudge_deg=1) == pytest.approx(
        per_axis(mm, 1), rel=0.05
    )


@pytest.mark.parametrize(("turn", "free"), [(0, [1, 2, 3]), (np.pi / 2, [0, 1, 5])])
def test_without_learned_motion_a_shove_lies_in_the_plane_in_which_the_fingers_close(turn, free):
    """A BarrettHand's fingers hinge about its palm's x axis."""
    palm = geometry.perturb(geometry.IDENTITY, np.array([0, 0, 0, 0, turn, 0]))
    model = GraspModel(Path(__file__).parents[1] / "data" / "model_v1.onnx")
    assert np.flatnonzero(pushes(model, palm) > 1.2 * per_axis(8, 5)).tolist() == free


def test_a_part_on_a_table_is_shoved_only_along_it():
    assert pushes(toy_model(), geometry.IDENTITY, **TABLE)[2:5].max() < 1e-9


def test_the_learned_motion_is_the_default_and_the_estimate_is_of_the_gripped_part():
    rig = Rig([loose_model()], guess=RESTING, max_particles=1500, **AUTO, **TABLE, **PERFECT)
    gripped = shifted(RESTING, *(KEPT * [0.008, 0, 0] + PUSH))
    estimate = grasp(rig, gripped)
    assert millimetres(estimate.pose, gripped) < 1
    assert estimate.covariance[0, 0] < GRIP_STD**2 + (0.1 * 0.008) ** 2
    assert (rig.verdict.word, rig.verdict.probability) == ("lift", pytest.approx(0.99, abs=0.01))


def test_a_released_part_comes_down_before_the_next_grasp():
    rig = Rig([loose_model()], guess=None, joint_noise=0.1, **AUTO, **TABLE, **PERFECT)
    rig.see(RESTING, np.diag(per_axis(0.3, 0.1) ** 2))
    for count in (1, 2, 3):
        rig.move(palm_for(RESTING))
        rig.tracker.on_grasp(rig.now + 0.01, 1.4 + SLOPES[:, :3] @ PUSH)
        rig.run()
        assert rig.estimate.pose[1:3] - RESTING[1:3] == pytest.approx([count * PUSH[1], PUSH[2]], abs=4e-4)


def test_the_planner_foresees_the_push():
    """The grip centres the part, so a palm 30 mm off holds. The same part in a fixture would not be held."""
    offered = palm_for(RESTING, [0.03, 0, 0, 0, 0, 0])[None]
    scores = []
    for motion in ("learned", "fixed"):
        rig = Rig(
            [loose_model(up=-1)],
            guess=RESTING,
            prior_mm=2,
            motion=motion,
            plan_goal="hold",
            support_plane=[0, 0, -1, -0.18],  # the toy's palm looks along z, so up is the other way
            **AUTO | {"lift_margin": 0.06},
        )
        rig.tracker.on_candidates(rig.now, "world", offered)
        rig.run()
        scores.append(rig.all(Plan)[-1].scores[0])
    assert scores[0] > 0.8 > 0.2 > scores[1]


def test_learned_motion_is_refused_for_a_model_without_any():
    with pytest.raises(ConfigError, match="--support-plane"):
        Tracker([toy_model()], Settings(motion="learned"))


@pytest.mark.parametrize(("flips", "word"), [(False, "unknown"), (True, "lift")])
def test_a_part_on_another_face_is_unknown_unless_that_face_is_alike(flips, word):
    flipped = geometry.compose(RESTING, np.array([0, 0, 0, 1.0, 0, 0, 0]))
    rig = Rig([loose_model(flips=flips)], guess=flipped, **AUTO, **TABLE)
    estimate = grasp(rig, shifted(RESTING, *PUSH))
    assert rig.verdict.word == word
    assert ("off the face" in rig.verdict.reason) == (not flips)
    assert geometry.distance(estimate.pose, flipped)[1] < 0.2


def test_an_object_on_a_table_is_laid_on_it_and_keeps_three_degrees_of_freedom():
    rig = Rig(
        guess=geometry.perturb(shifted(RESTING, z=0.007), np.array([0, 0, 0, 0.08, -0.05, 0])),
        nudge_mm=1.5,
        nudge_deg=1,
        **TABLE,
    )
    assert rig.estimate.pose == pytest.approx(RESTING, abs=2e-4)
    estimate = grasp(rig, shifted(RESTING, 0.005))
    assert (np.sqrt(np.diag(estimate.covariance))[2:5] < per_axis(0.65, 0.4)[2:5]).all()
    assert estimate.pose[0] == pytest.approx(0.505, abs=1e-3)
    assert "table" not in rig.tracker.problems()


def test_support_mm_is_the_error_of_the_height():
    rig = Rig(guess=RESTING, support_mm=3, **TABLE, **PERFECT)
    assert rig.estimate.covariance[2, 2] == pytest.approx(0.003**2, rel=1e-3)


@pytest.mark.parametrize(
    ("seen", "camera_mm"), [(0.02, 8), (0.02, 1), (0.0, 8)], ids=["camera", "sharp", "touch"]
)
def test_a_part_on_a_riser_is_reported_and_not_pressed_onto_the_table(seen, camera_mm):
    rig, true = Rig(guess=shifted(RESTING, z=seen), prior_mm=camera_mm, **TABLE), shifted(RESTING, z=0.02)
    for x in (0, 0.003, -0.003):
        estimate = grasp(rig, true, shifted(RESTING, x, z=seen))
        rig.open()
    assert rig.verdict.word != "lift"
    assert "support_plane" in rig.verdict.reason
    assert "off the table" in rig.tracker.problems()["table"]
    assert abs(estimate.pose[2] - true[2]) < 3 * estimate.covariance[2, 2] ** 0.5


def test_a_tilt_that_no_face_allows_is_reported():
    rig = Rig(guess=geometry.perturb(RESTING, np.array([0, 0, 0, 0.6, 0, 0])), plan_goal="hold", **TABLE)
    assert "34 deg off any face" in rig.all(Plan)[-1].reason
