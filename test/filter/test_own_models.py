"""The filter on motion and sensor models that it has never heard of, against closed forms."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from grasp_models import geometry
from grasp_models.estimation import Settings
from grasp_models.filter.errors import SIZE, ConstantErrors
from grasp_models.filter.history import Step
from grasp_models.filter.motion.model import FIXED, MotionModel
from grasp_models.filter.palm import Palm
from grasp_models.filter.particle_filter import ParticleFilter
from grasp_models.filter.particles import resample
from grasp_models.filter.sensors.model import SensorModel

PRIOR, NOISE, DRIFT, SLIP, SIZE_ERROR = 0.01, 0.0002, 0.004, 0.001, 0.005
ORIGIN = Palm.at(geometry.IDENTITY)


class Conveyor(MotionModel):
    """Halves x, and drifts along it."""

    grip_noise = 1

    def grip(self, poses, palm, noise):
        return poses + np.outer(DRIFT - poses[:, 0] / 2 + SLIP * noise[0], np.eye(7)[0])


class Gauge(SensorModel):
    """Touches a face that lies `arm` from the part's origin, along x."""

    def __init__(self, reading, arm):
        self.reading, self.arm = reading, arm

    def expect(self, poses, palm, errors):
        return ((palm.to_palm(poses)[:, 0] + self.arm * errors[SIZE] - self.reading) / NOISE)[None]


class Ring(SensorModel):
    """Finds the part 15 mm from the z axis."""

    def expect(self, poses, palm, errors):
        return (np.hypot(poses[:, 0], poses[:, 1])[None] - 0.015) / NOISE


def started(rng, count=2000):
    errors = ConstantErrors.of(Settings(joint_bias=0, mount_mm=0, mount_deg=0, size_error=SIZE_ERROR), 1)
    return ParticleFilter.start(geometry.IDENTITY, PRIOR**2 * np.eye(6), errors, np.zeros(6), count, rng)


@pytest.mark.parametrize("memory", [1, 2, 8])
def test_a_biased_motion_and_a_new_sensor_give_the_kalman_posterior_and_evidence(memory):
    rng = np.random.default_rng(0)
    found, mean, covariance = started(rng), np.zeros(2), np.diag([PRIOR**2, SIZE_ERROR**2])  # x and the size
    for reading, arm in [(0.009, 0.1), (0.0075, -0.1), (0.0095, 0.2), (0.007, -0.2)]:
        found, log_evidence = found.update(
            Step(Conveyor(), ORIGIN, (Gauge(reading, arm),)), memory, 2000, rng
        )
        move, row = np.diag([0.5, 1]), np.array([1, arm])
        mean, covariance = move @ mean + [DRIFT, 0], move @ covariance @ move + np.diag([SLIP**2, 0])
        variance = row @ covariance @ row + NOISE**2
        assert log_evidence == pytest.approx(
            multivariate_normal(row @ mean / NOISE, variance / NOISE**2).logpdf(reading / NOISE), abs=0.2
        )
        gain = covariance @ row / variance
        mean, covariance = mean + gain * (reading - row @ mean), covariance - np.outer(gain, row @ covariance)
    cloud = np.array([found.poses[:, 0], found.errors[SIZE]])
    white = np.linalg.solve(np.linalg.cholesky(covariance), cloud - mean[:, None])
    assert np.abs(white.mean(axis=1)).max() < 0.15
    assert np.abs(np.cov(white) - np.eye(2)).max() < 0.15


def test_a_thin_curved_posterior_is_sampled_all_the_way_round():
    rng = np.random.default_rng(0)
    found, _ = started(rng).update(Step(FIXED, ORIGIN, (Ring(),)), 1, 2000, rng)
    x, y = found.poses[:, :2].T
    assert np.hypot(x, y).std() == pytest.approx(NOISE, rel=0.15)
    assert np.histogram(np.arctan2(y, x), 4, (-np.pi, np.pi))[0] == pytest.approx([500] * 4, abs=130)


def test_the_true_palm_is_the_reported_one_composed_with_its_error():
    rng = np.random.default_rng(0)
    palm, poses = geometry.as_poses(rng.normal(size=7)), geometry.as_poses(rng.normal(size=(5, 7)) * 0.1)
    poses[:, :3] += palm[:3]
    error = 0.003 * rng.normal(size=(6, 5))
    true, erring = (
        geometry.compose(palm, geometry.perturb(geometry.IDENTITY, error.T)),
        Palm.at(palm).with_error(error),
    )
    assert erring.to_palm(poses) == pytest.approx(geometry.relative(true, poses), abs=5e-5)
    assert erring.to_fixed(erring.to_palm(poses)) == pytest.approx(poses, abs=5e-5)


def test_resampling_copies_each_particle_in_proportion_to_its_weight():
    chosen = resample(np.array([0.0, 5, 0, 2, 3, 0]), 100, np.random.default_rng(0))
    assert np.bincount(chosen, minlength=6).tolist() == [0, 50, 0, 20, 30, 0]
