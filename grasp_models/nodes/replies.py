"""The filter's replies: a sentence for `~/update`, and named numbers for `~/outcome` and `~/readings`."""

from grasp_models.geometry import Array
from grasp_models.nodes.contents import COVARIANCE, OK, PLAN, POSE, STALE, WARN, Fields, status
from grasp_models.nodes.filter_outputs import FilterOutputs, plan_rows
from grasp_models.nodes.placement import NOT_HELD
from grasp_models.results import Verdict


def update_reply(verdict: Verdict, stamp_ns: int) -> Fields:
    """A `Trigger` response."""
    text = f"{verdict.word}: {verdict.reason} (stamp {stamp_ns} ns)"
    return {"success": verdict.word == "lift", "message": text}


def touch_reply(verdict: Verdict, stamp_ns: int, stamp: float, outputs: FilterOutputs) -> Fields:
    """A `Trigger` response for a touch at `stamp`. It succeeds if the touch counted and fits the part."""
    if verdict.stamp < stamp and verdict.word not in ("lost", "unknown"):
        cause = outputs.tracker.problems().get("evidence", "no verdict followed it")
        return {"success": False, "message": f"the touch did not count: {cause}"}
    return update_reply(verdict, stamp_ns) | {"success": verdict.word in ("lift", "touch", "regrasp")}


def outcome_reply(verdict: Verdict, stamp_ns: int, outputs: FilterOutputs) -> Fields:
    """A `SelfTest` response. It always has the same five statuses in the same order.

    A pose is there if its status is OK; otherwise the status' message says why not.
    """
    stands = verdict is outputs.verdict
    measured, held = (outputs.measured, outputs.held) if stands else (None, None)
    in_hand = held.in_hand if held else None
    first = outputs.verdict_status(verdict)
    first["values"].append({"key": "stamp_ns", "value": str(stamp_ns)})
    statuses = [
        first,
        _pose("pose", outputs.tracker.frames.fixed_frame, measured.pose, measured.covariance)
        if measured
        else status("pose", WARN, "none measured", {}),
        _next_action(outputs),
        _pose("pose_in_hand", outputs.tracker.frames.palm_frame, *in_hand)
        if in_hand
        else status("pose_in_hand", WARN, NOT_HELD, {}),
        place_status(outputs) if held else status("place_palm", WARN, NOT_HELD, {}),
    ]
    return {"id": verdict.word, "passed": verdict.word == "lift", "status": statuses}


def readings_reply(outputs: FilterOutputs) -> Fields:
    """A `SelfTest` response with a status for each measured joint, unless their readings are at fault."""
    tracker, verdict = outputs.tracker, outputs.verdict
    detector, joints = tracker.detector, tracker.joints
    if (fault := tracker.problems().get("joints")) or detector.angles is None:
        return {"id": fault or "no joint reading yet", "passed": False}
    shared = {"closed_angle": tracker.models[0].info.hand.closed_angle, "noise": detector.thresholds.noise}
    statuses = [
        status(name, OK, "", {"angle": angle, "sign": sign, "offset": offset, **shared})
        for name, angle, sign, offset in zip(
            joints.names, detector.angles, joints.signs, joints.offsets, strict=True
        )
    ]
    gripping = detector.closed and not (verdict and verdict.word == "empty")
    return {"id": "gripping" if gripping else "free", "passed": True, "status": statuses}


def place_status(outputs: FilterOutputs, place: Array | None = None) -> Fields:
    if (placement := outputs.placement(place)).palm is None:
        return status("place_palm", WARN, placement.reason, {})
    return _pose("place_palm", outputs.tracker.frames.fixed_frame, placement.palm)


def _next_action(outputs: FilterOutputs) -> Fields:
    if not (outputs.estimate or outputs.plan):  # a plan alone says why no part can be picked
        return status("next_grasp", STALE, "there is no estimate of the part", {})
    if not (plan := outputs.plan) or not len(plan.palms):
        return status("next_grasp", WARN, plan.reason if plan else "none was planned; see plan_goal", {})
    numbers = dict(zip(PLAN, plan_rows(plan)[0].tolist(), strict=True))
    if not numbers["travel"]:
        joints = outputs.opening_positions(numbers["opening"])
        numbers |= {f"position_of_{name}": position for name, position in joints.items()}
    return _exact("next_grasp", outputs.tracker.frames.fixed_frame, numbers)


def _pose(name: str, frame: str, pose: Array, covariance: Array | None = None) -> Fields:
    numbers = dict(zip(POSE, pose.tolist(), strict=True))
    if covariance is not None:
        numbers.update(zip(COVARIANCE, covariance.ravel().tolist(), strict=True))
    return _exact(name, frame, numbers)


def _exact(name: str, frame: str, numbers: dict[str, float]) -> Fields:
    return status(name, OK, "", {"frame_id": frame, **{key: repr(n) for key, n in numbers.items()}})
