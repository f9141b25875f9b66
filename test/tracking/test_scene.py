"""Obstacles, and a detector that reports several parts."""

import numpy as np
import pytest
from support.toy_model import palm_for
from support.tracker_rig import GUESS, Rig, script_plans, shifted

from grasp_models import GraspModel, geometry
from grasp_models.errors import GraspModelsError
from grasp_models.estimation import FrameError, Plan, Settings, Tracker
from grasp_models.planning.choice import Choice
from grasp_models.tracking import sight

BOXES, SIZES = [shifted(GUESS, 0.2), shifted(GUESS, y=0.2)], [[0.02, 0.04, 0.06], [0.1, 0.1, 0.1]]
LEFT, RIGHT = shifted(GUESS, -0.1), shifted(GUESS, 0.1)
LOOSE = {"nudge_mm": 1.5, "nudge_deg": 1, "max_particles": 300}


@pytest.fixture
def scenes(monkeypatch):
    return script_plans(monkeypatch, [palm_for(GUESS)])


def block(rig, poses=BOXES, sizes=SIZES, frame="world"):
    rig.tracker.on_obstacles(rig.now, frame, poses, sizes)
    rig.run()


def test_obstacles_replace_the_earlier_ones_and_outlast_a_reset(scenes):
    rig = Rig()
    block(rig)
    block(rig, BOXES[1:], SIZES[1:])
    rig.tracker.reset(rig.now)
    rig.see(GUESS)
    assert scenes[-1].obstacles.poses == pytest.approx(np.array(BOXES[1:]))
    block(rig, [], [], frame="")
    assert scenes[-1].obstacles is None


def test_obstacles_that_wait_for_their_frame_outlast_a_reset_too(scenes):
    frames = {}

    def lookup(target, source, stamp):
        if source not in frames:
            raise FrameError("not yet")
        return frames[source]

    rig = Rig(lookup=lookup)
    block(rig, frame="tray")
    rig.tracker.reset(rig.now)
    frames["tray"] = shifted(geometry.IDENTITY, z=1)
    rig.see(GUESS)
    assert scenes[-1].obstacles.poses == pytest.approx(shifted(np.array(BOXES), z=1))


def test_only_a_real_change_of_obstacles_gives_a_new_verdict_and_plan(scenes):
    rig = Rig(**LOOSE)
    rig.close()
    block(rig)
    assert (rig.told(), len(scenes)) == (["lift"] * 2, 3)
    turned = geometry.compose(BOXES[0], np.array([0, 0, 0, 1.0, 0, 0, 0]))
    block(rig, [shifted(BOXES[1], 0.001), turned], SIZES[::-1])
    assert (rig.told(), len(scenes)) == (["lift"] * 2, 3)
    for step in range(1, 11):  # it creeps by 10 mm in all, and its error is 8
        block(rig, [shifted(BOXES[0], 0.001 * step), BOXES[1]])
    assert (rig.told(), len(scenes)) == (["lift"] * 3, 4)


def test_restless_obstacles_queue_up_no_plans(scenes):
    rig = Rig()
    for step in range(20):
        rig.tracker.on_obstacles(rig.now, "world", [shifted(GUESS, 0.1 * step)], SIZES[:1])
    rig.run()
    assert [scene.obstacles.poses[0, 0] for scene in scenes[1:]] == pytest.approx([GUESS[0] + 1.9])


@pytest.mark.parametrize(
    ("poses", "sizes", "cause"),
    [
        (BOXES, SIZES[:1], r"obstacle sizes: expected the shape \[2, 3\], got \[1, 3\]"),
        ([], SIZES, r"obstacle sizes: expected the shape \[0, 3\]"),
        (BOXES, [SIZES[0], [0.1, -0.1, 0.1]], "obstacle 1: a size is negative"),
        (BOXES, [SIZES[0], [0.1, np.nan, 0.1]], "not finite"),
        ([GUESS, [0] * 7], SIZES, "obstacle 1: the quaternion is zero"),
        ([GUESS] * 1001, SIZES[:1] * 1001, "1001 obstacles are more than the limit of 1000"),
    ],
)
def test_bad_boxes_are_refused_by_name(poses, sizes, cause):
    with pytest.raises(GraspModelsError, match=cause):
        block(Rig(guess=None), poses, sizes)


@pytest.fixture
def clear(monkeypatch):
    """The poses that can be picked, the best first."""
    poses = [GUESS, LEFT, RIGHT]

    def choose(guesses, models, obstacles, settings):
        for pose in poses:
            for index, guess in enumerate(guesses):
                if geometry.distance(guess.pose, pose)[0] < 0.01:
                    return Choice(index)
        return Choice(0, "none lies clear")

    monkeypatch.setattr(sight, "choose_part", choose)
    return poses


