"""A camera repeats its bias, so a lasting change between its frames shows that the part has moved."""

import numpy as np
import pytest
from support.toy_model import toy_model
from support.tracker_rig import AIMS, GUESS, TRUE, Rig, millimetres, shifted

from grasp_models import geometry
from grasp_models.estimation import Withdrawal
from grasp_models.settings import per_axis

BIAS, OPEN = geometry.deviation(GUESS, TRUE), [0.0] * 3
HALF_TURN = np.array([0, 0, 0, 0, 0, 1.0, 0])


class Filmed(Rig):
    """Its camera sends 25 poses a second, with `noise` in mm and half as many degrees."""

    def __init__(self, noise=0.3, models=None, seed=0, covariance=None, **settings):
        super().__init__(
            models, guess=None, **{"max_particles": 300, "nudge_mm": 2, "nudge_deg": 1.5} | settings
        )
        self.noise, self.rng, self.covariance = (
            per_axis(noise, noise / 2),
            np.random.default_rng(seed),
            covariance,
        )
        self.shows = lambda pose: pose
        self.film(OPEN, 1)

    def film(self, angles, seconds):
        for _ in range(round(25 * seconds)):
            seen = geometry.perturb(self.true, BIAS + self.noise * self.rng.standard_normal(6))
            self.see(self.shows(seen), self.covariance)
            self.rest(angles, 0.02)

    def squeeze(self, aim=AIMS[0], seconds=0.8):
        self.close(aim)
        self.angles = self.estimate.angles
        self.film(self.angles, seconds)

    def carry(self, height, *, dropped=False):
        for _ in range(10):
            self.move(shifted(self.palm, z=height / 10))
            self.true = self.true if dropped else shifted(self.true, z=height / 10)
            self.film(self.angles, 0.04)
        self.film(self.angles, 1)

    @property
    def ended(self):
        return [each.reason for each in self.all(Withdrawal) if each.forgotten]


@pytest.mark.parametrize("covariance", [None, np.diag(per_axis(8, 5) ** 2)])
@pytest.mark.parametrize("noise", [0.0001, 0.3, 1.0])
@pytest.mark.parametrize("move", [[0.008, 0, 0], [0, -0.012, 0], [0.015, 0.016, 0]])
@pytest.mark.parametrize(("held", "before"), [(0.8, 0), (0, 0.8)])
def test_a_part_that_is_moved_between_squeezes_starts_a_new_episode(move, noise, held, before, covariance):
    rig = Filmed(noise, covariance=covariance)
    rig.squeeze(seconds=held)
    rig.open()
    rig.film(OPEN, before)
    rig.true = shifted(TRUE, *move)
    rig.film(OPEN, 1.5)
    assert rig.ended == ["the camera saw the object move"]
    assert millimetres(rig.tracker.guess, shifted(GUESS, *move)) < 0.01 + 5 * noise
    assert rig.grasp().grasp == 1


def test_a_move_far_beyond_a_push_shows_even_if_the_hand_hid_the_part_until_then():
    rig = Filmed()
    rig.grasp()
    rig.true = shifted(TRUE, 0.015)
    rig.film(OPEN, 1)
    assert len(rig.ended) == 1


@pytest.mark.parametrize("seen_held", [0, 0.8])
def test_a_part_that_stays_on_the_table_is_lost_until_the_hand_opens(seen_held):
    rig = Filmed()
    rig.squeeze(seconds=seen_held)
    rig.carry(0.03, dropped=True)
    assert rig.told() == ["lift", "forgotten", "lost"]
    count = len(rig.results)
    rig.carry(0.03)
    assert len(rig.results) == count
    rig.rest(rig.angles + 0.1)
    assert rig.verdict.word == "lost"
    rig.open()
    rig.film(OPEN, 0.1)
    assert (rig.grasp().grasp, rig.estimate.cause) == (1, "grasp")


def sound_pick(rig, push=0.0):
    for aim in AIMS[:2]:
        rig.open()
        rig.film(OPEN, 1)
        rig.true = shifted(rig.true, push)
        rig.squeeze(aim)
    rig.carry(0.15)
    assert (rig.ended, rig.verdict.grasp) == ([], 2)
    assert "lost" not in rig.told()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("noise", [0.3, 2.0, 4.0])
def test_a_noisy_camera_costs_no_pick(noise, seed):
    sound_pick(Filmed(noise, seed=seed))


def test_the_push_of_a_grasp_costs_no_pick():
    sound_pick(Filmed(), push=0.006)


def test_wild_frames_cost_no_pick():
    rig = Filmed()
    rig.shows = lambda pose: shifted(pose, 0.02 * (rig.rng.random() < 0.1 and rig.tracker.detector.closed))
    sound_pick(rig)


def test_a_detector_that_names_either_twin_costs_no_pick():
    rig = Filmed(models=[toy_model(symmetric=True)])
    rig.squeeze()
    rig.shows = lambda pose: geometry.compose(pose, HALF_TURN)
    rig.film(rig.angles, 1)
    rig.shows = lambda pose: geometry.compose(pose, HALF_TURN) if rig.rng.random() < 0.5 else pose
    rig.carry(0.1)
    assert rig.told() == ["lift"]


def test_a_camera_whose_stamps_are_late_costs_no_pick():
    rig, frames = Filmed(), []
    rig.squeeze()
    rig.shows = lambda pose: frames.append(pose) or frames[max(len(frames) - 4, 0)]
    rig.carry(0.2)
    assert rig.told() == ["lift"]


def test_a_pose_that_is_published_over_and_over_is_no_sight_of_the_held_part():
    rig = Filmed(noise=0)
    rig.squeeze()
    rig.carry(0.1, dropped=True)
    assert rig.told() == ["lift"]


def test_a_wrist_camera_whose_bias_turns_with_the_hand_costs_no_pick():
    rig = Rig(guess=None, max_particles=300)
    for aim, turn in zip(AIMS[:3], [0, 1.5, 3], strict=True):
        rig.move(geometry.perturb(shifted(TRUE, z=0.3), np.r_[0, 0, 0, 0, 0, turn]))
        for _ in range(25):
            rig.see(shifted(geometry.relative(rig.palm, TRUE), 0.008), frame="palm")
            rig.rest(OPEN, 0.02)
        rig.grasp(aim)
    assert "forgotten" not in rig.told()
