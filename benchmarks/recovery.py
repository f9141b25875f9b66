"""How often `lost` is raised when it should be, and how often the right object is named."""

from collections.abc import Sequence

import numpy as np

from benchmarks.episodes import (
    FIXTURED,
    PERFECT,
    Scene,
    Session,
    errors,
    parse_arguments,
    place,
    random_grasps,
    share,
)
from benchmarks.timing import print_table
from grasp_models import geometry
from grasp_models.estimation import Settings
from grasp_models.geometry import Array

SETTINGS = Settings(plan_goal="off", **FIXTURED, **PERFECT)


def alike(pose: Array, scene: Scene, other: Scene) -> Array:
    """The other object, lying in its region as this one does in its own."""
    return geometry.compose(pose, geometry.relative(scene.aims.centre, other.aims.centre))


def disturbed(scene: Scene, others: Sequence[Scene], episodes: int, rng: np.random.Generator) -> list[str]:
    """After the fourth grasp the object jumps 3 cm or, given `others`, is swapped for one of them."""
    raised, ends, truths = [], [], []
    while len(raised) < episodes:
        guess, true = place(rng)
        grasps = random_grasps(scene, guess, true, 4, 0, rng)
        if others:
            other = others[len(raised) % len(others)]
            grasps += random_grasps(other, alike(guess, scene, other), alike(true, scene, other), 2, 0, rng)
        else:
            jump = rng.standard_normal(3)
            true = true + np.r_[0.03 * jump / np.linalg.norm(jump), 0, 0, 0, 0]
            grasps += random_grasps(scene, guess, true, 6, 0, rng)
        if len(grasps) == (6 if others else 10):
            session, lost = Session([scene.model], guess, SETTINGS), []
            for palm, readings, _ in grasps:
                session.grasp(palm, readings)
                lost.append(session.verdict.lost)
            raised.append(any(lost[4:6]))
            ends.append(session.estimate)
            truths.append(true)
    return [share(raised)] if others else [share(raised), errors(ends, truths)]


def named(scene: Scene, scenes: Sequence[Scene], episodes: int, rng: np.random.Generator) -> str:
    right: list[bool] = []
    while len(right) < episodes:
        guess, true = place(rng)
        if len(grasps := random_grasps(scene, guess, true, 3, 0, rng)) == 3:
            session = Session([each.model for each in scenes], alike(guess, scene, scenes[0]), SETTINGS)
            for palm, readings, _ in grasps:
                session.grasp(palm, readings)
            right.append(session.estimate.model is scene.model)
    return share(right)


def main() -> None:
    args, scenes = parse_arguments(__doc__, 60)

    def row(scene: Scene) -> list[str]:
        rng, others = np.random.default_rng(0), [other for other in scenes if other is not scene]
        cells = [scene.name, *disturbed(scene, [], args.episodes, rng)]
        if not others:
            return [*cells, "needs --models", "needs --models"]
        return [
            *cells,
            *disturbed(scene, others, args.episodes, rng),
            named(scene, scenes, args.episodes, rng),
        ]

    header = [
        "Object",
        "Jump: lost within 2",
        "Error 6 grasps later, mm / deg",
        "Swap: lost within 2",
        "Named after 3",
    ]
    print_table(header, map(row, scenes))


if __name__ == "__main__":
    main()
