"""What a camera's view means to an episode: news, a repeat of its bias, or a contradiction."""

from collections.abc import Callable, Sequence

from grasp_models import geometry
from grasp_models.filter.belief import Belief
from grasp_models.filter.evidence import View
from grasp_models.filter.prior import CONTRADICTION, Guess, news, placed_alike, separation
from grasp_models.filter.sensors.camera import Cameras
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.results import Estimate


class ViewGate:
    """`views` are those that the episode began with."""

    def __init__(self, models: Sequence[GraspModel], views: Sequence[Guess]) -> None:
        self._models, self._cameras = models, Cameras(views)
        self.displaced: Belief | None = None  # by the last view, which contradicted it

    def admit(
        self, view: View, belief: Belief, carried: Array, summary: Callable[[Belief], Estimate]
    ) -> View | Guess | Belief | None:
        """The view with what the belief already holds, or None if it adds nothing.

        One that contradicts the belief gives the guess to start again from, in the belief's frame; or, if
        the view before was the wild one, the belief which that displaced.
        """
        seen, model = view.seen.moved(geometry.invert(carried)), self._models[view.seen.model or 0]

        def known(of: Belief) -> Guess:
            """In the frame of the model that the view is of: without a class, the first."""
            estimate = summary(of)
            return placed_alike(Guess(estimate.pose, estimate.covariance, "touch"), estimate.model, model)

        now, independent = known(belief), self._cameras.is_independent(seen)
        contradicts = separation(seen, now, model) > CONTRADICTION + 1  # of many frames, some reach four
        if not (contradicts or independent or len(news(seen.covariance, now.covariance)[0])):
            return None
        self._cameras.add(seen)
        if not contradicts:
            return View(view.seen, now, independent, model)
        old, self.displaced = self.displaced, belief
        return old if old and separation(seen, known(old), model) <= CONTRADICTION else seen
