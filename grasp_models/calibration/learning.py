"""Learning a calibration from grasps of a fixture whose pose is known.

The pose must come from the fixture's mounting. One that the filter inferred has already bent itself to the
reading, and would teach the hand its own error. Each contact counts by the model's error at its pose, and
one far from the fit counts less, so that a finger that slipped off an edge does not bend it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from grasp_models.calibration.contacts import Contacts, find_contacts
from grasp_models.calibration.state import Calibration
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.io.tables import finger_columns
from grasp_models.model import GraspModel
from grasp_models.settings import Settings, per_axis
from grasp_models.travel import travel_scale

FIXTURE_MM, FIXTURE_DEG = 0.2, 0.1  # what touching a fixture with a tool tip achieves
_MAX_SCATTER = 0.03  # rad about the fit, times `travel_scale`; a camera's pose error gives several times this
_MAX_SCATTER_SIGMAS = 5.0  # the same limit for a driver with coarse steps
_OUTLIER_SIGMAS = 2.0
_REWEIGHTINGS = 4
_MAD_TO_STD = 1.4826


class CalibrationFit(NamedTuple):
    calibration: Calibration
    before: Array  # [F] the median absolute gap
    after: Array  # [F] the same about the fit


def fixture_std(mm: float = FIXTURE_MM, deg: float = FIXTURE_DEG) -> Array:
    """The fixture's errors [7] for `Calibration.prior`. Its surface is known as well as its position."""
    return np.r_[per_axis(mm, deg), mm / 1000]


def fit_calibration(
    model: GraspModel,
    fixture_in_palm: Array,
    readings: Array,
    settings: Settings | None = None,
    fixture_error: Array | None = None,
) -> CalibrationFit:
    """A calibration by two Gauss-Newton steps, each by iteratively reweighted least squares.

    Args:
        model: of this hand and the fixture.
        fixture_in_palm: [N, 7] in the palm's frame as the robot reports it.
        readings: [N, F] closing angles in rad or m, uncorrected.
        settings: for the noise, and for `mount_mm` and `mount_deg`, which are the mounting's prior.
        fixture_error: from `fixture_std`.

    Raises `ConfigError` if the grasps support no calibration.
    """
    hand = model.info.hand
    settings = (settings or Settings()).for_hand(hand)
    mount_error = per_axis(settings.mount_mm, settings.mount_deg)
    fixture_error = fixture_std() if fixture_error is None else fixture_error
    prior = Calibration.prior(hand, mount_error, fixture_error, model.name)
    first = find_contacts(model, prior, fixture_in_palm, readings, settings)
    fit, _ = _reweighted(prior, first, first.residuals)
    contacts = find_contacts(model, fit, fixture_in_palm, readings, settings)
    fit, residuals = _reweighted(prior, contacts, contacts.residuals + contacts.slopes @ fit.mean)
    fit = replace(fit, grasps=np.bincount(contacts.fingers, minlength=len(prior.grasps)).tolist())
    after = _medians(contacts, np.abs(residuals), prior)
    if fault := fit.fault() or _scatter_fault(fit, after, scatter_limit(fit, settings)):
        unused = f". Of {np.size(readings)} readings, unused are {contacts.unused}" if contacts.unused else ""
        raise ConfigError(fault + unused)
    return CalibrationFit(fit, _medians(first, np.abs(first.gaps), prior), after)


def scatter_limit(calibration: Calibration, settings: Settings) -> float:
    """How far readings may usually stand from the fit, in rad or m."""
    by_travel = _MAX_SCATTER * travel_scale(calibration.hand.closed_angle)
    return max(by_travel, _MAX_SCATTER_SIGMAS * settings.reading_std)


def robust_variances(residuals: Array, variances: Array) -> Array:
    """Unchanged near the fit, then growing as in a Student-t's tail."""
    return np.maximum(variances, (residuals / _OUTLIER_SIGMAS) ** 2)


def _reweighted(prior: Calibration, contacts: Contacts, targets: Array) -> tuple[Calibration, Array]:
    """The fit to `targets`, and its residuals. A finger that scatters more than foretold counts less."""
    residuals = targets - _medians(contacts, targets, prior)[contacts.fingers]
    for _ in range(_REWEIGHTINGS):
        sigmas = _MAD_TO_STD * _medians(contacts, np.abs(residuals) / np.sqrt(contacts.variances), prior)
        variances = contacts.variances * np.maximum(sigmas, 1)[contacts.fingers] ** 2
        fit = prior.updated(contacts.slopes, targets, robust_variances(residuals, variances))
        residuals = targets - contacts.slopes @ fit.mean
    return fit, residuals


def _medians(contacts: Contacts, values: Array, calibration: Calibration) -> Array:
    """Each finger's median [F] of values [M], or 0."""
    groups = (values[contacts.fingers == finger] for finger in range(len(calibration.grasps)))
    return np.array([np.median(group) if len(group) else 0.0 for group in groups])


def _scatter_fault(fit: Calibration, median_residuals: Array, limit: float) -> str | None:
    worst = int(np.argmax(median_residuals))
    if (scatter := _MAD_TO_STD * median_residuals[worst]) <= limit:
        return None
    return (
        f"{finger_columns(worst + 1)[-1]}'s readings scatter by {scatter:.2g} {fit.unit} about any curve,"
        f" over the limit of {limit:.2g}: the poses are not exact (a camera's are not), or the model is of"
        " another object"
    )
