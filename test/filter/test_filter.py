"""What the belief makes of readings, against closed forms of the toy model."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.toy_gripper import toy_gripper
from support.toy_model import CLOSED, MODEL_STD, SLOPES, palm_for, toy_angles, toy_model
from support.tracker_rig import AIMS, GUESS, TRUE, Rig, millimetres, shifted

from grasp_models import GraspModel, geometry
from grasp_models.calibration.errors import CalibratedErrors
from grasp_models.estimation import Settings
from grasp_models.filter.body import Body
from grasp_models.filter.errors import BIAS
from grasp_models.filter.evidence import GraspReading
from grasp_models.filter.motion.model import FIXED
from grasp_models.filter.palm import Palm
from grasp_models.filter.prior import Guess
from grasp_models.filter.sensors.fingers import FingerSensor
from grasp_models.filter.sensors.size import size_slopes
from grasp_models.planning.decision import Situation
from grasp_models.settings import per_axis
from grasp_models.simulation import Simulator, load_hand, load_object
from grasp_models.tracking.episode import Episode

UPRIGHT = shifted(geometry.IDENTITY, 0.5)  # so that the palm's axes are the fixed frame's
PERFECT = {"joint_bias": 0, "mount_mm": 0, "mount_deg": 0, "size_error": 0}
PRIOR = np.diag(per_axis(8, 5) ** 2)
NOISE = 0.005**2 + 0.01**2 / 12 + MODEL_STD**2


def upright_grasps(*angles, offset=(0, 0, 0, 0, 0, 0), covariance=None, **options):
    rig = Rig(guess=None, **{"max_particles": 4000, "palm_mm": 0, "palm_deg": 0} | PERFECT | options)
    rig.see(UPRIGHT, covariance)
    for reading in angles:
        rig.move(palm_for(UPRIGHT, offset))
        rig.rest(reading)
        rig.open()
    return rig


def kalman(mean, covariance, angles, noise=NOISE * np.eye(3)):  # noqa: B008
    gain = covariance @ SLOPES.T @ np.linalg.inv(SLOPES @ covariance @ SLOPES.T + noise)
    return mean + gain @ (np.array(angles) - 1.4 - SLOPES @ mean), covariance - gain @ SLOPES @ covariance


def assert_gaussian(estimate, mean, covariance):
    white = np.linalg.inv(np.linalg.cholesky(covariance))
    cloud = white @ (geometry.deviation(estimate.particles, UPRIGHT) - mean).T
    lower, middle, upper = np.quantile(cloud, [0.159, 0.5, 0.841], axis=1)  # past the 1% of faulty readings
    assert np.abs(middle).max() < 0.15
    assert np.abs((upper - lower) / 2 - 1).max() < 0.15


def test_one_grasp_gives_the_kalman_posterior():
    angles = [1.45, 1.41, 1.36]
    assert_gaussian(upright_grasps(angles).estimate, *kalman(np.zeros(6), PRIOR, angles))


def test_a_free_object_is_pushed_by_each_grasp_also_beyond_the_remembered_history():
    readings = 1.4 + np.cumsum(0.01 * np.random.default_rng(0).standard_normal((11, 3)), axis=0)
    mean, covariance = np.zeros(6), np.diag(per_axis(3, 2) ** 2)
    estimate = upright_grasps(*readings, covariance=covariance, nudge_mm=1.5, nudge_deg=1).estimate
    for angles in readings:
        mean, covariance = kalman(mean, covariance + np.diag(per_axis(1.5, 1) ** 2), angles)
    assert_gaussian(estimate, mean, covariance)


def test_error_in_the_palms_pose_counts_as_noise():
    angles, noise = [1.45, 1.41, 1.36], NOISE * np.eye(3) + 0.003**2 * SLOPES[:, :3] @ SLOPES[:, :3].T
    assert_gaussian(upright_grasps(angles, palm_mm=3).estimate, *kalman(np.zeros(6), PRIOR, angles, noise))


def test_three_angles_fix_only_three_degrees_of_freedom_and_the_covariance_says_so():
    scale = 1 / per_axis(8, 5)
    left = np.linalg.eigvalsh(upright_grasps([1.4] * 3).estimate.covariance * np.outer(scale, scale))
    assert left[:3].max() < 0.1
    assert left[3:] == pytest.approx([1, 1, 1], abs=0.2)


def test_repeating_one_grasp_of_a_fixtured_object_adds_nothing():
    once, often = (upright_grasps(*[[1.45, 1.41, 1.36]] * count, max_particles=600) for count in (1, 5))
    assert np.array_equal(often.estimate.covariance, once.estimate.covariance)
    assert often.verdict.grasp == 5


def test_six_grasps_find_a_fixtured_object_with_fewer_particles_than_the_first_needed():
    rig = Rig(max_particles=1500, **PERFECT)
    first, last = rig.grasp(AIMS[0]), rig.grasp(*AIMS[1:])
    assert millimetres(last.pose, TRUE) < 1.5 < 8 < millimetres(GUESS, TRUE)
    assert len(last.particles) < len(first.particles) / 2


def test_a_miss_is_evidence_of_its_own_kind_and_not_a_large_angle():
    """Finger 1 misses beyond y = 30 mm. As a contact angle, 2.44 would need the object 17 cm away."""
    offset = [0, 0.025, 0, 0, 0, 0]
    angles = toy_angles(geometry.relative(palm_for(UPRIGHT, offset), shifted(UPRIGHT, y=0.009)))
    rig = upright_grasps(angles, offset=offset)
    assert angles[0] == CLOSED
    assert np.quantile(rig.estimate.particles[:, 1], 0.1) > 0.005
    assert millimetres(rig.estimate.pose, shifted(UPRIGHT, y=0.009)) < 3
    assert not rig.verdict.lost


def test_poses_at_which_the_open_hand_would_have_collided_are_ruled_out():
    """The prior puts half its mass below z = -30 mm, and a noisy sensor cannot tell."""
    rig = upright_grasps([1.31] * 3, offset=[0, 0, -0.03, 0, 0, 0], joint_noise=0.1)
    assert (rig.estimate.particles[:, 2] < 0).mean() < 0.1


def test_outside_the_region_a_reading_is_scored_by_how_common_it_was_in_training():
    def log_likelihood(angle):
        palm, poses = Palm.at(palm_for(UPRIGHT, [0.2, 0, 0, 0, 0, 0])), UPRIGHT[None]
        sensor = FingerSensor(
            Body(toy_model(), geometry.IDENTITY),
            np.full(3, angle),
            palm.to_palm(poses),
            FIXED,
            Settings().for_model(toy_model().info),
        )
        return sensor.log_likelihood(sensor.expect(poses, palm, np.zeros((BIAS.start + 3, 1))), 0.0).item()

    assert log_likelihood(1.4) - log_likelihood(0.6) == pytest.approx(3 * np.log(0.9 / 0.1), abs=1e-3)


def test_a_reading_does_not_pull_the_belief_across_the_edge_of_the_region():
    """The guess lies on the edge in y, which a noisy sensor can hardly see: half the belief stays outside."""
    offset = np.array([0, -0.05, 0, 0, 0, 0])
    rig = upright_grasps(1.4 + SLOPES @ offset, offset=offset, joint_noise=0.03)
    assert rig.estimate.outside == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(("y", "seed"), [(-0.06, 0), (-0.078, 0), (-0.078, 3), (-0.078, 6)])
def test_an_object_outside_the_region_is_not_drawn_towards_it(y, seed):
    """The region ends at -50 mm, and a noisy sensor can hardly see y: it keeps its prior."""
    offset = np.array([0, y, 0, 0, 0, 0])
    rig = Rig(guess=UPRIGHT, joint_noise=0.03, max_particles=1500, seed=seed)
    for step in range(4):
        offset[0] = 0.002 * step
        rig.move(palm_for(UPRIGHT, offset))
        rig.tracker.on_grasp(rig.now + 0.01, 1.4 + SLOPES @ offset)
    rig.run()
    assert abs(rig.estimate.pose[1]) < 0.003
    assert rig.estimate.covariance[1, 1] > 0.006**2


def test_a_grasp_outside_the_region_is_reported_and_promises_nothing():
    rig = upright_grasps([1.4] * 3, offset=[0.2, 0, 0, 0, 0, 0], max_particles=600)
    assert rig.estimate.outside > 0.99
    assert (rig.verdict.word, rig.verdict.stable_probability) == ("unknown", 0)
    assert "outside" in rig.verdict.reason
    assert millimetres(rig.estimate.pose, UPRIGHT) < 1.5


def test_the_density_of_the_readings_integrates_to_one():
    """For one finger that touches, whose model has no error of the pose."""
    model, palm, poses = toy_gripper(1, CLOSED), Palm.at(palm_for(UPRIGHT)), UPRIGHT[None]
    settings, total, step = Settings(size_error=0).for_model(model.info), 0.0, 0.004
    for angle in np.arange(step / 2, CLOSED, step):
        sensor = FingerSensor(
            Body(model, geometry.IDENTITY), np.array([angle]), palm.to_palm(poses), FIXED, settings
        )
        total += step * np.exp(
            sensor.log_likelihood(sensor.expect(poses, palm, np.zeros((BIAS.start + 1, 1))), 0.0).item()
        )
    assert total == pytest.approx(1, abs=0.007)


@pytest.mark.parametrize("grasps", [1, 4])
def test_constant_errors_give_the_kalman_posterior_and_do_not_average_away(grasps):
    """The state is the pose, the mounting's shift and the three zeros. Palms differ by a shift along x."""
    rows = np.hstack([SLOPES, -SLOPES[:, :3], np.eye(3)])
    mean, covariance = np.zeros(12), np.diag(np.r_[np.diag(PRIOR), [0.002**2] * 3, [0.01**2] * 3])
    rig = upright_grasps(joint_bias=0.01, mount_mm=2)
    for shift in 0.003 * np.arange(grasps):
        angles = np.array([1.45, 1.41, 1.36]) + SLOPES[:, 0] * shift
        rig.move(palm_for(UPRIGHT, [shift, 0, 0, 0, 0, 0]))
        rig.rest(angles)
        rig.open()
        gain = covariance @ rows.T @ np.linalg.inv(rows @ covariance @ rows.T + NOISE * np.eye(3))
        mean = mean + gain @ (angles - 1.4 - SLOPES[:, 0] * shift - rows @ mean)
        covariance = covariance - gain @ rows @ covariance
    assert_gaussian(rig.estimate, mean[:6], covariance[:6, :6])
    assert rig.estimate.covariance[0, 0] > 0.002**2


