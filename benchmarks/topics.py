"""The nodes over DDS against a bare echo node: round trips, 1,000 poses/s, idle cost, and every interface."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState

import grasp_models
from benchmarks.interfaces import Interfaces
from benchmarks.live import MODEL, Bench, Link, bench, cpu_seconds, encode
from benchmarks.timing import print_table
from grasp_models import GraspModel, geometry
from grasp_models.demo.processes import FILTER, PREDICTOR
from grasp_models.training import METHODS

BLOCK, STREAM, IDLE_SECONDS, ROWS = 50, 3000, 5, 600
PALM = geometry.as_poses([0.4, 0, 0.3, 0, 0.6, 0, 0.8])


def round_trips(live: Bench, ways: dict[str, tuple[Link, bytes]], pause: float, trips: int) -> None:
    """The ways take turns, a block of trips each, so that noise hits them alike."""
    times = np.empty((trips, len(ways)))
    for block in np.split(times, trips // BLOCK):
        for column, (link, data) in enumerate(ways.values()):
            for row in block:
                live.spin_to(time.perf_counter() + pause)
                row[column] = link.trip(data)
    middle, tail = np.quantile(1e6 * times, [0.5, 0.99], axis=0)
    rows = zip(ways, middle, middle / middle[0], tail, tail / tail[0], strict=True)
    print_table(
        [f"Round trip, {1e3 * pause:g} ms apart", "Median (µs)", "× echo", "99th percentile (µs)", "× echo"],
        rows,
    )


def stream(live: Bench, link: Link, data: bytes, process: Any) -> list[Any]:
    link.arrivals.clear()
    start, cpu, sent = time.perf_counter(), cpu_seconds(process), []
    for index in range(STREAM):
        live.spin_to(start + index / 1000)
        sent.append(link.send(data))
    live.until(lambda: len(link.arrivals) == STREAM)
    delays = 1e3 * (np.array(link.arrivals) - sent)
    share = 100 * (cpu_seconds(process) - cpu) / (time.perf_counter() - start)
    return [len(delays), np.median(delays[:500]), np.median(delays[-500:]), delays.max(), share]


def idle(nodes: dict[str, Any]) -> None:
    before = [cpu_seconds(process) for process in nodes.values()]
    time.sleep(IDLE_SECONDS)
    rows = [
        [name, 100 * (cpu_seconds(process) - cpu) / IDLE_SECONDS, process.memory_info().rss / 1e6]
        for (name, process), cpu in zip(nodes.items(), before, strict=True)
    ]
    print_table(["Idle node", "CPU (% of a core)", "Memory (MB)"], rows)


def single_poses() -> None:
    centre = GraspModel(MODEL).info.regions[0].centre
    near, far = encode("palm", centre), encode("world", geometry.compose(PALM, centre))
    with bench() as live:
        echo, _, predictor = live.echo(), live.echo("events_echo"), live.start(PREDICTOR)
        live.publisher(PoseStamped, "palm_pose").publish(encode("world", PALM))
        bare, events = (
            Link(live, (PoseStamped, f"{name}/in"), (PoseStamped, f"{name}/out"), near)
            for name in ("echo", "events_echo")
        )
        served = Link(live, (PoseStamped, "object_pose"), (JointState, "grasp_predictor/joint_states"), near)
        live.spin_to(time.perf_counter() + 0.3)
        ways = {
            "Bare echo node": (bare, near),
            "Echo on the events executor": (events, near),
            "Predictor, pose in the palm's frame": (served, near),
            "Predictor, pose in the fixed frame": (served, far),
        }
        round_trips(live, ways, 0, 3000)
        round_trips(live, ways, 0.005, 800)
        rows = [["Bare echo node", *stream(live, bare, near, echo)]]
        rows.append(["Predictor", *stream(live, served, near, predictor)])
        columns = ["Answered", "First 500 (ms)", "Last 500 (ms)", "Worst (ms)", "CPU (% of a core)"]
        print_table([f"{STREAM:,} poses at 1,000/s", *columns], rows)
        nodes = {"grasp_predictor": predictor, "pose_filter": live.start(FILTER)}
        live.trigger("pose_filter/reset")()
        idle(nodes)


def interfaces(models: list[str]) -> None:
    def cell(value: float, baseline: float) -> str:
        return f"{value:,.{max(0, 2 - int(np.log10(value)))}f} ({value / baseline:.1f}×)"

    found = [Interfaces(model) for model in models]
    rows = [
        [f"{name} (ms)", *(cell(*1e3 * np.median(each.times[name], axis=0)) for each in found)]
        for name in found[0].times
    ]
    rows += [[f"{node}: peak (MB)", *(cell(*each.peaks[node]) for each in found)] for node in found[0].peaks]
    print_table(["Median (times the baseline)", *(each.model.info.method for each in found)], rows)


def classic_models(folder: Path) -> list[str]:
    def run(*arguments: Any) -> None:
        region = Path(grasp_models.__file__).parent / "data" / "regions" / "mug1.yaml"
        command = [sys.executable, "-m", "grasp_models", *map(str, arguments), "--region", str(region)]
        subprocess.run([*command, "--hand", "barrett", "--object", "mug1"], check=True, capture_output=True)

    run("simulate", "-n", ROWS, "-o", table := folder / "table.csv")
    models = {method: str(folder / f"{method}.onnx") for method in METHODS if method != "gated"}
    for method, path in models.items():
        run("train", table, "--method", method, "-o", path)
    return list(models.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="time only the interfaces, with these model files")
    parser.add_argument("--methods", action="store_true", help=f"also each classic method, of {ROWS} rows")
    args = parser.parse_args()
    if not args.models:
        single_poses()
    with tempfile.TemporaryDirectory() as folder:
        interfaces([*(args.models or [MODEL]), *(classic_models(Path(folder)) if args.methods else ())])


if __name__ == "__main__":
    main()
