"""What a cell remembers from one part to the next: its taught place, and what parts show of its errors."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from grasp_models import geometry
from grasp_models.calibration.errors import CalibratedErrors
from grasp_models.errors import ConfigError
from grasp_models.filter.errors import BIAS, ConstantErrors
from grasp_models.filter.motion.holding import give_of
from grasp_models.filter.prior import JITTER
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.placing.goal import Goal
from grasp_models.placing.nest import Lesson, Nest
from grasp_models.placing.place_file import PlaceFile
from grasp_models.placing.tolerance import Tolerance
from grasp_models.results import Estimate, Taught
from grasp_models.settings import Settings, per_axis
from grasp_models.twins import Twins

_REMEMBERED = 20  # lessons, and parts' heights
# Of the readings' first variance, that comes back with each part. Zeros drift, and a model's own errors must
# not pile up as evidence.
_DRIFT = 0.01
_FEWEST_HEIGHTS = 5
_SURE = 3.0  # standard errors


class Cell:
    """Raises `ConfigError` for a place file that cannot be used. Once made, it belongs to one thread."""

    def __init__(self, models: Sequence[GraspModel], settings: Settings) -> None:
        self._models = models
        if settings.touch and (bare := [each.name for each in models if not each.info.object.hull]):
            raise ConfigError(f"touch needs the part's true hull, which {bare[0]} lacks: build it again")
        self._file = PlaceFile(models, settings) if settings.place_file else None
        self._lessons: list[list[Lesson]] = self._file.read() if self._file else [[] for _ in models]
        self._agreeing: dict[int, list[Lesson]] = {}  # by model, once worked out
        self._biases: tuple[Array, Array] | None = None  # their mean and covariance, as earlier parts showed
        self._rises: deque[float] = deque(maxlen=_REMEMBERED)

    def begin(self, settings: Settings, calibrated: CalibratedErrors | None, index: int) -> ConstantErrors:
        """The prior with which a part of that model starts."""
        faces = self._models[index].info.faces
        # What the simulator always gets wrong about a grasp acts as the mounting's error and the give do.
        bias_mm = max((face.errors.get("bias_mm", 0) for face in faces), default=0) * bool(
            settings.nudge is None
        )
        settings = replace(settings, mount_mm=float(np.hypot(settings.mount_mm, bias_mm)))
        give = give_of(self._models[0], replace(settings, give_mm=min(max(settings.give_mm, bias_mm), 10)))
        errors = ConstantErrors.of(settings, len(give), calibrated, give)
        if lessons := self._kept(index, errors, settings):
            errors = Nest.of(lessons, errors, self._twins(index, settings)).errors
        if self._biases is None or calibrated:
            return errors
        mean, covariance = errors.mean[:, 0].copy(), errors.covariance
        drift = _DRIFT * covariance[BIAS, BIAS]
        covariance[BIAS], covariance[:, BIAS] = 0, 0
        mean[BIAS], covariance[BIAS, BIAS] = self._biases[0], self._biases[1] + drift
        return ConstantErrors.gaussian(mean, covariance)

    def goal(self, index: int, errors: ConstantErrors, settings: Settings, up: Array) -> Goal:
        """For a part of that model, in whose own frame the table's normal is `up` [3]."""
        tolerance, twins = self._tolerance(index, settings), self._twins(index, settings)
        if not self._file:
            return Goal(tolerance, twins, self.table_offset(settings) * np.r_[up, 0, 0, 0][:, None])
        if not (lessons := self._kept(index, errors, settings)):
            return Goal(tolerance, twins, np.zeros((6, 0)), cancels=True).once_taught(settings.teach_parts)
        nest = Nest.of(lessons, errors, twins)
        return Goal(tolerance, twins, np.linalg.cholesky(nest.covariance), nest, cancels=True)

    def taught(self, index: int) -> int:
        """The lessons that the place of that model rests on."""
        return len(self._agreeing.get(index, self._lessons[index]))

    def teach(
        self,
        stamp: float,
        index: int,
        palm: Array,
        about: Array,
        poses: Array,
        errors: Array,
        prior: ConstantErrors,
        settings: Settings,
    ) -> Taught:
        """A part of that model is in its place: `poses` [N, 7] near `about`, with `errors` [E, N]."""
        assert self._file
        twins, earlier = self._twins(index, settings), self._kept(index, prior, settings)
        about = twins.nearest(about, self._lessons[index][0].pose) if earlier else about
        jog_std = np.maximum(per_axis(settings.palm_mm, settings.palm_deg), per_axis(0.01, 0.01))
        lesson = Lesson.of(palm, twins.nearest(poses, about), errors, about, jog_std)
        lessons = [
            [*own, lesson][-_REMEMBERED:] if at == index else own for at, own in enumerate(self._lessons)
        ]
        try:
            self._file.write(lessons)
        except (OSError, ConfigError) as error:
            return Taught(stamp, False, len(earlier), f"the place cannot be saved: {error}")
        self._lessons, self._agreeing = lessons, {}
        kept = self._kept(index, prior, settings)
        count = f"{len(kept)} part{'s' * (len(kept) > 1)}"
        if kept[-1] is lesson:
            others = len(lessons[index]) - len(kept)
            outvoted = f"; it leaves out {others} that disagreed" if others else ""
            return Taught(stamp, True, len(kept), f"the place now rests on {count}{outvoted}")
        metres, radians = geometry.distance(twins.nearest(lesson.pose, kept[-1].pose), kept[-1].pose)
        message = (
            f"this part disagrees with the taught place by {1000 * metres:.2g} mm and "
            f"{np.degrees(radians):.2g} deg, and is left out. If the place has moved, remove "
            f"{settings.place_file} and start again"
        )
        return Taught(stamp, False, len(kept), message)

    def part_shows(self, biases: Array | None) -> None:
        """The present part's particles [F, N] of the readings' errors; None if its readings do not fit.

        The earlier parts' may be why, and are then forgotten.
        """
        self._biases = None if biases is None else (biases.mean(axis=1), np.atleast_2d(np.cov(biases)))

    def trusting(self, settings: Settings) -> Settings:
        """The settings, with less doubt of the table for each part that a teaching cell has seen on it."""
        if not self._file or self.table_offset(settings):
            return settings
        return replace(
            settings, off_table_probability=settings.off_table_probability / (1 + len(self._rises))
        )

    def saw(self, rise: float) -> None:
        """The camera showed a part this many metres above where it would rest on `support_plane`."""
        self._rises.append(rise)

    def table_offset(self, settings: Settings) -> float:
        """By how much the camera keeps showing parts above the table, m; 0 within chance and `support_mm`."""
        count = len(self._rises)
        if count < _FEWEST_HEIGHTS or not settings.off_table_probability:
            return 0.0
        mean, scatter = float(np.mean(self._rises)), float(np.std(self._rises, ddof=1))
        chance = min(scatter, settings.prior_mm / 1000) / np.sqrt(count)
        return mean * bool(
            abs(mean) > _SURE * max(chance, np.sqrt(JITTER[2, 2] + (settings.support_mm / 1000) ** 2))
        )

    def with_table_offset(self, estimate: Estimate, settings: Settings) -> Estimate:
        """The estimate, as uncertain in height as the camera and the table disagree, and with that noted."""
        if not (offset := self.table_offset(settings)) or settings.plane is None:
            return estimate
        note = (
            f"over the last {len(self._rises)} parts the camera shows them {1000 * abs(offset):.1f} mm "
            f"{'above' if offset > 0 else 'below'} the table: correct support_plane or the camera, or set "
            "off_table_probability to 0 to trust the plane"
        )
        shift = offset * np.r_[settings.plane[:3], 0, 0, 0]
        return replace(
            estimate,
            covariance=estimate.covariance + np.outer(shift, shift),
            note="; ".join(filter(None, [estimate.note, note])),
        )

    def _tolerance(self, index: int, settings: Settings) -> Tolerance:
        return Tolerance.of(settings, self._models[index].info.object.radius)

    def _twins(self, index: int, settings: Settings) -> Twins:
        twins, axis = Twins.of(self._models[index].info.object), self._tolerance(index, settings).free_axis
        return twins if axis is None else twins.free_about(axis)

    def _kept(self, index: int, errors: ConstantErrors, settings: Settings) -> list[Lesson]:
        """The lessons that agree with the one that most agree with; of two camps alike, the earlier."""
        if index not in self._agreeing:
            lessons, twins, tolerance = (
                self._lessons[index],
                self._twins(index, settings),
                self._tolerance(index, settings),
            )
            agree = np.eye(len(lessons), dtype=bool)
            for one, other in combinations(range(len(lessons)), 2):
                pair = Nest.of([lessons[one], lessons[other]], errors, twins)
                # Parts that both fit the nest may sit that far apart in it, whatever their own errors.
                near = (
                    bool(tolerance)
                    and tolerance.fits(pair.misses[0] - pair.misses[1])
                    and _is_plausible(pair, errors)
                )
                agree[one, other] = agree[other, one] = near or not pair.is_surprising
            camp = agree[agree.sum(axis=1).argmax()] if lessons else []
            self._agreeing[index] = [each for each, kept in zip(lessons, camp, strict=True) if kept]
        return self._agreeing[index]


def _is_plausible(nest: Nest, prior: ConstantErrors) -> bool:
    """Whether the lessons agree without errors far beyond their prior."""
    return bool(
        (
            np.abs(nest.errors.mean - prior.mean)[:, 0] <= _SURE * np.sqrt(np.diag(prior.covariance)) + 1e-12
        ).all()
    )
