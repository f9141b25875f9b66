"""One robot's difference from its model, as a Gaussian that each contact with a fixture narrows.

A finger that touches the fixture reads

    y = g(pose; mounting, fixture's error) + gap(g) + noise,

where g is the model's angle. The gap is a broken line through evenly spaced knots, with a prior against
bending that carries it straight on where the fixture gave no readings: so one fixture serves every object.
Learning is the regression method of `smoothing`, with the mounting and the fixture's own error as further
unknowns. They are learned together because a shifted hand and offset fingers can read alike. What the grasps
cannot tell apart stays as uncertain as it was.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from grasp_models import geometry
from grasp_models.calibration.errors import CalibratedErrors
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.io.tables import describe_readings, finger_columns
from grasp_models.metadata import HandInfo, Readings
from grasp_models.smoothing import Basis
from grasp_models.travel import travel_scale

KNOTS = 7
MIN_GRASPS = 10  # contacts per finger
# The state is each finger's gaps, then the mounting [6], then the error of the fixture's pose in its own
# frame [6] and of its surface, outwards [1].
MOUNT, FIXTURE, RIGID = slice(-13, -7), slice(-7, None), 13

# These are in rad, and are multiplied by `travel_scale`.
MAX_GAP = 0.5  # more than this is a wrong sign, offset or pose, not a calibration
# Prior standard deviations: of the gap, of its change from knot to knot, and of that change's change.
_PRIOR_SIZE, _PRIOR_SLOPE, _PRIOR_BEND = 0.3, 0.02, 0.002
_AT_STOP = 0.02  # the noise and rounding of a reading at the closed angle
_NEAR_STOP = 0.04  # the same plus the curve's own error there
_SAME_TRAVEL = 0.05  # closed angles further apart belong to different hands


def curve_basis(hand: HandInfo) -> Basis:
    return Basis("triangle", KNOTS, np.zeros(1), np.array([hand.closed_angle]))


def curve_prior(hand: HandInfo) -> Array:
    """The inverse covariance [KNOTS, KNOTS] of one finger's gaps before any grasp."""
    slopes = np.diff(np.eye(KNOTS), axis=0)
    line = np.eye(KNOTS) / (KNOTS * _PRIOR_SIZE**2) + slopes.T @ slopes / ((KNOTS - 1) * _PRIOR_SLOPE**2)
    return (line + curve_basis(hand).roughness() / _PRIOR_BEND**2) / travel_scale(hand.closed_angle) ** 2


def independent_root(curve_precisions: list[Array], rigid_std: Array) -> Array:
    """`Calibration.root` for curves with these inverse covariances, and the other unknowns' errors [13]."""
    root = np.diag(np.r_[np.zeros(KNOTS * len(curve_precisions)), rigid_std])
    for finger, precision in enumerate(curve_precisions):
        block = slice(finger * KNOTS, (finger + 1) * KNOTS)
        root[block, block] = np.linalg.inv(np.linalg.cholesky(precision)).T
    return root


