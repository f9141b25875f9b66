"""Learning a calibration from grasps of a fixture whose pose is known.

The pose must come from the fixture's mounting. One that the filter inferred has already bent itself to the
reading, and would teach the hand its own error. Each contact counts by the model's error at its pose, and
one far from the curve counts less, so that a finger that slipped off an edge does not bend it.
"""

from collections import deque
from pathlib import Path
from typing import NamedTuple

import numpy as np

from grasp_models.calibration.file import MAX_GAP, Calibration
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.io.files import PathArg, check_writable
from grasp_models.metadata import FINGERS
from grasp_models.model import GraspModel

READING_NOISE = 0.006  # rad, rounding included
MAX_SCATTER = 0.03  # rad about the curves; a camera's pose error gives several times this
_MAX_MISS_PROBABILITY = 0.2
_MAX_MODEL_STD = 0.05  # rad
_STOP_MARGIN = 0.05  # of the closed angle: a reading this near it may be an uncalibrated hand's miss
_OUTLIER_SIGMAS = 2.0
_ROUNDS = 6
_FIRST_GRASPS = 200  # kept while there is no calibration yet
_RECENT = 5  # contacts per finger that tell a moved fixture from drift
_MAD_TO_STD = 1.4826
_FAULTS = (
    "",
    "at poses outside the model's region (check the fixture's pose and the frames)",
    "where the model expects a miss or is unsure",
    "at the closed angle, as after a miss",
    f"over {MAX_GAP} rad off the model's angle (check joint_signs and joint_offsets)",
)


class Contacts(NamedTuple):
    """What N grasps say of each finger, all [N, 3]."""

    predicted: Array
    gaps: Array  # measured minus predicted
    variances: Array
    faults: np.ndarray  # 0 for a usable contact, else the place of its first fault in `_FAULTS`

    @property
    def usable(self) -> np.ndarray:
        return self.faults == 0


class CalibrationFit(NamedTuple):
    calibration: Calibration
    before: Array  # [3] rad, the median absolute gap
    after: Array  # [3] rad, the same about the curve


def find_contacts(model: GraspModel, fixture_in_palm: Array, readings: Array) -> Contacts:
    """Usable are fingers that touched, in the model and in the reading, where the model is sure."""
    prediction = model.predict(fixture_in_palm)
    predicted, spread = prediction.contact_angles.astype(float), prediction.contact_std.astype(float)
    gaps = readings - predicted
    faults = [
        np.broadcast_to(prediction.in_region[:, None] < 0.5, gaps.shape),
        (prediction.miss_probability >= _MAX_MISS_PROBABILITY) | (spread >= _MAX_MODEL_STD),
        np.maximum(readings, predicted) >= model.info.hand.closed_angle * (1 - _STOP_MARGIN),
        ~(np.abs(gaps) < MAX_GAP),
    ]
    return Contacts(predicted, gaps, spread**2 + READING_NOISE**2, np.select(faults, range(1, len(_FAULTS))))


def fit_calibration(model: GraspModel, fixture_in_palm: Array, readings: Array) -> CalibrationFit:
    """A calibration from poses [N, 7] and readings [N, 3]. Raises `ConfigError` if they support none."""
    contacts = find_contacts(model, fixture_in_palm, readings)
    try:
        return fit_contacts(Calibration(model.info.hand), contacts)
    except ConfigError as error:
        counts = np.bincount(contacts.faults.ravel(), minlength=len(_FAULTS))
        unused = ", ".join(f"{n} {why}" for n, why in zip(counts, _FAULTS, strict=True) if n and why)
        raise ConfigError(
            f"{error}. Of {counts.sum()} readings, unused are {unused}" if unused else str(error)
        ) from None


