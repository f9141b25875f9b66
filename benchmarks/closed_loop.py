"""Planned grasps of a fixtured object, with moves unbounded within the region."""

import runpy
from collections.abc import Iterator

import numpy as np

from benchmarks.episodes import (
    FIXTURED,
    PERFECT,
    REFERENCE,
    REFERENCE_HAND,
    Robot,
    Scene,
    Session,
    coverage,
    errors,
    parse_arguments,
    place,
    random_grasps,
    read_sensors,
    share,
)
from benchmarks.timing import print_table
from grasp_models import geometry
from grasp_models.estimation import Settings
from grasp_models.geometry import Array

UNBOUNDED = {"max_move_mm": 1000.0, "max_move_deg": 180.0, **FIXTURED, **PERFECT}
MARGINS = {"mug": 0.05, "mustard_bottle": 0.03}  # that the object can reach; 0.01 for any other


def reference_robot(scene: Scene) -> Robot:
    simulator = runpy.run_path(str(REFERENCE / "reference_sim.py"))["ReferenceSim"](
        REFERENCE_HAND, scene.mesh
    )
    return lambda pose: (
        (np.array(angles), simulator.stability()) if (angles := simulator.close(pose)) else None
    )


def planned_grasps(
    session: Session, robot: Robot, true: Array, count: int, rng: np.random.Generator
) -> Iterator[float | None]:
    """Each grasp's true stability, or None for a collision. A collision uses up a grasp, and the next
    tries the plan's next alternative.
    """
    choice = 0
    for _ in range(count):
        palms = session.plan.palms
        closed = robot(geometry.relative(palms[choice], true)) if choice < len(palms) else None
        if closed:
            session.grasp(palms[choice], read_sensors(closed[0], rng))
        choice = 0 if closed else choice + 1
        yield closed[1] if closed else None


def learning(scene: Scene, robot: Robot, episodes: int) -> list[str]:
    rng, truths, planned, random, collided = np.random.default_rng(0), [], [], [], []
    for _ in range(episodes):
        guess, true = place(rng)
        session, estimates = Session([scene.model], guess, Settings(plan_goal="learn", **UNBOUNDED)), []
        for stability in planned_grasps(session, robot, true, 6, rng):
            estimates.append(session.estimate)
            collided.append(stability is None)
        session = Session([scene.model], guess, Settings(plan_goal="off", **FIXTURED, **PERFECT))
        for palm, readings, _ in random_grasps(scene, guess, true, 6, 0, rng):
            session.grasp(palm, readings)
        truths.append(true)
        planned.append(estimates)
        random.append(session.estimate)
    one, _, _, four, _, six = zip(*planned, strict=True)
    coverages = " / ".join(coverage(estimates, truths) for estimates in (one, four, six))
    return [errors(random, truths), errors(four, truths), errors(six, truths), coverages, share(collided)]


def holding(scene: Scene, robot: Robot, episodes: int) -> list[object]:
    margin = MARGINS.get(scene.name, 0.01)
    rng, lifts = np.random.default_rng(1), []
    for _ in range(episodes):
        guess, true = place(rng)
        session = Session([scene.model], guess, Settings(lift_margin=margin, **UNBOUNDED))
        for number, stability in enumerate(planned_grasps(session, robot, true, 4, rng), 1):
            if stability is not None and session.verdict.word == "lift":
                lifts.append((number, stability))
                break
    numbers, stabilities = np.reshape(lifts, (-1, 2)).T
    lifted = f"{len(lifts) / episodes:.1%}"
    return [margin, lifted, float(numbers.mean()), share(stabilities > 0), share(stabilities > margin)]


def main() -> None:
    args, scenes = parse_arguments(__doc__, 40, reference="planned grasps are made by reference_sim.py")

    def rows(trial) -> Iterator[list[object]]:
        for scene in scenes:
            yield [
                scene.name,
                *trial(scene, reference_robot(scene) if args.reference else scene.close, args.episodes),
            ]

    header = [
        "Object",
        "6 random, mm / deg",
        "4 planned",
        "6 planned",
        "Coverage after 1 / 4 / 6",
        "Collided",
    ]
    print_table(header, rows(learning))
    print_table(
        ["Object", "Margin", "Lift within 4", "Mean grasps", "Force closure", "Above margin"], rows(holding)
    )


if __name__ == "__main__":
    main()
