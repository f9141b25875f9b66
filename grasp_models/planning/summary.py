"""A belief as one estimate."""

import numpy as np

from grasp_models import geometry
from grasp_models.filter.belief import Belief
from grasp_models.filter.modes import summarise
from grasp_models.planning.verdict import outside_mass, table_note
from grasp_models.results import Estimate


def summary(belief: Belief, held: bool, rng: np.random.Generator) -> Estimate:
    """Of the likeliest object, in the last grasp or at rest after it. It has no stamp, cause or grasp yet."""
    best, *_ = rivals = belief.likeliest()
    part, clouds = best.body, [(each.poses(best.body, held=held), np.exp(each.log_weight)) for each in rivals]
    if len({each.filter for each in rivals}) == 1 and best.filter.particles is None:  # the prior, exactly
        prior = best.filter.history.start
        pose, mass, covariance, particles = prior.pose, belief.objects.max(), prior.covariance, clouds[0][0]
    else:
        pose, mass, covariance, particles = summarise(clouds, rng)
    reported = part.reported(pose)
    if (
        reported[:3] != pose[:3]
    ).any():  # about a far origin the cloud is bent, and only its particles show that
        gaps = geometry.deviation(part.reported(particles), reported)
        covariance = gaps.T @ gaps / len(gaps)
    return Estimate(
        stamp=0.0,
        cause="guess",
        grasp=0,
        model=part.model,
        pose=reported,
        covariance=covariance,
        mass=float(mass),
        outside=outside_mass(belief),
        objects=tuple(belief.objects.tolist()),
        particles=part.reported(particles),
        note=table_note(belief),
    )
