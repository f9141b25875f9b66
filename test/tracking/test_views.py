"""Poses with their own covariance are evidence whenever they come, and a class chooses the model."""

import numpy as np
import pytest
from support.toy_model import toy_model
from support.tracker_rig import AIMS, GUESS, TRUE, Rig, millimetres, shifted

from grasp_models import geometry
from grasp_models.errors import ConfigError
from grasp_models.estimation import Estimate, FrameError, Plan, Withdrawal
from grasp_models.settings import per_axis
from grasp_models.tracking.episode import Episode

SHARP, COARSE = np.diag(per_axis(0.5, 0.3) ** 2), np.diag(per_axis(8, 5) ** 2)
LOOSE = {"nudge_mm": 1.5, "nudge_deg": 1}
TWO = ("box", 1.4), ("bar", 1.7)


@pytest.fixture
def views(monkeypatch):
    """The pose and `held` of each view that reaches an episode, which finds no news in it."""
    seen, update = [], Episode.update

    def spy(episode, stamp, evidence, situation):
        if evidence.cause == "view":
            seen.append((evidence.seen.pose, situation.held))
        else:
            yield from update(episode, stamp, evidence, situation)

    monkeypatch.setattr(Episode, "update", spy)
    return seen


def holding(**settings):
    rig = Rig(**{"max_particles": 300} | LOOSE | settings)
    rig.close()
    return rig, rig.estimate.angles


@pytest.mark.parametrize("order", ["scg", "csg", "gsc", "gcs", "sgc", "cgs"])
def test_a_sharp_view_counts_in_any_order_with_a_coarse_one_and_a_grasp(order):
    rig = Rig()
    steps = {"s": lambda: rig.see(TRUE, SHARP), "c": lambda: rig.see(GUESS, COARSE), "g": rig.grasp}
    for step in order:
        steps[step]()
    assert millimetres(rig.estimate.pose, TRUE) < 1.5
    assert "forgotten" not in rig.told()


def test_a_view_between_grasps_gives_an_estimate_and_a_plan_but_no_verdict():
    rig = Rig(plan_goal="hold", max_particles=300)
    rig.grasp()
    rig.results.clear()
    rig.see(TRUE, SHARP)
    assert [type(result) for result in rig.results] == [Estimate, Plan]
    assert (rig.estimate.cause, rig.estimate.in_hand) == ("view", None)


@pytest.mark.parametrize("flicker", [0.0, 0.02])
def test_a_stream_is_thinned_by_its_stamps_and_no_news_is_no_plan(views, flicker):
    rig, angles = holding(plan_goal="hold")
    rng = np.random.default_rng(0)
    rig.run = lambda: None
    for index in range(250):  # 10 s
        noisy = geometry.perturb(TRUE, per_axis(0.5, 0.3) * rng.standard_normal(6))
        rig.see(shifted(noisy, flicker * (index % 2)), SHARP)
        rig.rest(angles, 0.02)
    assert not list(rig.tracker.process())
    assert 1 <= len(views) <= 42


def test_exact_repeats_queue_nothing(views):
    rig, angles = holding()
    for _ in range(100):
        rig.see(TRUE, SHARP)
        rig.rest(angles, 0.02)
    assert len(views) == 1


def test_each_camera_and_each_sharper_view_is_heard_at_once(views):
    rig, _ = holding(lookup=lambda *_: geometry.IDENTITY)
    for frame, covariance in [("left", COARSE), ("right", COARSE), ("left", COARSE), ("left", SHARP)]:
        rig.see(TRUE, covariance, frame)
    assert len(views) == 3


def test_a_late_view_of_a_carried_part_is_taken_at_the_palm_of_its_own_stamp(views):
    rig, angles = holding()
    for _ in range(2):
        rig.move(shifted(rig.palm, z=0.1))
        rig.rest(angles, 0.2)
    rig.see(shifted(TRUE, z=0.1), SHARP, age=0.3)
    assert views == [(pytest.approx(shifted(TRUE, z=0.2)), True)]


@pytest.mark.parametrize(("settings", "count"), [({}, 0), ({"nudge_mm": 0, "nudge_deg": 0}, 1)])
def test_a_view_from_before_the_grasp_counts_only_in_a_fixture(views, settings, count):
    rig, _ = holding(**settings)
    rig.see(TRUE, SHARP, age=0.4)
    assert len(views) == count


def test_a_view_that_contradicts_the_held_part_ends_lift_at_once():
    rig, angles = holding()
    for pose in [TRUE] * 3 + [shifted(TRUE, 0.04)]:
        assert set(rig.told()) == {"lift"}
        rig.see(pose, SHARP)
        rig.rest(angles, 0.02)
    assert rig.verdict.word == "lost"


def test_a_camera_that_tf_does_not_know_holds_up_no_carry():
    def lookup(*_):
        raise FrameError("unknown")

    rig, angles = holding(lookup=lookup)
    rig.move(shifted(rig.palm, z=0.1))
    for _ in range(20):
        rig.see(TRUE, SHARP, "camera")
        rig.rest(angles, 0.02)
    assert (rig.estimate.cause, rig.told()) == ("carry", ["lift"])
    assert "object_pose" in rig.tracker.problems()


def test_one_wild_frame_does_not_cost_a_sharp_first_view():
    rig = Rig(guess=None)
    for pose, covariance in [(TRUE, SHARP), (shifted(GUESS, 0.2), COARSE), (GUESS, COARSE)]:
        rig.see(pose, covariance)
    assert millimetres(rig.estimate.pose, TRUE) < 1.5


def mixed():
    return Rig([toy_model(*each) for each in TWO], guess=None, max_particles=300)


@pytest.mark.parametrize("model", ["bar", 1])
def test_a_class_chooses_the_model(model):
    rig = mixed()
    rig.see(GUESS, model=model)
    assert rig.estimate.model.name == "bar"
    rig.close(rest=1.7)
    assert (rig.verdict.word, rig.estimate.model.name) == ("lift", "bar")


def test_another_class_in_the_same_place_is_a_new_part_unless_it_is_a_glitch():
    rig = mixed()
    rig.see(GUESS, model="box")
    rig.grasp()
    rig.see(GUESS, model="bar")
    assert (rig.all(Withdrawal)[-1].reason, rig.estimate.grasp) == ("the camera saw another part", 0)
    rig.see(GUESS, model="box")
    assert rig.grasp(AIMS[0]).grasp == 2


def test_another_class_says_nothing_of_the_held_part(views):
    rig = mixed()
    rig.see(GUESS, model="box")
    rig.close()
    rig.see(shifted(GUESS, 0.2), SHARP, model="bar")
    assert (views, rig.told()) == ([], ["lift"])


@pytest.mark.parametrize("model", ["cup", 2, -1])
def test_an_unknown_model_is_refused_with_the_known_names(model):
    with pytest.raises(ConfigError, match="the models are box, bar"):
        mixed().see(GUESS, model=model)
