"""The closing skill on 50 simulated demonstrations: its error beside memoryless models', and its speed."""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.demonstrations import JOINTS, simulate, write_recording
from benchmarks.processes import cost
from benchmarks.replay import DECODE
from benchmarks.timing import best_times, print_table
from grasp_models.io.files import save_figure
from grasp_models.skill.demonstrations import read_recording
from grasp_models.skill.export import features
from grasp_models.skill.model import SkillModel
from grasp_models.skill.report import skill_figure, spectral_error
from grasp_models.skill.stream import SkillStream
from grasp_models.skill.train import TrainedSkill, train_skill

RATE = 250
MEMORYLESS = {
    "nearest neighbours": KNeighborsRegressor(100),
    "extra trees": ExtraTreesRegressor(50, min_samples_leaf=20, random_state=0),
    "gradient boosting": MultiOutputRegressor(HistGradientBoostingRegressor(max_depth=4, random_state=0)),
    "MLP": MLPRegressor(hidden_layer_sizes=(32, 32), early_stopping=True, random_state=0),
}


def memoryless_errors(skill: TrainedSkill, columns: int) -> dict[str, float]:
    """Held-out MSE of each model, given the first `columns` of the LSTM's own inputs."""
    (x, y), (unseen, truth) = (
        (np.vstack([features(d.positions)[:, :columns] for d in part]), np.vstack([d.efforts for d in part]))
        for part in (skill.used, skill.held_out)
    )
    return {
        name: float(
            np.square(make_pipeline(StandardScaler(), model).fit(x, y).predict(unseen) - truth).mean()
        )
        for name, model in MEMORYLESS.items()
    }


def print_command_costs(bags: list[Path]) -> None:
    """The command on the bags, and on ten times as many, beside its imports and rosbags only decoding."""
    rows = []
    copies = [shutil.copytree(bag, f"{bag}-{copy}") for bag in bags for copy in range(10)]
    for given in (bags, copies):
        ours = cost("-m", "grasp_models", "skill", *given, "-o", bags[0].with_name("skill.onnx"))
        rows.append(
            (len(given), *ours, cost("-c", f"import jax, optax, matplotlib.figure{DECODE}", *given)[0])
        )
    print_table(["Demonstrations", "`skill`, CPU s", "Peak MB", "Importing and decoding alone, CPU s"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", help="where to save the spectrograms")
    parser.add_argument("--long", action="store_true", help="only time the command, on 50 and 500 bags")
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    closings = [simulate(rng, RATE) for _ in range(50)]
    with tempfile.TemporaryDirectory() as folder:
        bags = [write_recording(Path(folder, f"d{n}"), *each, RATE) for n, each in enumerate(closings)]
        if args.long:
            return print_command_costs(bags)
        start = time.process_time()
        recordings = [read_recording(bag)[0] for bag in bags]
    read = time.process_time()
    skill = train_skill(recordings, JOINTS, seed=args.seed)
    trained = time.process_time()
    if args.plot:
        save_figure(args.plot, skill_figure(skill))

    mse = skill.info.errors["mse"]
    rows = [("peephole LSTM", "angles so far", mse, 1.0)]
    for given, columns in (("angles", 3), ("angles and speeds", 6)):
        rows += [
            (name, given, error, mse / error) for name, error in memoryless_errors(skill, columns).items()
        ]
    print_table(["Model", "Given", "Held-out MSE", "LSTM's share of it"], rows)

    model, state, stepped = SkillModel(skill.content), None, []
    positions = skill.held_out[0].positions
    for row in positions:
        efforts, state = model.run(row[None], state)
        stepped.append(efforts[0])
    readings = closings[0][0].tolist()

    def stream() -> None:
        live = SkillStream(model)
        for index, reading in enumerate(readings):
            live.feed(index / RATE, reading)

    one_step, streamed = best_times(lambda: model.run(positions[:1], state), stream, seconds=1)
    figures = {
        "Held-out R²": skill.info.errors["r2"],
        "Spectrogram difference below 10 Hz, %": 100 * spectral_error(skill),
        "Largest difference, step by step against whole": float(np.abs(stepped - skill.outputs[0]).max()),
        f"Reading {sum(len(p) for p, _ in closings):,} messages, s": read - start,
        "Training, CPU s": trained - read,
        "One network step, µs": 1e6 * one_step,
        f"Streaming {RATE} Hz readings, % of a core": 100 * streamed * RATE / len(readings),
    }
    print_table(["Figure", "Value"], figures.items())


if __name__ == "__main__":
    main()
