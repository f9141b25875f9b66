"""A camera's view of the part, as evidence."""

from collections.abc import Iterable

import numpy as np

from grasp_models import geometry
from grasp_models.filter.body import Body, symmetries
from grasp_models.filter.palm import Palm
from grasp_models.filter.prior import Guess, nearest_twin, news, sharper
from grasp_models.filter.sensors.model import SensorModel
from grasp_models.geometry import Array

MOST_CAMERAS = 8  # that count as independent
_FAR_SHARPER = 10.0  # in variance: an earlier view then holds under a tenth of this one, whatever they share


class Cameras:
    """The sharpest view that a belief holds of each camera, and so of that camera's bias."""

    def __init__(self, views: Iterable[Guess]) -> None:
        self._given = {view.camera: view.covariance for view in views}

    def is_independent(self, view: Guess) -> bool:
        """A pose that came without a covariance may have been any camera's."""
        shared = [given for camera, given in self._given.items() if camera in ("", view.camera)]
        return (view.camera in self._given or len(self._given) < MOST_CAMERAS) and all(
            news(view.covariance, given, every=True)[1].min() > _FAR_SHARPER for given in shared
        )

    def add(self, view: Guess) -> None:
        if (given := self._given.get(view.camera)) is not None:
            self._given[view.camera] = sharper(view.covariance, given)[0]
        elif len(self._given) < MOST_CAMERAS:
            self._given[view.camera] = view.covariance


class CameraSensor(SensorModel):
    """`rows` [M, 6] turn the part's deviation from the pose that was seen into standard deviations."""

    def __init__(self, body: Body, seen: Array, rows: Array) -> None:
        self._body, self._seen, self._rows = body, seen, rows

    @classmethod
    def of(cls, body: Body, view: Guess, belief: Guess, *, independent: bool) -> "CameraSensor | None":
        """What a view adds to a belief, or None if nothing.

        A camera repeats its bias in every frame. Unless it is `independent` of all that the belief holds, a
        view counts only along the directions in which it is sharper, and only so as to make the belief as
        sharp as itself there.
        """
        seen = nearest_twin(view.pose, belief.pose, symmetries(body.model))
        rows, ratios = news(view.covariance, belief.covariance, every=independent)
        if not len(rows):
            return None
        return cls(body, seen, rows if independent else rows * np.sqrt(1 - 1 / ratios)[:, None])

    def expect(self, poses: Array, palm: Palm, errors: Array) -> Array:
        return self._rows @ geometry.deviation(self._body.reported(poses), self._seen).T
