"""Input that has bitten users of similar packages."""

import numpy as np
import pytest
from support.toy_model import palm_for, toy_angles, toy_model
from support.tracker_rig import AIMS, GUESS, TRUE, Rig

from grasp_models import geometry
from grasp_models.errors import GraspModelsError
from grasp_models.estimation import Tracker, Withdrawal
from grasp_models.metadata import FINGERS
from grasp_models.settings import per_axis

NAN = float("nan")
CROSSED = np.eye(6) * 1e-4 + np.eye(6)[::-1] * 1e-3


@pytest.mark.parametrize(
    ("call", "arguments", "cause"),
    [
        ("on_object_pose", ("world", [1e256, 0, 0, 0, 0, 0, 1]), "object_pose: a coordinate is beyond"),
        ("on_object_pose", ("world", [NAN, 0, 0, 0, 0, 0, 1]), "object_pose: a value is not finite"),
        ("on_object_pose", ("world", [0] * 7), "object_pose: the quaternion is zero"),
        ("on_object_pose", ("world", GUESS, CROSSED), "not positive semi-definite"),
        ("on_object_pose", ("world", GUESS, -np.eye(6)), "not positive semi-definite"),
        ("on_object_pose", ("world", GUESS, np.diag([-np.inf] * 6)), "not positive semi-definite"),
        ("on_object_pose", ("world", GUESS, np.triu(CROSSED)), "not symmetric"),
        ("on_object_pose", ("world", GUESS, [NAN] * 36), "covariance holds a NaN"),
        ("on_palm_pose", ("world", [0] * 7), "palm_pose: the quaternion is zero"),
        ("on_palm_pose", ("palm", GUESS), "the palm's own frame"),
        ("on_joints", (FINGERS, [1.4, NAN, 1.4]), "finger_2 is nan"),
        ("on_joints", (FINGERS, [1.4, 1.4, 1e256]), "finger_3 is 1e"),
        ("on_joints", (FINGERS, [1.4]), "3 names but 1 positions"),
        ("on_grasp", ([1.4, 1.4],), "three finger angles"),
        ("on_candidates", ("world", [GUESS, [0] * 7]), "candidate 1: the quaternion is zero"),
    ],
)
def test_an_impossible_input_is_refused_by_name_and_the_belief_is_kept(call, arguments, cause):
    rig, clean = Rig(max_particles=300), Rig(max_particles=300)
    rig.grasp()
    with pytest.raises(GraspModelsError, match=cause):
        getattr(rig.tracker, call)(rig.now, *arguments)
    assert np.array_equal(rig.grasp(AIMS[0]).pose, clean.grasp(np.zeros(6), AIMS[0]).pose)


@pytest.mark.parametrize("huge", [1e308, np.inf])
def test_a_huge_variance_means_an_unknown_axis(huge):
    rig = Rig(guess=None)
    rig.see(GUESS, np.diag([1e-5, 1e-5, 1e-5, 1e-3, 1e-3, huge]))
    assert np.diag(rig.estimate.covariance) == pytest.approx([1e-5] * 3 + [1e-3] * 2 + [np.radians(20) ** 2])
    assert np.isfinite(rig.grasp().covariance).all()


def test_a_covariance_of_zeros_means_none():
    rig = Rig(guess=None, prior_mm=3)
    rig.see(GUESS, np.zeros(36))
    assert rig.estimate.covariance == pytest.approx(np.diag(per_axis(3, 5) ** 2))


def test_q_and_minus_q_give_the_same_result():
    flip = np.repeat([1, -1], [3, 4])
    rig = Rig(guess=GUESS * flip)
    rig.move(palm_for(GUESS, AIMS[0]) * flip)
    rig.rest(toy_angles(geometry.relative(rig.palm, TRUE)))
    assert rig.estimate.pose == pytest.approx(Rig().grasp(AIMS[0]).pose, abs=1e-9)


def test_a_map_frame_far_from_its_origin_loses_no_precision():
    far = np.array([5e5, 6e6, 0, 0, 0, 0, 0])
    rig = Rig(guess=GUESS + far)
    rig.move(palm_for(GUESS) + far)
    rig.rest(toy_angles(geometry.relative(palm_for(GUESS), TRUE)))
    assert rig.estimate.pose - far == pytest.approx(Rig().grasp().pose, abs=1e-3)


@pytest.mark.parametrize("ends_closed", [False, True])
def test_a_bag_that_loops_gives_the_same_results_again(ends_closed):
    rig, laps = Rig(guess=None), []
    for _ in range(2):
        rig.now = 100.0
        rig.see(GUESS)
        rig.grasp(*AIMS[:3])
        rig.close(AIMS[3])
        laps.append((rig.verdict, rig.estimate.pose.tolist()))
        if not ends_closed:
            rig.open()
    assert laps[0] == laps[1]
    assert [withdrawal.reason for withdrawal in rig.all(Withdrawal)].count("time jumped back") == 1


def test_a_logged_grasp_needs_a_palm_pose_and_no_joint_readings():
    rig = Rig(max_particles=300)
    with pytest.raises(GraspModelsError, match="palm_pose"):
        rig.tracker.on_grasp(rig.now, [1.4] * 3)
    rig.move(palm_for(GUESS))
    rig.tracker.on_grasp(rig.now, [1.4] * 3)
    assert not rig.tracker.problems()


def test_a_model_outside_a_list_is_refused_with_an_example():
    with pytest.raises(GraspModelsError, match="a list of models"):
        Tracker(toy_model())


def test_a_stamp_that_is_not_finite_is_refused():
    with pytest.raises(GraspModelsError, match="stamp"):
        Rig().tracker.on_joints(np.inf, FINGERS, [0, 0, 0])
