"""What the filter has said and still stands by, and its topics."""

from collections.abc import Iterator, Sequence

import numpy as np

from grasp_models.geometry import Array
from grasp_models.io.messages import header, pose_fields
from grasp_models.model import GraspModel
from grasp_models.nodes import markers
from grasp_models.nodes.contents import ERROR, OK, POSE, STALE, WARN, Fields, cloud, stamped_pose, status
from grasp_models.nodes.logic import Host
from grasp_models.results import Estimate, Plan, Result, Verdict, Withdrawal
from grasp_models.tracking.frames import Frames

_LEVELS = {"lift": OK, "regrasp": WARN, "empty": WARN, "lost": ERROR, "unknown": ERROR}


class FilterOutputs:
    """Takes a tracker's results in order, and publishes them."""

    frames: Frames  # both while the filter is loaded
    models: Sequence[GraspModel]

    def __init__(self, host: Host) -> None:
        self.estimate: Estimate | None = None  # each of these for as long as it stands
        self.verdict: Verdict | None = None
        self.plan: Plan | None = None
        self.place: Array | None = None  # [7] where the part should go, in the fixed frame
        self.last_verdict: Verdict | None = None  # on this part, withdrawn or not
        self.withdrawn = ""  # the reason of the last withdrawal, until the next part
        self._host = host
        self._current = False  # the estimate came after the last withdrawal

    @property
    def measured(self) -> Estimate | None:
        """The estimate that the standing verdict is about, if its grasp was a measurement."""
        estimate, verdict = self.estimate, self.verdict
        return (
            estimate if self._current and estimate and verdict and estimate.grasp == verdict.grasp else None
        )

    @property
    def held(self) -> Estimate | None:
        """The estimate, while the part is known to be in the hand."""
        estimate, verdict = self.measured, self.verdict
        gripped = estimate and estimate.palm is not None and verdict and verdict.word not in ("empty", "lost")
        return estimate if gripped else None

    @property
    def place_palm(self) -> Array | None:
        return None if self.held is None or self.place is None else self.held.palm_to_place(self.place)

    def take(self, result: Result) -> None:
        if isinstance(result, Estimate):
            self._take_estimate(result)
        elif isinstance(result, Verdict):
            self._take_verdict(result)
        elif isinstance(result, Plan):
            self._take_plan(result)
        elif isinstance(result, Withdrawal):
            self._take_withdrawal(result)

    def set_place(self, stamp: float, place: Array | None) -> None:
        self.place = place
        self._send_place_palm(stamp)

    def verdict_status(self, verdict: Verdict, *, withdrawn: bool = False) -> Fields:
        values = {
            "grasp": verdict.grasp,
            "verdict": verdict.word,
            "probability": verdict.probability,
            "reason": verdict.reason,
            "stability": verdict.stability,
            "stable_probability": verdict.stable_probability,
            "withdrawn": withdrawn,
            "tolerance_probability": verdict.tolerance_probability,
            **(self.belief_values() if verdict is self.verdict and self.measured else {}),
        }
        return status("verdict", STALE if withdrawn else _LEVELS[verdict.word], verdict.word, values)

    def belief_values(self) -> Fields:
        """The belief in a few named numbers. `spread_mm` and `spread_deg` are root mean square errors."""
        if (estimate := self.estimate) is None:
            return {}
        variances = np.diag(estimate.covariance)
        shares = zip(self.models, estimate.objects, strict=False) if len(self.models) > 1 else ()
        return {
            "object": estimate.model.name,
            "spread_mm": 1000 * np.sqrt(variances[:3].sum()),
            "spread_deg": np.degrees(np.sqrt(variances[3:].sum())),
            "mode_mass": estimate.mass,
            "mass_outside_region": estimate.outside,
            **{f"probability_of_{model.name}": share for model, share in shares},
        }

    def draw(self, drawings: dict[GraspModel, markers.Drawing]) -> Iterator[Fields]:
        estimate, verdict, plan = self.estimate, self.verdict, self.plan
        if estimate is None or (drawing := drawings.get(estimate.model)) is None:
            return
        yield from drawing.object(estimate.pose, markers.BLUE)
        yield markers.particles(estimate.particles)
        yield markers.uncertainty(estimate.pose, estimate.covariance)
        yield drawing.label(_caption(estimate, verdict), estimate.pose)
        if verdict and estimate.palm is not None and estimate.angles is not None:
            colour = drawing.stability_colour(verdict.stability)
            yield from drawing.hand("hand", estimate.palm, estimate.angles, colour)
            if (palm := self.place_palm) is not None:
                yield from drawing.hand("place_palm", palm, estimate.angles, (*markers.BLUE, 0.25))
        if plan and len(plan.palms) and not (verdict and verdict.word == "lift"):
            opened = np.zeros(len(estimate.model.info.hand.joint_names))
            yield from drawing.hand("next_grasp", plan.palms[0], opened, (*markers.WHITE, 0.25))

    def _take_estimate(self, estimate: Estimate) -> None:
        self.estimate, head = estimate, self._header(estimate.stamp)
        if estimate.cause != "guess":
            self._host.publish("~/pose", stamped_pose(head, estimate.pose, estimate.covariance))
        else:
            self.withdrawn = ""
        self._host.publish("~/particles", cloud(head, POSE, estimate.particles))
        self._current = estimate.cause != "guess"
        if estimate.cause != "grasp":  # whose verdict will say whether the part is held
            self._send_held(estimate.stamp)

    def _take_verdict(self, verdict: Verdict) -> None:
        if self.plan and self.estimate and self.plan.stamp < self.estimate.stamp == verdict.stamp:
            self.plan = None  # a new one follows, if there is any
        self.verdict = self.last_verdict = verdict
        self._send_held(verdict.stamp)
        self._host.publish("~/stability", {"data": verdict.stability})
        self._host.publish("~/stable_probability", {"data": verdict.stable_probability})
        self._send_verdict(verdict)

    def _take_plan(self, plan: Plan) -> None:
        self.plan, head = plan, self._header(plan.stamp)
        if len(plan.palms):
            self._host.publish("~/next_grasp", stamped_pose(head, plan.palms[0]))
        self._host.publish("~/next_grasps", {"header": head, "poses": list(map(pose_fields, plan.palms))})

    def _take_withdrawal(self, withdrawal: Withdrawal) -> None:
        self.verdict, self._current, self.withdrawn = None, False, withdrawal.reason
        self._send_held(withdrawal.stamp)
        if withdrawal.forgotten:
            self.estimate = self.plan = self.last_verdict = None
            self._host.unlatch("~/pose")
        unknown = Verdict(withdrawal.stamp, withdrawal.grasp, "unknown", withdrawal.reason)
        self._send_verdict(unknown, withdrawn=True)
        if withdrawal.forgotten:
            head = self._header(withdrawal.stamp)
            self._host.publish("~/particles", cloud(head, POSE, np.empty((0, 7))))
            self._host.publish("~/next_grasps", {"header": head})

    def _send_verdict(self, verdict: Verdict, *, withdrawn: bool = False) -> None:
        statuses = [self.verdict_status(verdict, withdrawn=withdrawn)]
        self._host.publish("~/verdict", {"header": self._header(verdict.stamp), "status": statuses})

    def _send_held(self, stamp: float) -> None:
        if self.held and (in_hand := self.held.in_hand):
            head = header(self._host.stamps.nanoseconds(stamp), self.frames.palm_frame)
            self._host.publish("~/pose_in_hand", stamped_pose(head, *in_hand))
        else:
            self._host.unlatch("~/pose_in_hand")
        self._send_place_palm(stamp)

    def _send_place_palm(self, stamp: float) -> None:
        if (palm := self.place_palm) is None:
            self._host.unlatch("~/place_palm")
        else:
            self._host.publish("~/place_palm", stamped_pose(self._header(stamp), palm))

    def _header(self, stamp: float) -> Fields:
        return header(self._host.stamps.nanoseconds(stamp), self.frames.fixed_frame)


def _caption(estimate: Estimate, verdict: Verdict | None) -> str:
    if verdict:
        return f"grasp {verdict.grasp}: {verdict.word} ({verdict.probability:.0%})"
    return f"after grasp {estimate.grasp}" if estimate.grasp else "first guess"