def fit_contacts(calibration: Calibration, contacts: Contacts) -> CalibrationFit:
    """Teach an empty calibration all contacts at once, by iteratively reweighted least squares."""
    before, after = np.zeros(3), np.zeros(3)
    for finger, curve in enumerate(calibration.curves):
        x, gaps, variances = (column[contacts.usable[:, finger], finger] for column in contacts[:3])
        if not len(x):
            continue
        residuals = gaps - np.median(gaps)
        for _ in range(_ROUNDS):
            widening = max(1.0, _MAD_TO_STD * float(np.median(np.abs(residuals) / np.sqrt(variances)))) ** 2
            curve.clear()
            curve.learn(
                x[:, None], gaps, _belief(residuals**2 / (widening * variances)) / variances / widening
            )
            residuals = gaps - curve.predict(x[:, None])
        before[finger], after[finger] = np.median(np.abs(gaps)), np.median(np.abs(residuals))
    if fault := calibration.fault() or _scatter_fault(after):
        raise ConfigError(fault)
    return CalibrationFit(calibration, before, after)


class LiveCalibration:
    """Learns grasp by grasp and keeps the file at `path` up to date, going on from it if it exists.

    Without a file, grasps are collected until they support a first calibration. After that the curves follow
    slow drift only: while readings stand far off, as when the fixture was knocked, nothing is learned.
    """

    def __init__(self, model: GraspModel, path: PathArg, forgetting: float = 0.97) -> None:
        self._model, self._path, self._forgetting = model, Path(path).expanduser(), forgetting
        check_writable(self._path)
        self.calibration: Calibration | None = None
        if self._path.exists():
            self.calibration = Calibration.load(self._path, forgetting)
            self.calibration.check_hand(model.info.hand)
        self._first: deque[Contacts] = deque(maxlen=_FIRST_GRASPS)
        self._recent: list[deque[float]] = [deque([0.0] * _RECENT, maxlen=_RECENT) for _ in FINGERS]

    def learn(self, fixture_in_palm: Array, reading: Array) -> int:
        """Take one settled reading [3] and save. Returns how many fingers it taught.

        Raises `ConfigError`, leaving the file as it was, while the grasps do not support a calibration.
        """
        contacts = find_contacts(self._model, fixture_in_palm, reading[None])
        if not contacts.usable.any():
            return 0
        if self.calibration is None:
            self._first.append(contacts)
            collected = Contacts(*(np.concatenate(column) for column in zip(*self._first, strict=True)))
            empty = Calibration(self._model.info.hand, self._forgetting)
            self.calibration = fit_contacts(empty, collected).calibration
        else:
            self._follow(self.calibration, contacts)
        self.calibration.save(self._path)
        return int(contacts.usable.sum())

    def _follow(self, calibration: Calibration, contacts: Contacts) -> None:
        x, gaps, variances, usable = (column[0] for column in (*contacts[:3], contacts.usable))
        residuals = x + gaps - calibration.to_measured(x)
        for finger in np.flatnonzero(usable):
            self._recent[finger].append(abs(residuals[finger]))
        typical = [float(np.median(recent)) for recent in self._recent]
        if max(typical) > MAX_SCATTER:
            raise ConfigError(
                f"not learning: {FINGERS[np.argmax(typical)]}'s last readings are {max(typical):.3f} rad off,"
                " which is no slow drift. Check that the fixture has not moved; after work on the hand,"
                f" remove {self._path} and start again"
            )
        trust = _belief(residuals**2 / variances) / variances
        for finger in np.flatnonzero(usable & (np.abs(residuals) < 2 * MAX_SCATTER)):
            calibration.follow(int(finger), x[finger], gaps[finger], trust[finger])


def _belief(squared_sigmas: Array) -> Array:
    """The share of its weight that a contact keeps: all near the curve, then as a Student-t's tail."""
    return _OUTLIER_SIGMAS**2 / np.maximum(squared_sigmas, _OUTLIER_SIGMAS**2)


def _scatter_fault(median_residuals: Array) -> str | None:
    worst = int(np.argmax(median_residuals))
    if (scatter := _MAD_TO_STD * median_residuals[worst]) <= MAX_SCATTER:
        return None
    return (
        f"{FINGERS[worst]}'s readings scatter by {scatter:.3f} rad about any curve, over the limit of"
        f" {MAX_SCATTER}: the poses are not exact (a camera's are not), or the model is of another object"
    )
