"""What RViz shows of the filter: the belief, the hand, and what it should do next."""

from collections.abc import Iterator, Mapping

import numpy as np

from grasp_models import geometry
from grasp_models.model import GraspModel
from grasp_models.nodes import markers
from grasp_models.nodes.contents import Fields
from grasp_models.nodes.filter_outputs import FilterOutputs, plan_rows
from grasp_models.results import Estimate, Plan, Verdict

_GHOST = (*markers.WHITE, 0.25)


def draw_filter(outputs: FilterOutputs, drawings: Mapping[GraspModel, markers.Drawing]) -> Iterator[Fields]:
    estimate, verdict, plan = outputs.estimate, outputs.verdict, outputs.plan
    if estimate is None or (drawing := drawings.get(estimate.model)) is None:
        return
    yield from drawing.object(estimate.pose, markers.BLUE)
    yield markers.particles(estimate.particles)
    yield markers.uncertainty(estimate.pose, estimate.covariance)
    yield drawing.label(_caption(estimate, verdict), estimate.pose)
    if verdict and estimate.palm is not None and estimate.angles is not None:
        colour = drawing.stability_colour(verdict.stability)
        yield from drawing.hand("hand", estimate.palm, estimate.angles, colour)
        if (palm := outputs.placement().palm) is not None:
            yield from drawing.hand("place_palm", palm, estimate.angles, (*markers.BLUE, 0.25))
    if plan and len(plan.palms) and not (verdict and verdict.word == "lift"):
        yield from _next_action(drawing, estimate, plan)


def _next_action(drawing: markers.Drawing, estimate: Estimate, plan: Plan) -> Iterator[Fields]:
    palm, (opening, *direction, travel) = plan.palms[0], plan_rows(plan)[0, 8:]
    if not travel:
        angles = np.full(len(estimate.model.info.hand.joint_names), opening)
        yield from drawing.hand("next_grasp", palm, angles, _GHOST)
    elif (in_hand := estimate.in_hand) and estimate.angles is not None:
        part = geometry.compose(palm, in_hand[0])
        yield from drawing.hand("next_touch", palm, estimate.angles, _GHOST)
        yield from drawing.object(part, markers.ORANGE, "touch_object")
        start = geometry.transform(part, estimate.model.info.regions[0].pivot)
        yield markers.touch_path(start, travel * np.array(direction))


def _caption(estimate: Estimate, verdict: Verdict | None) -> str:
    if verdict:
        return f"grasp {verdict.grasp}: {verdict.word} ({verdict.probability:.0%})"
    return f"after grasp {estimate.grasp}" if estimate.grasp else "first guess"
