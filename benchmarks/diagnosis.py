"""How often the check over successive parts names a fault, and how often it accuses a sound robot.

Each run has a robot of its own, drawn as the default settings say, and ten fixtured parts with random grasps.
"""

import numpy as np

from benchmarks.episodes import FIXTURED, Flaws, Scene, Session, parse_arguments, place, random_grasps, share
from benchmarks.timing import print_table
from grasp_models.estimation import Settings

PARTS, GRASPS = 10, 4


def problems(scene: Scene, flaws: Flaws, rng: np.random.Generator) -> list[str]:
    """What the tracker says after each part."""
    session, found = None, []
    while len(found) < PARTS:
        guess, true = place(rng)
        if len(grasps := random_grasps(scene, guess, true, GRASPS, 0, rng, flaws)) == GRASPS:
            session = session or Session([scene.model], guess, Settings(plan_goal="off", **FIXTURED))
            session.next_part(guess)
            for palm, readings, _ in grasps:
                session.grasp(palm, readings)
            found.append(session.tracker.problems().get("parts", ""))
    return found


def row(scene: Scene, runs: int) -> list[str]:
    rng, accused, offsets, sizes = np.random.default_rng(0), [], [], []
    for run in range(runs):
        flaws, finger = Flaws.drawn(rng), run % 3
        accused.append(any(problems(scene, flaws, rng)))
        offset = np.where(np.arange(3) == finger, rng.choice([-0.05, 0.05]), flaws.offsets)
        found = problems(scene, flaws._replace(offsets=offset), rng)
        offsets.append(any(f"finger_{finger + 1} " in each for each in found))
        found = problems(scene, flaws._replace(scale=1.05), rng)
        sizes.append(any("the part's size" in each and "larger" in each for each in found))
    return [scene.name, share(offsets), share(sizes), share(accused)]


def main() -> None:
    args, scenes = parse_arguments(__doc__, 4)
    header = ["Object", "0.05 rad named", "5% larger named", "Sound robot accused"]
    print_table(header, (row(scene, args.episodes) for scene in scenes))


if __name__ == "__main__":
    main()
