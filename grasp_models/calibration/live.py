"""A calibration that goes on learning, grasp by grasp: a Kalman filter in which the curves drift."""

from collections import deque
from dataclasses import replace
from pathlib import Path

import numpy as np

from grasp_models.calibration.contacts import Contacts, find_contacts
from grasp_models.calibration.file import read_calibration, write_calibration
from grasp_models.calibration.learning import fit_calibration, fixture_std, robust_variances, scatter_limit
from grasp_models.calibration.state import FIXTURE, KNOTS, RIGID, Calibration
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.io.files import PathArg, check_writable
from grasp_models.io.tables import finger_columns
from grasp_models.model import GraspModel
from grasp_models.settings import Settings

_FIRST_GRASPS = 200  # kept while there is no calibration yet
_RECENT = 5  # contacts per finger that tell a moved fixture from drift
_LINE = np.column_stack([np.ones(KNOTS), np.linspace(-0.5, 0.5, KNOTS)])  # a curve's offset and its slope


class LiveCalibration:
    """Keeps the file at `path` up to date, going on from it if it exists.

    Without a file, grasps are collected until they support a first calibration. After that the curves follow
    slow drift only: while readings stand far off, as when the fixture was knocked, nothing is learned. The
    mounting does not drift. `forgetting` is the weight that a grasp keeps in a curve with each new one; the
    other arguments are as for `fit_calibration`.
    """

    def __init__(
        self,
        model: GraspModel,
        path: PathArg,
        forgetting: float = 0.97,
        settings: Settings | None = None,
        fixture_error: Array | None = None,
    ) -> None:
        hand = model.info.hand
        self._model, self._path = model, Path(path).expanduser()
        self._settings = (settings or Settings()).for_hand(hand)
        self._fixture_error = fixture_std() if fixture_error is None else fixture_error
        check_writable(self._path)
        self.calibration: Calibration | None = None
        if self._path.exists():
            self.calibration = self._on_this_fixture(read_calibration(self._path, hand))
        # A random walk of this step gives the Kalman filter a steady gain of 1 - forgetting.
        step = self._settings.reading_std * (1 - forgetting) / np.sqrt(forgetting)
        self._drift = np.pad(np.kron(np.eye(len(hand.joint_names)), step * _LINE), ((0, RIGID), (0, 0)))
        self._nothing = Calibration.prior(hand, np.zeros(6), np.zeros(7))
        self._first: deque[tuple[Array, Array]] = deque(maxlen=_FIRST_GRASPS)
        self._recent: list[deque[float]] = [deque([0.0] * _RECENT, maxlen=_RECENT) for _ in hand.joint_names]

    def learn(self, fixture_in_palm: Array, reading: Array) -> int:
        """Take one pose [7] and its settled reading [F], and save. Returns how many fingers it taught.

        Raises `ConfigError`, leaving the file as it was, while the grasps do not support a calibration.
        """
        known = self.calibration or self._nothing
        contacts = find_contacts(self._model, known, fixture_in_palm[None], reading[None], self._settings)
        if not len(contacts.fingers):
            return 0
        if self.calibration is None:
            self._first.append((fixture_in_palm, reading))
            poses, readings = map(np.array, zip(*self._first, strict=True))
            fit = fit_calibration(self._model, poses, readings, self._settings, self._fixture_error)
            self.calibration = fit.calibration
        else:
            self.calibration = self._followed(self.calibration, contacts)
        write_calibration(self._path, self.calibration)
        return len(contacts.fingers)

    def _on_this_fixture(self, saved: Calibration) -> Calibration:
        """What was learned of another fixture's error does not hold for this one."""
        if saved.fixture == self._model.name:
            return saved
        own = np.zeros((len(saved.mean), len(self._fixture_error)))
        own[FIXTURE] = np.diag(self._fixture_error)
        kept = np.ones(len(own))
        kept[FIXTURE] = 0
        forgotten = replace(saved, mean=saved.mean * kept, root=saved.root * kept[:, None])
        return replace(forgotten.widened(own), fixture=self._model.name)

    def _followed(self, known: Calibration, contacts: Contacts) -> Calibration:
        for finger, residual in zip(contacts.fingers, contacts.residuals, strict=True):
            self._recent[finger].append(abs(residual))
        typical = [float(np.median(recent)) for recent in self._recent]
        if max(typical) > (limit := scatter_limit(known, self._settings)):
            raise ConfigError(
                f"not learning: {finger_columns(len(typical))[np.argmax(typical)]}'s last readings are"
                f" {max(typical):.2g} {known.unit} off, which is no slow drift. Check that the fixture has"
                f" not moved; after work on the hand, remove {self._path} and start again"
            )
        near = np.abs(contacts.residuals) < 2 * limit
        residuals, variances = contacts.residuals[near], contacts.variances[near]
        known = known.widened(self._drift)
        known = known.updated(contacts.slopes[near], residuals, robust_variances(residuals, variances))
        taught = np.bincount(contacts.fingers[near], minlength=len(typical))
        return replace(known, grasps=(taught + known.grasps).tolist())
