"""The motion networks, on a squeeze whose outcome is known in closed form.

A part with a half-turn symmetry and a far origin stands under a palm that looks down. The jaws centre it
along the palm's x and align it, and leave its y alone. Three times in ten it jams 5 mm off instead. A part
over 1 kg drops. As in a simulator, every part also sinks 0.2 mm into the table, which is not to be learned.
"""

import numpy as np
import pytest

from grasp_models import geometry
from grasp_models.errors import PoseError
from grasp_models.model import MotionGraphs
from grasp_models.simulation import PhysicsGrasps
from grasp_models.training.motion.fit import fit_motion
from grasp_models.training.motion.frames import TableFrames
from grasp_models.training.motion.graphs import motion_graphs

CENTRE, UP = np.array([0.5, -0.2, 0.1]), np.array([0.0, 0.0, 1.0])
HALF_TURN = geometry.join(CENTRE * [2, 2, 0], np.array([0, 0, 1.0, 0]))
JAMS, JAMMED_AT, MASSES = 0.3, 0.005, (0.1, 10.0)
STILL = np.zeros((200, 7))


def standing(x, y, yaw):
    """The object in the palm, with its centre at x and y."""
    x, y, yaw = np.broadcast_arrays(x, y, yaw)
    turn = geometry.from_rpy(np.stack([np.full_like(yaw, np.pi), 0 * yaw, yaw], axis=-1))
    return geometry.join(np.stack([x, y, 0 * x + 0.15], axis=-1) - geometry.rotate(turn, CENTRE), turn)


def places(count, seed):
    return np.random.default_rng(seed).uniform(-1, 1, (3, count)) * [[0.015], [0.015], [0.2]]


def millimetres(poses, true):
    return 1000 * np.linalg.norm(geometry.transform(poses, CENTRE) - geometry.transform(true, CENTRE), axis=1)


@pytest.fixture(scope="module")
def motion():
    count, rng = 5000, np.random.default_rng(0)
    x, y, yaw = places(count, 1)
    before, gripped = standing(x, y, yaw), standing(JAMMED_AT * (rng.random(count) < JAMS), y, 0.0)
    gripped = geometry.compose(gripped, geometry.join(-2e-4 * UP, geometry.IDENTITY[3:]))
    masses, nothing = np.exp(rng.uniform(*np.log(MASSES), count)), np.zeros(count)
    held = masses * rng.uniform(0.8, 1.2, count) < 1
    grasps = PhysicsGrasps(before, nothing == 0, nothing, gripped, gripped, gripped, held, *[nothing] * 5)
    frames = TableFrames.for_grasps(CENTRE, UP, 2, before)
    sizes = {
        "centres": standing(0.0, 0.0, 0.0)[None],
        "height": 0.02,
        "radius": 0.04,
        "mass_range": MASSES,
        "error": 1e-4,
    }
    return MotionGraphs(motion_graphs(fit_motion(grasps, masses, 200, frames, **sizes, seed=0)))


def test_a_move_is_measured_along_the_table_whatever_the_palm_s_tilt():
    before = geometry.perturb(standing(*places(50, 2)), np.array([0, 0, 0, 0.3, -0.2, 0]))
    lift = geometry.join(0.002 * UP, geometry.IDENTITY[3:])
    moves = TableFrames.for_grasps(CENTRE, UP, 1, before).measure(before, geometry.compose(before, lift))[1]
    assert moves == pytest.approx(np.tile([0, 0, 0.002, 0, 0, 0], (50, 1)), abs=1e-5)


@pytest.mark.parametrize("folds", [2, 3, 6, 24])
def test_symmetric_twins_have_the_same_features(folds):
    poses = geometry.perturb(standing(*places(50, 2)), np.array([0, 0, 0, 0.3, -0.2, 0]))
    turn = geometry.from_rotvec(UP * 2 * np.pi / folds)
    twins = geometry.compose(poses, geometry.join(CENTRE - geometry.rotate(turn, CENTRE), turn))
    frames = TableFrames.for_grasps(CENTRE, UP, folds, poses)
    assert frames.measure(twins, twins)[0] == pytest.approx(frames.measure(poses, poses)[0], abs=1e-5)


def test_zero_noise_gives_the_typical_outcome(motion):
    x, y, yaw = places(200, 3)
    gripped, true = motion.run("grip", 0.5, standing(x, y, yaw), STILL), standing(0.0, y, 0.0)
    assert np.median(millimetres(gripped, true)) < 0.1
    assert np.degrees(np.median(geometry.distance(gripped, true)[1])) < 0.2


def test_draws_jam_as_often_as_the_part_does_and_spread_by_the_simulator_s_error(motion):
    before = np.tile(standing(0.008, -0.004, 0.1), (4000, 1))
    draws = motion.run("grip", 0.5, before, np.random.default_rng(4).standard_normal((4000, 7)))
    x, y, _ = geometry.transform(draws, CENTRE).T
    assert np.mean(np.abs(x - JAMMED_AT) < 0.001) == pytest.approx(JAMS, abs=0.1)
    assert np.mean(np.abs(x) < 0.001) == pytest.approx(1 - JAMS, abs=0.1)
    assert 0.8e-4 < np.quantile(np.abs(y + 0.004), 0.68) < 2e-4


def test_a_twin_ends_as_the_twin_of_the_outcome(motion):
    before, noise = standing(*places(200, 5)), np.random.default_rng(5).standard_normal((200, 7))
    expected = geometry.compose(motion.run("grip", 0.5, before, noise), HALF_TURN)
    twins = motion.run("grip", 0.5, geometry.compose(before, HALF_TURN) * [1, 1, 1, -2, -2, -2, -2], noise)
    assert np.quantile(geometry.distance(twins, expected), 0.98) < 1e-4


def test_a_released_part_keeps_its_slide_and_comes_back_down_to_the_table(motion):
    x, y, yaw = places(200, 6)
    slid = standing(0.0, y + 0.001, 0.0)
    raised = geometry.compose(slid, geometry.join(0.001 * UP, geometry.IDENTITY[3:]))
    assert millimetres(motion.run("release", 0.5, standing(x, y, yaw), raised, STILL), slid).max() < 0.1


def test_holding_falls_with_mass_and_ends_at_the_limit(motion):
    masses = np.array([1e-3, 0.3, 0.6, 1.0, 1.7, 5.0, 1e3])
    poses = [np.tile(pose, (7, 1)) for pose in (standing(0.005, 0.0, 0.1), standing(0.0, 0.0, 0.0))]
    chances = motion.run("hold", masses, *poses)[:, 0]
    assert (np.diff(chances) <= 0).all()
    assert chances == pytest.approx([1, 1, 1, 0.5, 0, 0, 0], abs=0.1)


def test_wild_input_gives_finite_poses_and_mismatched_input_is_refused(motion):
    wild = geometry.as_poses(np.random.default_rng(7).normal(size=(200, 7)))
    assert np.isfinite(motion.run("grip", 0.0, wild, STILL + 100)).all()
    assert np.isfinite(motion.run("release", 1.0, wild, wild[::-1], STILL)).all()
    assert motion.run("grip", 1.0, wild[:0], STILL[:0]).shape == (0, 7)
    with pytest.raises(PoseError, match=r"grip: the arguments have \[200, 3\] rows"):
        motion.run("grip", 1.0, wild, STILL[:3])
