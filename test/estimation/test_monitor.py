"""The check over successive parts."""

import numpy as np
import pytest
from support.tracker_rig import AIMS, GUESS, Rig

from grasp_models.estimation import Settings
from grasp_models.filter.errors import SIZE
from grasp_models.metadata import HandInfo
from grasp_models.results import Misfit
from grasp_models.tracking.monitor import Monitor, PartRecord

HAND = HandInfo(2.44)
PRIOR = np.diag(np.r_[[1e-3] * 3, [4e-3] * 3, [5e-4] * (SIZE - 6), 0.005, [0.01] * 3] ** 2)


def after_parts(count, error=0.0, **settings):
    rig = Rig(guess=None, max_particles=300, prior_mm=3, prior_deg=2, **settings)
    rig.true = GUESS
    for _ in range(count):
        rig.tracker.reset(rig.now)
        rig.see(GUESS)
        rig.grasp(*AIMS[:3], error=np.array(error))
    return rig.tracker.problems().get("parts", "")


def test_a_finger_with_an_offset_is_named_with_the_remedy():
    problem = after_parts(6, [0, -0.08, 0])
    assert problem.startswith("over the last 6 parts, finger_2")
    assert float(problem.split("about ")[1].split()[0]) == pytest.approx(-0.08, abs=0.025)
    assert "calibrate" in problem


@pytest.mark.parametrize(("count", "error"), [(6, [0.01, -0.01, 0.005]), (2, [0, -0.08, 0])])
def test_neither_a_robot_within_its_settings_nor_two_odd_parts_are_accused(count, error):
    assert after_parts(count, error) == ""


def measuring(errors):
    """A part whose readings give each constant error to a tenth of its prior."""
    information = 100 * np.linalg.inv(PRIOR)
    return PartRecord(Misfit(information, information @ errors, PRIOR))


def test_a_part_of_another_size_is_named():
    problem = Monitor(HAND, Settings().for_hand(HAND)).diagnose(
        [measuring(0.05 * np.eye(len(PRIOR))[SIZE])] * 3
    )
    assert "size is about 5.0% larger" in problem
    assert "finger" not in problem


def test_parts_that_keep_ending_lost_are_of_another_kind():
    assert "another kind" in Monitor(HAND, Settings().for_hand(HAND)).diagnose([PartRecord(lost=True)] * 3)


def test_a_calibration_clears_the_record():
    calibrated = measuring(np.zeros(len(PRIOR)))
    calibrated = calibrated._replace(misfit=calibrated.misfit._replace(prior=PRIOR / 4))
    parts = [measuring(0.05 * np.eye(len(PRIOR))[SIZE + 2])] * 5
    monitor = Monitor(HAND, Settings().for_hand(HAND))
    assert monitor.diagnose(parts)
    assert not monitor.diagnose([*parts, calibrated])
