"""The tracker's cost, beside one bootstrap update through the stock skl2onnx export of three SVRs."""

import resource
import tempfile
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.episodes import (
    FIXTURED,
    Scene,
    Session,
    jitter,
    parse_arguments,
    place,
    random_grasps,
    random_log,
)
from benchmarks.peers import stock_inputs, stock_svr_session
from benchmarks.processes import cost
from benchmarks.timing import best_times, print_table
from grasp_models import GraspModel
from grasp_models.demo.scene import SCENES, TABLE
from grasp_models.estimation import Settings, Tracker, Verdict
from grasp_models.io.csv_file import write_csv
from grasp_models.io.tables import POSE, GraspLog, named_columns
from grasp_models.metadata import FINGERS

_WARM_UP = 60  # cycles, in which the history of palm poses fills
CASES = {"Fixtured": FIXTURED, "Nudged by 1.5 mm": {"nudge_mm": 1.5, "nudge_deg": 1.0}, "Defaults": {}}


def bootstrap_time() -> float:
    """The model's call alone: a baseline for that filter."""
    session, inputs = stock_svr_session(), stock_inputs(2000)
    return best_times(lambda: session.run(None, inputs), seconds=0.5)[0]


def update_times(scene: Scene, episodes: int, settings: Settings) -> np.ndarray:
    """[episodes, 6], with the estimate and verdict."""
    log, times = random_log(scene, episodes, 0.0 if settings.fixtured else 1.5, flawed=True), []
    for index, (guess, palm, readings) in enumerate(zip(log.guesses, log.palms, log.angles, strict=True)):
        if index % 6 == 0:
            session = Session([scene.model], guess, settings)
        start = time.process_time()
        session.grasp(palm, readings)
        times.append(time.process_time() - start)
    return np.reshape(times, (-1, 6))


def update_rows(scene: Scene, episodes: int) -> Iterator[list[object]]:
    for name, case in CASES.items():
        if not case and scene.model.info.motion:
            continue  # these logs are not of a loose part: see `loose_rows`
        times, peer = update_times(scene, episodes, Settings(plan_goal="off", **case)), bootstrap_time()
        planned = np.median(update_times(scene, min(episodes, 10), Settings(**case))[:, 5])
        first, sixth = np.median(times[:, [0, 5]], axis=0)
        costs = [first, sixth, np.quantile(times[:, 5], 0.95), planned, peer]
        yield [f"{scene.name}: {name}", *(1000 * float(each) for each in costs), float(peer / sixth)]


def loose_rows(episodes: int) -> Iterator[list[object]]:
    """The demo's parts under physics. Each time is that of a measurement with the plan that follows it."""
    for scene in SCENES.values():
        model, times, rng = GraspModel(scene.model), [], np.random.default_rng(0)
        settings = Settings(**TABLE | scene.settings | {"tolerance_mm": 0.0, "plan_goal": "learn"})
        for episode in range(episodes):
            cell = scene.set_up(episode)
            guess, start = jitter(cell.part, 8, 5, rng), time.process_time()
            session, row = Session([model], guess, settings), [time.process_time() - start]
            while len(row) < 4 and len(session.plan.palms):
                cell.move(session.plan.palms[0])
                if (angles := cell.close()) is None:
                    break
                start = time.process_time()
                session.grasp(cell.palm, angles)
                row.append(time.process_time() - start)
                cell.open()
            times += [row] * (len(row) == 4)
        yield [scene.model, *(1000 * np.median(times, axis=0)).tolist(), 1000 * bootstrap_time()]


def pick_and_place(scene: Scene, cycles: int) -> list[object]:
    """Each cycle is 1,000 joint messages at 250 Hz, with a palm pose at 50 Hz and a camera at 10 Hz."""
    log, tracker = random_log(scene, 1), Tracker([scene.model], Settings(**FIXTURED))
    names, closed = tracker.joints.names, tracker.joints.to_positions(log.angles[0]).tolist()
    raised, verdicts, peaks, feeding = log.palms[0] + [0, 0, 0.1, 0, 0, 0, 0], [], [], 0.0
    for cycle in range(cycles):
        start = time.process_time()
        for step in range(1000):
            stamp = 4.0 * cycle + step / 250
            if step % 25 == 0 and step < 500:
                tracker.on_object_pose(stamp, "world", log.guesses[0])
            if step % 5 == 0:
                tracker.on_palm_pose(stamp, "world", log.palms[0] if step < 600 else raised)
            tracker.on_joints(stamp, names, closed if 300 <= step < 900 else [0.0, 0.0, 0.0])
        feeding += time.process_time() - start
        verdicts += [
            (each.grasp, each.probability) for each in tracker.process() if isinstance(each, Verdict)
        ]
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    assert verdicts == verdicts[:1] * cycles, "a part inherited something from the last one"
    return [cycles, f"{1000 * cycles:,}", 1000 * feeding / cycles, peaks[-1] - peaks[_WARM_UP]]


def command_rows(scene: Scene, long: bool) -> Iterator[list[object]]:
    """`localize` on a fixtured part. The longer logs repeat 50 episodes, or regrasp one object."""
    pool, rng = random_log(scene, 50), np.random.default_rng(0)
    guess, true = place(rng)
    palms, angles, _ = map(np.array, zip(*random_grasps(scene, guess, true, 1000, 0, rng), strict=True))
    one = GraspLog(np.zeros(len(palms), int), np.tile(guess, (len(palms), 1)), palms, angles)
    model = scene.folder / f"{scene.name}.onnx" if scene.folder else f"barrett_{scene.name}"
    for log, rows in [(pool, 6), (pool, 180), (one, 100), *[(pool, 18_000), (one, 1000)] * long]:
        laps, at = np.divmod(np.arange(rows), len(log.episodes))
        columns = {
            "episode": log.episodes[at].astype(int) + 50 * laps,
            **named_columns(POSE, log.guesses[at], "guess_"),
            **named_columns(POSE, log.palms[at], "palm_"),
            **named_columns(FINGERS, log.angles[at]),
        }
        with tempfile.TemporaryDirectory() as folder:
            write_csv(path := f"{folder}/log.csv", columns)
            start = time.perf_counter()
            seconds, megabytes = cost(
                "-m", "grasp_models", "localize", model, path, "--motion", "fixed", "-o", f"{folder}/out.csv"
            )
        name = f"{rows:,} grasps of {len(set(columns['episode'])):,} part(s)"
        yield [name, time.perf_counter() - start, seconds, 1000 * seconds / rows, megabytes]


def main() -> None:
    args, scenes = parse_arguments(
        __doc__, 20, soak="a thousand pick-and-place cycles", long="logs of ten times the size"
    )
    header = [
        "Cycles",
        "Joint messages",
        "Input cost per joint message, µs",
        f"Growth after cycle {_WARM_UP}, MB",
    ]
    print_table(header, [pick_and_place(scenes[0], 1000 if args.soak else 100)])
    header = [
        "Median CPU time, ms",
        "1st update",
        "6th",
        "6th, 95%",
        "6th and plan",
        "Stock bootstrap",
        "Ratio",
    ]
    print_table(header, (row for scene in scenes for row in update_rows(scene, args.episodes)))
    header = ["A loose part, ms with the plan", "Camera", "1st grasp", "2nd", "3rd", "Stock bootstrap"]
    print_table(header, loose_rows(args.episodes))
    header = ["`localize`", "Wall time, s", "CPU time, s", "Per grasp, ms", "Largest process, MB"]
    print_table(header, command_rows(scenes[0], args.long))


if __name__ == "__main__":
    main()
