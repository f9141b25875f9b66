"""The closed loop with default settings, on a free object under rigid-body dynamics (see physics.py)."""

import numpy as np

from benchmarks.episodes import Scene, Session, coverage, errors, jitter, parse_arguments, read_sensors, share
from benchmarks.timing import print_table
from grasp_models import geometry
from grasp_models.estimation import Settings

GRASPS = 4


def trial(scene: Scene, episodes: int) -> list[object]:
    from benchmarks.physics import Table

    table, rng = Table(scene), np.random.default_rng(0)
    firsts, ends, truths, pushes, lifted, unadvised = [], [], [], [], [], []
    for _ in range(episodes):
        guess = jitter(table.stand(rng.uniform(-np.pi, np.pi)), 8, 5, rng)
        session, final = Session([scene.model], guess, Settings()), None
        first = session.estimate
        for number in range(1, GRASPS + 1):
            before = table.pose
            tries = ((palm, table.close(palm)) for palm in session.plan.palms)
            if not (closed := next((each for each in tries if each[1] is not None), None)):
                break
            session.grasp(closed[0], read_sensors(closed[1], rng))
            final = table.pose
            pushes.append(1000 * geometry.distance(final, before)[0])
            if session.verdict.word == "lift" or number == GRASPS or not len(session.plan.palms):
                (lifted if session.verdict.word == "lift" else unadvised).append(table.lift())
                break
            table.open()
        if final is not None:
            firsts.append(first)
            ends.append(session.estimate)
            truths.append(final)
    scores = [len(pushes) / len(ends), float(np.median(pushes)), errors(firsts, truths)]
    scores += [errors(ends, truths), coverage(ends, truths)]
    return [scene.name, len(ends), *scores, *(f"{len(each)}: {share(each)}" for each in (lifted, unadvised))]


def main() -> None:
    args, scenes = parse_arguments(__doc__, 20)
    if not args.models:
        print("Needs --models, with a model of each scanned object, and the `bench` extra.")
        return
    header = ["Object", "Episodes", "Mean grasps", "Median push, mm", "Camera's guess by then, mm / deg"]
    rows = [trial(scene, args.episodes) for scene in scenes]
    print_table([*header, "Final error", "Coverage", "`lift`: held", "No `lift`: held anyway"], rows)


if __name__ == "__main__":
    main()
