"""The whole belief: rival accounts of an episode, each a `Track`, weighted by their evidence.

There is an account for each object that might be there, and each size of push that it might get. When a
reading surprises them all, wider ones join them, in which the object has been moved. The old ones stay and
take the reading for a fault. The next grasps decide, so one faulty reading costs little and a moved object
is found again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from grasp_models.filter.likelihood import Grasp
from grasp_models.filter.prior import Guess, on_support, placed_alike
from grasp_models.filter.pushes import nudge_covariances
from grasp_models.filter.sampler import resample
from grasp_models.filter.track import Track
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.settings import Settings, per_axis

_MOVED = 0.003  # chance before each grasp that the object was moved or swapped
_SEARCH = np.diag(per_axis(20, 10) ** 2)  # and how far
_WORTH_TRYING = 2e-3  # odds from which such an account is followed
_FIRST_ODDS = 0.5  # and the most that it starts with
_NEGLIGIBLE = 1e-4
_CONFIRMING_GRASPS = 3  # any object fits one or two grasps at some pose
_ACCOUNTS_PER_OBJECT = 4


@dataclass(frozen=True, eq=False)
class Account:
    track: Track
    object: int  # index of its model
    log_weight: float
    probation: int = 0  # grasps that must still fit before it is trusted


@dataclass(frozen=True, eq=False)
class Belief:
    """Immutable. `accounts` are sorted, heaviest first, and their weights sum to 1."""

    models: Sequence[GraspModel]
    accounts: tuple[Account, ...]
    lost: float = 0.0  # the chance that the last readings fit no trusted account

    @classmethod
    def start(
        cls, models: Sequence[GraspModel], guess: Guess, settings: Settings, rng: np.random.Generator
    ) -> "Belief":
        return cls(models, tuple(_new_accounts(models, 0, guess, 0.0, settings, rng)))

    @property
    def weights(self) -> Array:
        return np.exp([account.log_weight for account in self.accounts])

    @property
    def objects(self) -> Array:
        """The probability of each model."""
        return np.bincount(
            [account.object for account in self.accounts], self.weights, len(self.models)
        ).astype(float)

    def pushes(self, count: int, rng: np.random.Generator) -> Array:
        """Draws [count, 6] of how the object will have moved when the open hand next arrives.

        A shove does not count: it comes as the fingers close, and brings the object to the hand's middle.
        """
        nudges = [account.track.nudge * (not account.track.shoved) for account in self.accounts]
        factors = np.linalg.cholesky(np.array(nudges) + 1e-16 * np.eye(6))
        chosen = rng.permutation(resample(self.weights, count, rng))
        return np.einsum("nij,nj->ni", factors[chosen], rng.standard_normal((count, 6)))

    def update(self, grasp: Grasp, settings: Settings, rng: np.random.Generator) -> "Belief":
        updated = [_updated(account, grasp, settings, rng) for account in self.accounts]
        accounts, moved = [account for account, _ in updated], []
        if np.log(_MOVED) + updated[0][1] - _total(accounts) > np.log(_WORTH_TRYING):
            moved = [_updated(account, grasp, settings, rng)[0] for account in self._moved(settings, rng)]
        everything = _scaled(accounts + moved, -_total(accounts + moved))
        lost = sum(np.exp(a.log_weight) * (1.0 if a.probation else a.track.faulty) for a in everything)
        if moved:  # one reading alone never overturns the belief
            accounts += _scaled(moved, min(0.0, _total(accounts) - _total(moved) + np.log(_FIRST_ODDS)))
        return Belief(self.models, _pruned(accounts, len(self.models) * _ACCOUNTS_PER_OBJECT), float(lost))

    def _moved(self, settings: Settings, rng: np.random.Generator) -> list[Account]:
        best = self.accounts[0]
        guess = Guess(best.track.pose, best.track.beliefs[-1].covariance + _SEARCH)
        accounts = _new_accounts(self.models, best.object, guess, np.log(_MOVED), settings, rng)
        return [replace(account, probation=_CONFIRMING_GRASPS) for account in accounts]


def _new_accounts(
    models: Sequence[GraspModel],
    guessed: int,
    guess: Guess,
    log_weight: float,
    settings: Settings,
    rng: np.random.Generator,
) -> list[Account]:
    """One for each model and size of push, sharing the weight. `guess` is a pose of `models[guessed]`."""
    accounts, nudges = [], nudge_covariances(settings)
    for index, model in enumerate(models):
        own = on_support(placed_alike(guess, models[guessed], model), model, settings)
        tracks = [Track.start(model, *own[:2], nudge, settings.max_particles, rng) for nudge in nudges]
        accounts += [
            Account(track, index, log_weight - np.log(len(models) * len(nudges))) for track in tracks
        ]
    return accounts


def _updated(
    account: Account, grasp: Grasp, settings: Settings, rng: np.random.Generator
) -> tuple[Account, float]:
    track, log_evidence, log_unexplained = account.track.update(grasp, settings, rng)
    probation = max(0, account.probation - (track.faulty < 0.5))
    return Account(track, account.object, account.log_weight + log_evidence, probation), log_unexplained


def _pruned(accounts: list[Account], most: int) -> tuple[Account, ...]:
    accounts = sorted(accounts, key=lambda account: -account.log_weight)[:most]
    accounts = [a for a in accounts if a.log_weight > accounts[0].log_weight + np.log(_NEGLIGIBLE)]
    return tuple(_scaled(accounts, -_total(accounts)))


def _total(accounts: list[Account]) -> float:
    return float(np.logaddexp.reduce([account.log_weight for account in accounts]))


def _scaled(accounts: list[Account], log_factor: float) -> list[Account]:
    return [replace(account, log_weight=account.log_weight + log_factor) for account in accounts]
