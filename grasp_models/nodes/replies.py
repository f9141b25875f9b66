"""The filter's replies: a sentence for `~/update`, and named numbers for `~/outcome`."""

from grasp_models.geometry import Array
from grasp_models.nodes.contents import COVARIANCE, OK, POSE, STALE, WARN, Fields, status
from grasp_models.nodes.filter_outputs import FilterOutputs
from grasp_models.results import Verdict

_NOT_HELD = "no part is held"


def update_reply(verdict: Verdict, stamp_ns: int) -> Fields:
    """A `Trigger` response."""
    text = f"{verdict.word}: {verdict.reason} (stamp {stamp_ns} ns)"
    return {"success": verdict.word == "lift", "message": text}


def outcome_reply(verdict: Verdict, stamp_ns: int, outputs: FilterOutputs) -> Fields:
    """A `SelfTest` response. It always has the same five statuses in the same order.

    A pose is there if its status is OK; otherwise the status' message says why not.
    """
    stands = verdict is outputs.verdict
    measured, held = (outputs.measured, outputs.held) if stands else (None, None)
    plan, in_hand = outputs.plan, held.in_hand if held else None
    first = outputs.verdict_status(verdict)
    first["values"].append({"key": "stamp_ns", "value": str(stamp_ns)})

    def present(name: str, pose: Array, covariance: Array | None = None) -> Fields:
        numbers = dict(zip(POSE, pose.tolist(), strict=True))
        if covariance is not None:
            numbers.update(zip(COVARIANCE, covariance.ravel().tolist(), strict=True))
        frame = outputs.frames.palm_frame if name == "pose_in_hand" else outputs.frames.fixed_frame
        return status(name, OK, "", {"frame_id": frame, **{key: repr(n) for key, n in numbers.items()}})

    def absent(name: str, reason: str, level: int = WARN) -> Fields:
        return status(name, level, reason, {})

    if plan and len(plan.palms):
        next_grasp = present("next_grasp", plan.palms[0])
    elif outputs.estimate:
        next_grasp = absent("next_grasp", plan.reason if plan else "none was planned; see plan_goal")
    else:
        next_grasp = absent("next_grasp", "there is no estimate of the part", STALE)
    place_palm = outputs.place_palm if held else None
    statuses = [
        first,
        present("pose", measured.pose, measured.covariance) if measured else absent("pose", "none measured"),
        next_grasp,
        present("pose_in_hand", *in_hand) if in_hand else absent("pose_in_hand", _NOT_HELD),
        absent("place_palm", "no place_pose" if held else _NOT_HELD)
        if place_palm is None
        else present("place_palm", place_palm),
    ]
    return {"id": verdict.word, "passed": verdict.word == "lift", "status": statuses}
