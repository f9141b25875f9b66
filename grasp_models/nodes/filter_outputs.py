"""What the filter has said and still stands by, and its topics."""

import numpy as np

from grasp_models.geometry import Array
from grasp_models.io.messages import header, pose_fields
from grasp_models.nodes.contents import (
    ERROR,
    OK,
    PLAN,
    POSE,
    STALE,
    WARN,
    Fields,
    cloud,
    stamped_pose,
    status,
)
from grasp_models.nodes.logic import Host
from grasp_models.nodes.placement import PlacePalm, Placer
from grasp_models.results import Estimate, Plan, Result, Verdict, Withdrawal
from grasp_models.tracking.tracker import Tracker

_LEVELS = {"lift": OK, "regrasp": WARN, "touch": WARN, "empty": WARN, "lost": ERROR, "unknown": ERROR}


class FilterOutputs:
    """Takes a tracker's results in order, and publishes them. Only they say whether the part is held."""

    tracker: Tracker  # while the filter is loaded

    def __init__(self, host: Host, placer: Placer) -> None:
        self.estimate: Estimate | None = None  # each of these for as long as it stands
        self.verdict: Verdict | None = None
        self.last_verdict: Verdict | None = None  # on this part, withdrawn or not
        self.withdrawn = ""  # the reason of the last withdrawal, until the next part
        self._host, self._placer = host, placer
        self._measurement: Estimate | None = None  # the last estimate since a withdrawal, other than a guess
        self._plan: Plan | None = None
        self.unsafe = ""  # why no plan may be followed
        self._place_palm: Array | None = None  # on its topic

    @property
    def measured(self) -> Estimate | None:
        """The estimate that the standing verdict is about, if its grasp was a measurement."""
        estimate, verdict = self._measurement, self.verdict
        if not (estimate and verdict) or estimate.grasp != verdict.grasp:
            return None
        return estimate if estimate.cause == "carry" or estimate.stamp <= verdict.stamp else None

    @property
    def held(self) -> Estimate | None:
        """The estimate, while the part is known to be in the hand."""
        estimate, verdict = self.measured, self.verdict
        gripped = estimate and estimate.palm is not None and verdict and verdict.word not in ("empty", "lost")
        return estimate if gripped else None

    @property
    def plan(self) -> Plan | None:
        if self._plan and self.unsafe:
            return Plan(self._plan.stamp, np.empty((0, 7)), np.empty(0), self.unsafe)
        return self._plan

    def placement(self, place: Array | None = None) -> PlacePalm:
        """For the part's pose `place` [7] in the fixed frame, or by default for the filter's own place."""
        return self._placer.placement(self.held, self.verdict, place)

    def take(self, result: Result) -> None:
        if isinstance(result, Estimate):
            self._take_estimate(result)
        elif isinstance(result, Verdict):
            self._take_verdict(result)
        elif isinstance(result, Plan):
            self._plan = result
            self._send_plan()
        elif isinstance(result, Withdrawal):
            self._take_withdrawal(result)

    def withhold_plans(self, reason: str) -> None:
        """Give this reason in place of every plan, until it is ''."""
        if reason != self.unsafe:
            self.unsafe = reason
            self._send_plan()

    def send_place_palm(self, stamp: float, *, only_changed: bool = False) -> bool:
        """Returns whether it has changed."""
        old, palm = self._place_palm, self.placement().palm
        changed = old is not palm if old is None or palm is None else not np.allclose(old, palm, 0, 1e-7)
        if palm is None:
            self._host.unlatch("~/place_palm")
        elif changed or not only_changed:
            self._host.publish("~/place_palm", stamped_pose(self.header(stamp), palm))
        self._place_palm = palm if changed else old
        return changed

    def opening_positions(self, opening: float) -> dict[str, float]:
        """The driver's joint positions, by name, with every finger at a closing angle."""
        joints = self.tracker.joints
        return dict(zip(joints.names, joints.to_positions(np.array(opening)).tolist(), strict=True))

    def header(self, stamp: float) -> Fields:
        return header(self._host.stamps.nanoseconds(stamp), self.tracker.frames.fixed_frame)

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
        models = self.tracker.models
        shares = zip(models, estimate.objects, strict=False) if len(models) > 1 else ()
        return {
            "object": estimate.model.name,
            "spread_mm": 1000 * np.sqrt(variances[:3].sum()),
            "spread_deg": np.degrees(np.sqrt(variances[3:].sum())),
            "mode_mass": estimate.mass,
            "mass_outside_region": estimate.outside,
            **{f"probability_of_{model.name}": share for model, share in shares},
        }

    def _take_estimate(self, estimate: Estimate) -> None:
        self.estimate, head = estimate, self.header(estimate.stamp)
        if estimate.cause != "guess":
            self._host.publish("~/pose", stamped_pose(head, estimate.pose, estimate.covariance))
        else:
            self.withdrawn = ""
        self._host.publish("~/particles", cloud(head, POSE, estimate.particles))
        self._measurement = None if estimate.cause == "guess" else estimate
        if estimate.cause == "carry" or estimate.palm is None:  # any other waits for its verdict
            self._send_held(estimate.stamp)

    def _take_verdict(self, verdict: Verdict) -> None:
        if self._plan and self.estimate and self._plan.stamp < self.estimate.stamp == verdict.stamp:
            self._plan = None  # a new one follows, if there is any
        self.verdict = self.last_verdict = verdict
        self._send_held(verdict.stamp)
        self._host.publish("~/stability", {"data": verdict.stability})
        self._host.publish("~/stable_probability", {"data": verdict.stable_probability})
        self._send_verdict(verdict)

    def _take_withdrawal(self, withdrawal: Withdrawal) -> None:
        self.verdict, self._measurement, self.withdrawn = None, None, withdrawal.reason
        self._send_held(withdrawal.stamp)
        if withdrawal.forgotten:
            self.estimate = self._plan = self.last_verdict = None
            self._host.unlatch("~/pose")
        unknown = Verdict(withdrawal.stamp, withdrawal.grasp, "unknown", withdrawal.reason)
        self._send_verdict(unknown, withdrawn=True)
        if withdrawal.forgotten:
            head = self.header(withdrawal.stamp)
            self._host.publish("~/particles", cloud(head, POSE, np.empty((0, 7))))
            self._host.publish("~/next_grasps", {"header": head})
            self._host.publish("~/plan", cloud(head, PLAN, np.empty((0, len(PLAN)))))

    def _send_plan(self) -> None:
        if (plan := self.plan) is None:
            return
        head, rows = self.header(plan.stamp), plan_rows(plan)
        if len(rows):
            if not rows[0, -1]:  # a touch has a travel, and leaves the fingers as they are
                joints = self.opening_positions(rows[0, PLAN.index("opening")])
                fields = {"header": head, "name": list(joints), "position": list(joints.values())}
                self._host.publish("~/next_opening", fields)
            self._host.publish("~/next_grasp", stamped_pose(head, plan.palms[0]))
        self._host.publish("~/plan", cloud(head, PLAN, rows))
        self._host.publish("~/next_grasps", {"header": head, "poses": list(map(pose_fields, plan.palms))})

    def _send_verdict(self, verdict: Verdict, *, withdrawn: bool = False) -> None:
        statuses = [self.verdict_status(verdict, withdrawn=withdrawn)]
        self._host.publish("~/verdict", {"header": self.header(verdict.stamp), "status": statuses})

    def _send_held(self, stamp: float) -> None:
        if self.held and (in_hand := self.held.in_hand):
            head = header(self._host.stamps.nanoseconds(stamp), self.tracker.frames.palm_frame)
            self._host.publish("~/pose_in_hand", stamped_pose(head, *in_hand))
        else:
            self._host.unlatch("~/pose_in_hand")
        self.send_place_palm(stamp)


def plan_rows(plan: Plan) -> Array:
    """[M, C] with the columns `PLAN`. A plan without openings or touches has zeros for them."""
    count = len(plan.palms)
    given = ((plan.openings, 1), (plan.directions, 3), (plan.travels, 1))
    extras = [values if len(values) else np.zeros((count, width)) for values, width in given]
    return np.column_stack([plan.palms.reshape(-1, 7), plan.scores, *extras])
