"""A pose whose frame cannot be resolved is never used as if it could."""

import numpy as np
import pytest
from support.toy_model import palm_for
from support.tracker_rig import GUESS, Rig, shifted

from grasp_models import geometry
from grasp_models.estimation import Estimate, FrameError, Withdrawal
from grasp_models.tracking.frames import Frames

CAMERA = geometry.join(np.array([1.0, 0, 0.5]), geometry.from_rotvec(np.array([0, 0, np.pi / 2])))


def tree(**links):
    def lookup(target, source, stamp):
        if f"{source}_in_{target}" not in links:
            raise FrameError(f"no transform from '{source}' to '{target}'")
        return links[f"{source}_in_{target}"]

    return lookup


def test_a_pose_and_its_covariance_are_turned_from_the_cameras_frame():
    rig = Rig(guess=None, lookup=tree(camera_in_world=CAMERA))
    rig.see(geometry.relative(CAMERA, GUESS), np.diag([1, 4, 9, 10, 20, 30]) * 1e-5, "camera")
    assert rig.estimate.pose == pytest.approx(GUESS)
    assert np.diag(rig.estimate.covariance) == pytest.approx(np.array([4, 1, 9, 20, 10, 30]) * 1e-5)


def test_a_wrist_camera_is_resolved_through_the_palm_topic():
    frames = Frames("world", "palm", tree(camera_in_palm=CAMERA))
    frames.add_palm(1.0, "world", GUESS)
    assert frames.in_fixed(2.0, "camera", geometry.IDENTITY) == pytest.approx(geometry.compose(GUESS, CAMERA))


def test_the_palm_is_taken_at_the_stamp():
    frames = Frames("world", "palm")
    for stamp in (1.0, 3.0, 2.5):
        frames.add_palm(stamp, "world", shifted(geometry.IDENTITY, stamp))
    assert [frames.in_palm(stamp, "/world", geometry.IDENTITY)[0] for stamp in (1, 2.9, 9)] == [-1, -2.5, -3]
    with pytest.raises(FrameError, match="no palm_pose"):
        frames.palm_in_fixed(0.5)


def test_a_pose_in_an_unknown_frame_is_dropped_and_named():
    rig = Rig(guess=None, lookup=tree())
    rig.see(GUESS, frame="camera")
    rig.rest([0] * 3, 1)
    assert not rig.all(Estimate)
    assert "'camera'" in rig.tracker.problems()["object_pose"]


def test_a_pose_without_a_frame_is_refused():
    with pytest.raises(FrameError, match="empty frame_id"):
        Rig().see(GUESS, frame="")


def test_a_grasp_waits_for_a_transform_that_is_late():
    links = {}
    rig = Rig(lookup=lambda *query: tree(**links)(*query))
    rig.rest([1.4] * 3)
    assert rig.tracker.waiting
    links["palm_in_world"] = palm_for(GUESS)
    rig.rest([1.4] * 3, 0.02)
    assert (rig.verdict.word, rig.tracker.problems()) == ("lift", {})


def test_a_grasp_with_an_unknown_palm_is_unknown_and_its_release_ends_the_episode():
    rig = Rig(lookup=tree())
    rig.rest([1.4] * 3, 1)
    assert rig.verdict.word == "unknown"
    assert "'palm' to 'world'" in rig.tracker.problems()["palm"]
    rig.rest([0] * 3, 1)
    assert rig.all(Withdrawal)[-1].forgotten