def detect(rig, *poses, seconds=0.04, angles=(0, 0, 0)):
    for _ in range(round(seconds / 0.04)):
        rig.now += 0.02
        rig.tracker.on_object_poses(rig.now, "world", poses)
        rig.rest(angles, 0.02)


def test_one_part_is_kept_in_any_order_and_the_others_are_boxes_beside_the_obstacles(scenes, clear):
    rig = Rig(guess=None)
    block(rig, BOXES[1:], SIZES[1:])
    detect(rig, LEFT, GUESS, RIGHT)
    clear.reverse()
    detect(rig, RIGHT, LEFT, shifted(GUESS, 0.002), seconds=1)
    assert (rig.tracker.guess, len(scenes)) == (pytest.approx(shifted(GUESS, 0.002)), 1)
    assert scenes[0].obstacles.poses == pytest.approx(np.array([LEFT, RIGHT, BOXES[1]]))
    assert scenes[0].obstacles.sizes[0] == pytest.approx([0.04, 0.06, 0.08])


def test_a_part_that_is_gone_gives_way_to_another_but_not_for_one_image(scenes, clear):
    rig = Rig(guess=None)
    detect(rig, LEFT, GUESS)
    detect(rig, LEFT)
    assert rig.tracker.guess == pytest.approx(GUESS)
    detect(rig, LEFT, seconds=0.6)
    assert (rig.tracker.guess, scenes[-1].obstacles) == (pytest.approx(LEFT), None)


def test_parts_that_the_hand_hides_are_still_there(scenes, clear):
    rig = Rig(guess=None, **LOOSE)
    detect(rig, LEFT, GUESS, RIGHT)
    rig.move(shifted(palm_for(GUESS), z=0.1))
    detect(rig, RIGHT, seconds=1)
    rig.close()
    assert (rig.told(), len(scenes[-1].obstacles.poses)) == (["lift"], 2)


@pytest.mark.parametrize(
    ("seen", "word"), [([], "lift"), ([shifted(GUESS, z=0.1)], "lift"), ([GUESS], "lost")]
)
def test_only_the_picked_part_speaks_of_the_held_one(scenes, clear, seen, word):
    rig = Rig(guess=None, **LOOSE)
    detect(rig, LEFT, GUESS)
    rig.close()
    angles = rig.estimate.angles
    rig.move(shifted(rig.palm, z=0.1))
    detect(rig, LEFT, RIGHT, *seen, seconds=1, angles=angles)
    assert rig.verdict.word == word


def test_if_none_can_be_picked_the_plan_says_so_once_until_the_tray_is_shaken(scenes, clear):
    rig = Rig(guess=None)
    detect(rig)
    detect(rig, *BOXES, seconds=1)
    assert [(len(plan.palms), plan.reason) for plan in rig.all(Plan)] == [
        (0, "no part is detected"),
        (0, "none lies clear"),
    ]
    detect(rig, BOXES[0], LEFT)
    assert rig.tracker.guess == pytest.approx(LEFT)


def test_an_obstacle_that_blocks_the_chosen_part_leads_to_another(scenes, clear):
    rig = Rig(guess=None)
    detect(rig, LEFT, GUESS)
    del clear[0]
    block(rig)
    assert rig.tracker.guess == pytest.approx(LEFT)
    rig.tracker.reset(rig.now)
    block(rig, [], [])
    assert rig.tracker.guess is None


def test_the_real_choice_takes_the_flange_that_lies_apart_and_none_from_a_heap():
    model = GraspModel("parallel_flange")
    standing = np.array([0.3, 0, -model.info.motion.support_plane[3], 0, 0, 0, 1])
    tracker = Tracker([model], Settings(support_plane=(0, 0, 1, 0), prior_mm=3, prior_deg=2))
    tracker.on_obstacles(1.0, "world", [standing], [[0.2, 0.2, 0.1]])
    tracker.on_object_poses(1.0, "world", [standing, shifted(standing, 0.06)])
    (refusal,) = tracker.process()
    assert (len(refusal.palms), "shake the tray" in refusal.reason) == (0, True)
    tracker.on_object_poses(2.0, "world", [standing, shifted(standing, y=0.4), shifted(standing, 0.06)])
    assert list(tracker.process())[-1].palms[0, :2] == pytest.approx([0.3, 0.4], abs=0.03)


def test_covariances_and_models_must_match_the_poses():
    with pytest.raises(GraspModelsError, match="models must be a list with one entry for each of the 2"):
        Rig(guess=None).tracker.on_object_poses(1.0, "world", BOXES, models=["box"])
