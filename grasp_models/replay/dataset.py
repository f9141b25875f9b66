"""A grasp table from a bag of real grasps: one row for each closing that settled on the object."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.errors import GraspModelsError
from grasp_models.geometry import Array
from grasp_models.io.tables import MAX_ANGLE, MAX_REACH, GraspTable
from grasp_models.metadata import HandInfo
from grasp_models.model import GraspModel
from grasp_models.region import find_pivot
from grasp_models.replay.closings import ClosingRecorder, Rest
from grasp_models.replay.playback import Playback, Tally
from grasp_models.settings import Settings
from grasp_models.tracking.joints import JointError, JointReader
from grasp_models.tracking.travel import closing_threshold

_BEYOND_USUAL = 0.2  # m: with the object this much further off than in most grasps, it is not being grasped
_LOWEST_GRASP = 0.04  # of the travel, without a model
_USUAL_TRAVEL = 2.44  # rad, without a model
_LONGEST_SLIDE = 0.2  # m: the joint of a gripper that never moves further is taken to slide
_PAUSE_SHARE = 0.5  # without a model, a rest below this share of the usual grasp's angle is a pause


class Dataset(NamedTuple):
    table: GraspTable
    joint_names: tuple[str, ...]  # of its fingers
    left_out: list[str]  # causes, with counts
    camera: str = ""  # the topic or frame that the poses come from, if it is the filter's own inexact input


def make_dataset(
    playback: Playback,
    settings: Settings,
    model: GraspModel | None = None,
    *,
    object_frame: str = "",
    fixture: Array | None = None,
) -> Dataset:
    """Poses come from `fixture` [7] in the fixed frame, the tf frame `object_frame`, or the bag's topic.

    The angles are the hand's own readings: no calibration is applied.
    """
    if not playback.has("joint_states"):
        raise playback.missing("joint_states")
    source = []
    if fixture is None and not object_frame:
        source = [next(filter(playback.has, ("tracked_pose", "object_pose")), "")]
        if source == [""]:
            raise playback.missing("tracked_pose", ", or give --fixture or -p object_frame:=FRAME")

    hand = model.info.hand if model else _bare_hand(playback, settings)
    settings = settings.for_hand(hand)
    closed_above = closing_threshold([model]) if model else _LOWEST_GRASP * hand.closed_angle
    recorder = ClosingRecorder(playback, hand, settings, closed_above, object_frame, fixture)
    for name, message in playback.play(["joint_states", "palm_pose", "grasp_outcome", *source]):
        try:
            recorder.take(name, message)
        except GraspModelsError as error:
            playback.refused.add(str(error))
    recorder.place_rests(math.inf)
    dataset = _tabulate(playback, recorder, settings, model)
    if fixture is None and source != ["tracked_pose"]:
        camera = f"the tf frame {object_frame}" if object_frame else playback.topics["object_pose"]
        return dataset._replace(camera=camera)
    return dataset


def _bare_hand(playback: Playback, settings: Settings) -> HandInfo:
    """Without a model, the travel is the farthest that the bag's fingers close."""
    topic, options = playback.topics["joint_states"], "--model, --params or -p joint_names:=[A,B,C]"
    names = list(settings.joint_names) or playback.bag.closing_joints(topic, options)
    hand = HandInfo(_USUAL_TRAVEL, joint_names=names, ratios=[1.0] * len(names))
    joints, closings = JointReader(hand, settings.for_hand(hand)), []
    for *_, message in playback.bag.messages([topic]):
        with suppress(JointError):
            if angles := joints.read(message.name, message.position.tolist()):
                closings.append(max(map(abs, angles)))
    travel = max(closings, default=0.0)
    if len(names) < 3 and closings and closings[0] > travel / 2:  # many grippers are open at their largest
        raise playback.bag.error(
            "the gripper does not start open; give --model, or joint_offsets and joint_signs"
        )
    if len(names) < 3 and 0 < travel < _LONGEST_SLIDE:
        return replace(hand, closed_angle=travel, sliding=True)
    return replace(hand, closed_angle=float(np.clip(travel, _USUAL_TRAVEL, MAX_ANGLE / 1.1)))


def _tabulate(
    playback: Playback, recorder: ClosingRecorder, settings: Settings, model: GraspModel | None
) -> Dataset:
    poses = np.array([rest.pose for each in recorder.closings for rest in each.rests]).reshape(-1, 7)
    pivot = model.info.regions[0].pivot if model else find_pivot(poses[np.isfinite(poses[:, 0])])
    guess_pauses = not (model or settings.closed_above)
    deepest = [max(np.mean(rest.event.angles) for rest in each.rests) for each in recorder.closings]
    lowest = _PAUSE_SHARE * float(np.median(deepest)) if deepest and guess_pauses else 0.0
    grasps, rows, left_out = [], [], Tally()
    for closing in recorder.closings:
        if not (rests := [rest for rest in closing.rests if not 0 <= np.mean(rest.event.angles) < lowest]):
            left_out.add(f"a pause below a mean angle of {lowest:.2g}; set closed_above to change that")
        elif (rest := _grasp_among(rests, settings, pivot)).fault:
            left_out.add(rest.fault)
        else:
            grasps.append((rest, closing.outcome))
    usual = float(np.median([rest.reach(pivot) for rest, _ in grasps])) if grasps else 0.0
    for rest, outcome in grasps:
        if rest.reach(pivot) > min(MAX_REACH, usual + _BEYOND_USUAL):
            guess = "millimetres, or the wrong frame?" if usual > MAX_REACH else "the hand closed elsewhere"
            left_out.add(f"the object is {rest.reach(pivot):.3g} m from the palm: {guess}")
        else:
            rows.append([*rest.pose, *rest.event.angles, outcome])
    if not rows:
        never = recorder.joints.missing() or "the fingers never close and settle; check joint_signs"
        causes = [recorder.follower.fault, *(left_out.lines() or [never]), *playback.refused.lines()]
        raise playback.bag.error(f"no usable grasp: {'; '.join(filter(None, causes))}")
    values = np.array(rows)
    table = GraspTable(values[:, :7], values[:, 7:-1], values[:, -1], np.ones(len(values), bool))
    return Dataset(table, recorder.joints.names, left_out.lines())


def _grasp_among(rests: list[Rest], settings: Settings, pivot: Array) -> Rest:
    """A later rest replaces an earlier one if the palm has stayed, or has come nearer to the object.

    Otherwise the palm was lifting, and what the fingers did then is the grasp's outcome.
    """
    chosen, step = rests[0], settings.carry_mm / 1000
    for rest in rests[1:]:
        stayed = (
            chosen.palm is None or rest.palm is None or geometry.distance(rest.palm, chosen.palm)[0] <= step
        )
        if stayed or math.isnan(chosen.reach(pivot)) or _is_approach(chosen, rest, pivot, step):
            chosen = rest
    return chosen


def _is_approach(early: Rest, late: Rest, pivot: Array, step: float) -> bool:
    """Whether the palm has come nearer to the object: by over `step`, or at all if the object lay still."""
    assert early.palm is not None and late.palm is not None
    before = geometry.transform(early.palm, geometry.transform(early.pose, pivot))
    after = geometry.transform(late.palm, geometry.transform(late.pose, pivot))
    return late.reach(pivot) < early.reach(pivot) - step * bool(np.linalg.norm(after - before) > step)
