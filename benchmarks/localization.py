"""Pose error and coverage over episodes of six random grasps."""

import numpy as np

from benchmarks.episodes import (
    PERFECT,
    REFERENCE,
    Scene,
    coverage,
    errors,
    parse_arguments,
    random_log,
    share,
)
from benchmarks.timing import print_table
from grasp_models.estimation import Settings
from grasp_models.io.tables import GraspLog, read_grasp_log
from grasp_models.tracking.localize import localize


def score(scene: Scene, log: GraspLog, settings: Settings) -> list[object]:
    assert log.truths is not None
    estimates, verdicts = zip(*localize([scene.model], log, settings), strict=True)
    first, last = (estimates[::6], log.truths[::6]), (estimates[5::6], log.truths[5::6])
    lost = np.array([verdict.lost for verdict in verdicts]).reshape(-1, 6).any(axis=1)
    return [len(lost), errors(*last), coverage(*first), coverage(*last), share(lost)]


def main() -> None:
    args, scenes = parse_arguments(
        __doc__,
        60,
        reference="the reference episodes, not new ones",
        defaults="the default motion, not the true nudge",
        perfect="a robot and parts without constant errors, and a filter that is told so",
    )
    sets = [*((scene, 0.0) for scene in scenes), (scenes[0], 1.5)]

    def row(scene: Scene, nudge: float) -> list[object]:
        name = scene.name + "_nudged" * bool(nudge)
        if args.reference:
            log = read_grasp_log(REFERENCE / "episodes" / f"barrett_{name}.csv")
        else:
            log = random_log(scene, args.episodes, nudge, flawed=not args.perfect)
        motion = {} if args.defaults else {"nudge_mm": nudge, "nudge_deg": nudge / 1.5}
        return [name, *score(scene, log, Settings(**motion, **(PERFECT if args.perfect else {})))]

    header = [
        "Set",
        "Episodes",
        "Median error, mm / deg",
        "Coverage, 1 grasp",
        "Coverage, 6 grasps",
        "Ever lost",
    ]
    print_table(header, (row(*each) for each in sets))


if __name__ == "__main__":
    main()