def test_a_calibrated_mounting_is_taken_out_of_the_pose():
    mount = np.array([0.004, 0, 0, 0, 0, 0])
    calibrated = CalibratedErrors(np.full(3, 1e-4), mount, 1e-10 * np.eye(6), 1e-10 * np.eye(9))
    episode = Episode([toy_model()], Guess(UPRIGHT, PRIOR), calibrated=calibrated)
    angles = toy_angles(geometry.relative(geometry.perturb(palm_for(UPRIGHT), mount), UPRIGHT))
    settings = Settings(motion="fixed", size_error=0).for_model(toy_model().info)
    estimate, _ = episode.update(0, GraspReading(palm_for(UPRIGHT), angles), Situation(settings))
    assert abs(estimate.pose[0] - UPRIGHT[0]) < 0.0005 < mount[0]
    assert estimate.covariance[0, 0] < 0.003**2


def test_size_slopes_are_those_of_a_scaled_mesh():
    model, hand = GraspModel("barrett_mug1"), load_hand("barrett")
    poses = model.info.regions[0].from_unit(np.random.default_rng(0).uniform(-0.15, 0.15, (15, 6)))
    small, large = (Simulator(hand, load_object("mug1", each)).run(poses).angles for each in (0.99, 1.01))
    expected = np.nanmedian(large - small, axis=0) / 0.02
    assert expected.max() < -0.1
    assert size_slopes(Body(model, geometry.IDENTITY), poses) == pytest.approx(expected, rel=0.3)


def test_the_seed_alone_decides_the_result():
    first, again, other = (Rig(seed=seed).grasp(*AIMS[:2]).pose for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert np.array_equal(first, Rig(seed=1, plan_goal="learn").grasp(*AIMS[:2]).pose)


@settings(max_examples=20)
@given(
    st.lists(st.tuples(*[st.integers(0, 244).map(lambda steps: steps / 100)] * 3), min_size=1, max_size=3),
    st.sampled_from([0, 0.04, 3.0, 1e6]),
    st.sampled_from([0, 1.5, 8]),
)
def test_any_readings_leave_a_finite_belief_with_a_valid_covariance(readings, away, nudge):
    rig = Rig(nudge_mm=nudge, max_particles=300, plan_goal="hold")
    rig.move(shifted(palm_for(GUESS), away))
    for stamp, angles in enumerate(readings):
        rig.tracker.on_grasp(200 + stamp, angles)
    rig.run()
    assert np.isfinite(rig.estimate.particles).all()
    assert np.linalg.norm(rig.estimate.pose[3:]) == pytest.approx(1)
    assert np.linalg.eigvalsh(rig.estimate.covariance)[0] > 0
    assert 0 <= rig.verdict.probability <= rig.verdict.stable_probability <= 1
