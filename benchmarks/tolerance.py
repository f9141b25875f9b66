"""A fixtured part on a perfect robot: planned grasps to a tolerance, and cameras as evidence."""

from itertools import permutations

import numpy as np

from benchmarks.closed_loop import MARGINS, UNBOUNDED, planned_grasps
from benchmarks.episodes import (
    FIXTURED,
    PERFECT,
    Scene,
    Session,
    coverage,
    errors,
    jitter,
    parse_arguments,
    place,
    random_grasps,
    share,
)
from benchmarks.timing import print_table
from grasp_models import geometry
from grasp_models.estimation import Settings
from grasp_models.settings import per_axis

TOLERANCE_MM, SHARP, COARSE = 1.5, (0.5, 0.3), (8, 5)


def within_tolerance(scene: Scene, episodes: int) -> list[object]:
    rng, lifts = np.random.default_rng(2), []
    settings = Settings(tolerance_mm=TOLERANCE_MM, lift_margin=MARGINS.get(scene.name, 0.01), **UNBOUNDED)
    for _ in range(episodes):
        guess, true = place(rng)
        session = Session([scene.model], guess, settings)
        for number, stability in enumerate(
            planned_grasps(session, scene.close, true, settings.max_grasps, rng), 1
        ):
            if stability is not None and session.verdict.word == "lift":
                lifts.append((number, 1000 * geometry.distance(session.estimate.pose, true)[0]))
                break
    numbers, mm = np.reshape(lifts, (-1, 2)).T
    return [scene.name, f"{len(lifts) / episodes:.1%}", float(np.median(numbers)), share(mm <= TOLERANCE_MM)]


def with_views(scene: Scene, episodes: int) -> list[str]:
    """After a first coarse view: a sharp one, a coarse one and two grasps, in each order by turns."""
    rng, estimates, truths = np.random.default_rng(3), [], []
    orders = sorted(set(permutations("scgg")))
    while len(truths) < episodes:
        guess, true = place(rng)
        if len(grasps := random_grasps(scene, guess, true, 2, 0, rng)) < 2:
            continue
        session = Session([scene.model], guess, Settings(plan_goal="off", **FIXTURED, **PERFECT))
        for event in orders[len(truths) % len(orders)]:
            if event == "g":
                session.grasp(*grasps.pop()[:2])
            else:
                camera = SHARP if event == "s" else COARSE
                session.see(jitter(true, *camera, rng), np.diag(per_axis(*camera) ** 2))
        estimates.append(session.estimate)
        truths.append(true)
    metres = geometry.distance(np.array([each.pose for each in estimates]), np.array(truths))[0]
    return [scene.name, errors(estimates, truths), share(metres < 0.0015), coverage(estimates, truths)]


def main() -> None:
    args, scenes = parse_arguments(__doc__, 24)
    header = ["Object", "Lift", "Median grasps", f"Lifts within {TOLERANCE_MM} mm"]
    print_table(header, (within_tolerance(scene, args.episodes) for scene in scenes))
    header = ["Object", "With a 0.5 mm view, mm / deg", "Under 1.5 mm", "Coverage"]
    print_table(header, (with_views(scene, args.episodes) for scene in scenes))


if __name__ == "__main__":
    main()