@dataclass(frozen=True, eq=False)
class Calibration:
    hand: HandInfo
    mean: Array  # [S] the state
    root: Array  # [S, any] with covariance root rootᵀ; the rows of what is not learned are 0
    grasps: list[int]  # how many contacts each finger has learned from
    fixture: str = ""  # the name of the object whose error is in the state

    @classmethod
    def prior(cls, hand: HandInfo, mount_std: Array, fixture_std: Array, fixture: str = "") -> "Calibration":
        """Before any grasp, with the standard deviations of the mounting [6] and of the fixture [7]."""
        count = len(hand.joint_names)
        root = independent_root([curve_prior(hand)] * count, np.r_[mount_std, fixture_std])
        return cls(hand, np.zeros(len(root)), root, [0] * count, fixture)

    @cached_property
    def knots(self) -> Array:
        return np.linspace(0, self.hand.closed_angle, KNOTS)

    @cached_property
    def gaps(self) -> Array:
        """Measured minus predicted angle at the knots, [F, KNOTS]."""
        return self.mean[:-RIGID].reshape(-1, KNOTS)

    @cached_property
    def hand_in_palm(self) -> Array:
        """The hand's true pose [7] in the palm's frame as the robot reports it."""
        return geometry.perturb(geometry.IDENTITY, self.mean[MOUNT])

    @property
    def unit(self) -> str:
        return "m" if self.hand.sliding else "rad"

    def updated(self, slopes: Array, surprises: Array, variances: Array) -> "Calibration":
        """Given measurements [M] of `slopes` [M, S] times the state's difference from `mean`, with noise."""
        whitened = slopes @ self.root / np.sqrt(variances)[:, None]
        precision = np.eye(whitened.shape[1]) + whitened.T @ whitened
        root = np.linalg.solve(np.linalg.cholesky(precision), self.root.T).T
        return replace(
            self, mean=self.mean + root @ (root.T @ (slopes.T @ (surprises / variances))), root=root
        )

    def widened(self, more: Array) -> "Calibration":
        """With the covariance `more moreᵀ` added, for `more` [S, any]. The new root is lower triangular."""
        return replace(self, root=np.linalg.qr(np.hstack([self.root, more]).T)[1].T)

    def to_measured(self, angles: Array) -> Array:
        """What this hand reads at a model's angles [..., F]."""
        measured = np.array(angles, float)
        for finger, gaps in enumerate(self.gaps):
            measured[..., finger] += np.interp(measured[..., finger], self.knots, gaps)
        return measured

    def to_model(self, readings: Array) -> Array:
        """The model's angles for this hand's readings [..., F]. A miss gives exactly the closed angle.

        A finger that misses stops at the closed angle as the curve shifts it if the gap is the sensor's, and
        unshifted if it lies in the finger's shape. Both count as a miss.
        """
        readings = np.asarray(readings, float)
        angles = readings.copy()
        for finger, gaps in enumerate(self.gaps):
            angles[..., finger] -= np.interp(readings[..., finger], self.knots + gaps, gaps)
        closed, scale = self.hand.closed_angle, travel_scale(self.hand.closed_angle)
        at_stop = np.abs(readings - closed) <= _AT_STOP * scale
        return np.where(at_stop | (np.abs(angles - closed) <= _NEAR_STOP * scale), closed, angles)

    def errors(self, readings: Readings | None = None) -> CalibratedErrors:
        """What stays unknown where a model's `readings` lie, or else over the middle half of the travel.

        A reading's zero is its curve's mean error there. The rest of the curve's error is added to it.
        """
        count = len(self.gaps)
        density = np.array(readings.contact_density if readings else [[0, 1, 1, 0]] * count, float)
        middles = (np.arange(density.shape[1]) + 0.5) / density.shape[1] * self.hand.closed_angle
        roots = curve_basis(self.hand).values(middles[:, None]) @ self.root[:-RIGID].reshape(count, KNOTS, -1)
        shares = density / density.sum(axis=1, keepdims=True)
        variances = np.einsum("fb,fbs,fbs->f", shares, roots, roots)
        if not self.root[MOUNT].any():
            return CalibratedErrors(np.sqrt(variances))
        root = np.vstack([np.einsum("fb,fbs->fs", shares, roots), self.root[MOUNT]])
        covariance = root @ root.T
        covariance[range(count), range(count)] = variances
        return CalibratedErrors(np.sqrt(variances), self.mean[MOUNT], covariance[count:, count:], covariance)

    def check_hand(self, hand: HandInfo, label: object) -> None:
        """Refuse a model of another hand. One from a bare table is known by its count and travel alone."""
        own, named = self.hand, bool(self.hand.name and hand.name)
        if (
            len(own.joint_names) != len(hand.joint_names)
            or abs(own.closed_angle - hand.closed_angle) > _SAME_TRAVEL * travel_scale(hand.closed_angle)
            or (named and (own.name, list(own.joint_names)) != (hand.name, list(hand.joint_names)))
        ):
            raise ConfigError(
                f"{label}: made for another hand, {_describe(own)}, but the model is of {_describe(hand)};"
                " calibrate this hand"
            )

    def fault(self) -> str | None:
        """Why the curves are not fit for use, if they are not."""
        for name, gaps, seen in zip(finger_columns(len(self.gaps)), self.gaps, self.grasps, strict=True):
            if seen < MIN_GRASPS:
                return f"too few grasps: {name} has {seen} usable contacts, and {MIN_GRASPS} are needed"
            largest = np.abs(gaps).max()
            if largest > MAX_GAP * travel_scale(self.knots[-1]) or (np.diff(self.knots + gaps) <= 0).any():
                return (
                    f"{name}'s gap reaches {largest:.2g} {self.unit}, too large or steep for a calibration;"
                    " check that it is in radians or metres, and the joint signs and offsets"
                )
        return None


def _describe(hand: HandInfo) -> str:
    closed = f"{hand.closed_angle:.3g} {'m' if hand.sliding else 'rad'}"
    return f"{hand.name or 'unnamed'} with {describe_readings(hand.joint_names)}, closed at {closed}"
