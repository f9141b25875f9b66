"""Readings that do not fit: faults, moved objects, other objects."""

import numpy as np
import pytest
from support.toy_model import toy_model
from support.tracker_rig import AIMS, TRUE, Rig, millimetres, shifted

from grasp_models import geometry
from grasp_models.estimation import Verdict


@pytest.mark.parametrize("error", [[0.4, 0, 0], [0.3, -0.2, 0.25]])
def test_one_faulty_reading_earns_no_lift_and_does_not_ruin_the_belief(error):
    rig = Rig()
    before = rig.grasp(*AIMS[:5])
    assert millimetres(rig.grasp(AIMS[5], error=np.array(error)).pose, before.pose) < 1.5
    assert rig.verdict.word != "lift"
    assert millimetres(rig.grasp(AIMS[5]).pose, TRUE) < 1.5
    assert rig.verdict.word == "lift"


def test_a_moved_object_raises_lost_and_is_found_again():
    rig = Rig()
    rig.grasp(*AIMS[:4])
    assert not any(verdict.lost for verdict in rig.all(Verdict))
    rig.true = shifted(TRUE, -0.02, 0.0, 0.02)
    rig.grasp(AIMS[4])
    assert (rig.verdict.word, rig.verdict.lost) == ("lost", True)
    assert millimetres(rig.grasp(*AIMS).pose, rig.true) < 2.5
    assert not rig.verdict.lost


def test_while_two_places_are_possible_the_heavier_is_published_and_the_covariance_spans_both():
    rig = Rig()
    before = rig.grasp(*AIMS)
    rig.true = shifted(TRUE, 0.025)
    torn = rig.grasp(np.zeros(6))
    assert 0.5 < torn.mass < 0.97
    assert min(millimetres(torn.pose, place) for place in (before.pose, rig.true)) < 0.2 * 25
    assert np.trace(torn.covariance[:3, :3]) > 0.5 * (1 - torn.mass) * 0.025**2


def test_by_default_an_object_that_each_grasp_shoves_stays_inside_the_covariance():
    rig, rng = Rig(nudge_mm=-1, nudge_deg=-1), np.random.default_rng(0)
    for aim in AIMS[:4]:
        rig.true = geometry.perturb(rig.true, rng.uniform(-1, 1, 6) * np.repeat([0.015, 0.1], 3))
        gap = geometry.deviation(rig.true, rig.grasp(0.3 * np.array(aim)).pose)
        assert gap @ np.linalg.solve(rig.estimate.covariance, gap) < 16.8  # 99%
        assert not rig.verdict.lost


def test_by_default_an_object_that_stays_put_is_found_as_well_as_with_a_gentle_nudge():
    free, gentle = Rig(nudge_mm=-1, nudge_deg=-1), Rig(nudge_mm=2, nudge_deg=1.5)
    assert np.trace(free.grasp(*AIMS).covariance) < 1.5 * np.trace(gentle.grasp(*AIMS).covariance)


@pytest.mark.parametrize("rest", [1.3, 1.4, 1.5])
def test_of_several_objects_the_one_in_the_hand_is_named(rest):
    rig = Rig([toy_model(f"box {angle}", angle) for angle in (1.3, 1.4, 1.5)])
    rig.true = rig.estimate.pose
    estimate = rig.grasp(*AIMS[:4], rest=rest)
    assert estimate.model.name == f"box {rest}"
    assert max(estimate.objects) > 0.95
    assert sum(estimate.objects) == pytest.approx(1)


def test_objects_that_feel_alike_stay_about_equally_likely():
    assert Rig([toy_model("a"), toy_model("b")]).grasp(*AIMS[:2]).objects[0] == pytest.approx(0.5, abs=0.2)


def test_rival_hypotheses_can_be_told_apart_with_the_fewest_particles():
    rig = Rig(max_particles=300)
    rig.grasp(*AIMS)
    rig.true = shifted(TRUE, 0.025)
    assert rig.grasp(np.zeros(6)).mass < 0.97
