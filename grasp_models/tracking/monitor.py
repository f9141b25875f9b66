"""A check over successive parts: readings that keep missing their predictions the same way have a cause.

Each part gives a Gaussian likelihood of the constant errors, and those multiply. Each cause is then tested:
is there more of it than the errors' prior allows?
"""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from grasp_models.filter.errors import BIAS, SIZE
from grasp_models.metadata import HandInfo
from grasp_models.results import Estimate, Misfit, Result, Verdict
from grasp_models.settings import Settings
from grasp_models.tracking.scatter import FEWEST

_REMEMBERED = 20  # parts: a mended robot is cleared within as many
_FALSE_ALARMS = 0.04  # share of robots within their settings that are accused, over all causes
_LEAST_SIZE = 0.01  # below this a mesh and a model are themselves that far off

Findings = Callable[[], dict[str, str]]  # by subject; a text is empty if all is well with it


class PartRecord(NamedTuple):
    """What one part has shown. Its misfit takes milliseconds, so it is worked out only when it is wanted."""

    misfit: Misfit | Callable[[], Misfit] | None = None
    lost: bool = False  # at its last grasp

    def after(self, result: Result) -> "PartRecord":
        if isinstance(result, Estimate):
            return self._replace(misfit=result.misfit or self.misfit)
        return (
            self._replace(lost=result.lost and result.word != "empty")
            if isinstance(result, Verdict)
            else self
        )

    def settled(self) -> "PartRecord":
        """The same with its misfit worked out, which frees its particles."""
        return self._replace(misfit=self.misfit()) if callable(self.misfit) else self


class Monitor:
    """Takes a tracker's results in order."""

    def __init__(self, hand: HandInfo, settings: Settings) -> None:
        self._names = settings.joint_names or hand.joint_names
        self._unit, self._least_offset = "m" if hand.sliding else "rad", 2 * settings.reading_std
        self._parts: tuple[PartRecord, ...] = ()
        self._new_part, self._table = True, ""

    def observe(self, result: Result) -> Findings:
        """The findings so far. They rest on values that never change, so any thread may work them out."""
        if isinstance(result, Estimate) and result.cause != "carry":
            self._new_part, self._table = self._new_part or result.cause == "guess", result.note
            if self._new_part and result.cause == "grasp":
                earlier = (part.settled() for part in self._parts[1 - _REMEMBERED :])
                self._parts, self._new_part = (*earlier, PartRecord().after(result)), False
        if not self._new_part:
            self._parts = (*self._parts[:-1], self._parts[-1].after(result))
        return partial(self._findings, self._parts, self._table)

    def diagnose(self, parts: Sequence[PartRecord]) -> str:
        """The likely cause and its remedy, or '' if these parts fit the settings."""
        if len(parts := parts[-_REMEMBERED:]) < FEWEST:
            return ""
        misfits = [each for part in parts if isinstance(each := part.settled().misfit, Misfit)]
        # Those from before a calibration say nothing of the robot as it is now.
        misfits = [each for each in misfits if np.array_equal(each.prior, misfits[-1].prior)]
        causes = self._causes(misfits) if len(misfits) >= FEWEST else []
        lost = sum(part.lost for part in parts)
        if lost >= max(FEWEST, len(parts) / 2):
            causes.append(
                f"the parts are of another kind than the model's, since {lost} of them ended lost: check the "
                "model, and the frame of the camera's pose"
            )
        return f"over the last {len(parts)} parts, {'; or '.join(causes)}" if causes else ""

    def _findings(self, parts: Sequence[PartRecord], table: str) -> dict[str, str]:
        return {"parts": self.diagnose(parts), "table": table}

    def _causes(self, misfits: list[Misfit]) -> list[str]:
        information = np.sum([each.information for each in misfits], axis=0)
        pull = np.sum([each.pull for each in misfits], axis=0)
        # With the errors that the prior allows integrated out, each cause is one more parameter to fit.
        beyond = np.linalg.inv(np.eye(len(pull)) + information @ misfits[-1].prior)
        precision = np.maximum(np.diag(beyond @ information)[SIZE:], 1e-9)
        sizes = (beyond @ pull)[SIZE:] / precision
        least = np.r_[_LEAST_SIZE, np.full(len(pull[BIAS]), self._least_offset)]
        scores = sizes**2 * precision * (np.abs(sizes) > least)
        if scores.max() < NormalDist().inv_cdf(_FALSE_ALARMS / 2 / len(scores)) ** 2:
            return []
        rival = (
            NormalDist().inv_cdf(_FALSE_ALARMS / 2) ** 2
        )  # a cause that fits this nearly as well is named too
        named = [index for index in np.argsort(-scores) if scores[index] > scores.max() - rival]
        return [self._describe(index, sizes[index]) for index in named]

    def _describe(self, index: int, size: float) -> str:
        if not index:
            return (
                f"the part's size is about {abs(size):.1%} {'larger' if size > 0 else 'smaller'} than the "
                "model's: check the part, and the scale of its mesh"
            )
        return (
            f"finger_{index} ({self._names[index - 1]}) has an offset of about {size:+.2g} {self._unit} "
            "of closing: correct joint_offsets, or run grasp-models calibrate"
        )
