"""The default method: its speed beside stock SVRs, and with flags its accuracy on the scanned objects."""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVR

from benchmarks import peers
from benchmarks.episodes import OBJECTS, REFERENCE, Scene
from benchmarks.timing import best_times, print_table
from grasp_models import GraspModel, Region
from grasp_models.io.regions import read_region
from grasp_models.io.tables import GraspTable, read_grasp_table
from grasp_models.metadata import ERROR_LABELS
from grasp_models.simulation import (
    PhysicsSimulator,
    Simulator,
    SupportPlane,
    load_hand,
    load_object,
    sample_region,
)
from grasp_models.training.evaluate import evaluate
from grasp_models.training.train import train

SHOWN = [name for name in ERROR_LABELS if name not in ("miss_error_rate", "stability_mse")]
DRILL = Region.from_dict(
    {
        "position": [0.016, 0.0272, 0.1614],
        "orientation": [0.0768, 0.0296, 0.8007, 0.5934],
        "half_extents": [0.04] * 3,
        "half_angles_deg": [28] * 3,
    }
)


def speed() -> None:
    tuned = peers.open_session(peers.cached(peers.stock_export)(*peers.mug_rows(peers.ROWS), peers.TUNED_SVR))
    small = train(peers.mug_table(2000))
    rows = []
    for name, model in (("`build`", GraspModel("barrett_mug1")), ("`train`, 2,000 rows", GraspModel(small))):
        for count in (1, 2000):
            poses, feed = sample_region(model.info.regions[0], count), peers.stock_inputs(count)
            stock = [partial(session.run, None, feed) for session in (peers.stock_svr_session(), tuned)]
            ours, *others = best_times(partial(model.predict, poses), *stock)
            rows.append([name, count, 1000 * ours, *(other / ours for other in others)])
    print_table(["Model", "Poses", "ms", "Times as fast as the thesis' SVRs", "As tuned SVRs"], rows)


def motion_speed() -> None:
    model, part = GraspModel("barrett_mug1"), load_object("mug1")
    physics = PhysicsSimulator(load_hand("barrett"), part, SupportPlane.under(part, [0, 0, 1]))
    mass, grasp, rows = model.info.object.mass, model.info.grasps[0], []
    (simulated,) = best_times(partial(physics.run, [grasp] * 16, mass))
    for count in (1, 2000, 20_000):
        poses, noise = sample_region(model.info.regions[0], count), np.zeros((count, 7))
        times = best_times(
            partial(model.grip, poses, noise, mass),
            partial(model.release, poses, poses, noise, mass),
            partial(model.hold_probability, poses, poses, mass),
        )
        rows.append([count, *(1e6 * each / count for each in times), simulated / 16 * count / sum(times)])
    print_table(["Poses", "Grip (µs a pose)", "Release", "Hold", "All three: times as fast as physics"], rows)


def stock_errors(name: str, region: Region, seen: GraspTable, unseen: GraspTable) -> list[list[object]]:
    seen, unseen = seen[seen.valid], unseen[unseen.valid]
    targets = np.column_stack([seen.angles, seen.stability])
    low, span = targets.min(axis=0), np.ptp(targets, axis=0)
    stock = {
        "thesis SVR": SVR(**peers.THESIS_SVR),
        "tuned SVR": GridSearchCV(SVR(epsilon=0.01), {"C": [0.3, 1], "gamma": [0.3, 1]}, cv=2),
        "gradient boosting": HistGradientBoostingRegressor(max_iter=300),
    }
    rows: list[list[object]] = []
    for method, estimator in stock.items():
        inputs, tests = region.to_unit(seen.poses), region.to_unit(unseen.poses)
        scaled = [estimator.fit(inputs, column).predict(tests) for column in ((targets - low) / span).T]
        error = low + span * np.transpose(scaled) - np.column_stack([unseen.angles, unseen.stability])
        r2 = 1 - np.mean(error[:, 3] ** 2) / unseen.stability.var()
        rows.append(
            [name, method, np.mean(error[:, :3] ** 2), np.median(abs(error[:, :3])), "", r2, "", "", ""]
        )
    return rows


def accuracy(fit: bool, models: Path | None) -> None:
    rows = []
    for name in OBJECTS:
        table = read_grasp_table(REFERENCE / "grasps" / f"barrett_{name}.csv")
        scores = {"`build`": evaluate(Scene(name, models).model, table)} if models else {}
        if fit:
            region = read_region(REFERENCE / "regions" / f"barrett_{name}.yaml")
            unseen = Scene(name, REFERENCE).simulator.run(sample_region(region, 5000, seed=1))
            rows += stock_errors(name, region, table, unseen)
            scores = {"`train`": evaluate(GraspModel(train(table)), unseen), **scores}
        rows += [[name, method, *(result.errors[key] for key in SHOWN)] for method, result in scores.items()]
    print_table(["Object", "Method", *(ERROR_LABELS[key] for key in SHOWN)], rows)


def few_stable() -> None:
    """Stability on the power drill, of whose grasps the fewer are stable the lower the friction."""
    scene, rows = Scene("power_drill", REFERENCE).simulator, []
    for friction in (1.0, 0.4):
        simulator = Simulator(replace(scene.hand, friction=friction), scene.object)
        seen, unseen = (simulator.run(sample_region(DRILL, n, seed)) for seed, n in enumerate((2500, 5000)))
        stock = max(row[5] for row in stock_errors("", DRILL, seen, unseen))
        ours = evaluate(GraspModel(train(seen)), unseen).errors["stability_r2"]
        rows.append([friction, np.mean(seen.stability[seen.valid] > 0), ours, stock])
    print_table(["Friction", "Share of stable grasps", "R² of `train`", "R² of the best stock method"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--train", action="store_true", help="train on the reference tables, beside stock methods"
    )
    parser.add_argument("--models", type=Path, help="score NAME.onnx in this folder on the reference tables")
    parser.add_argument("--drill", action="store_true", help="stability where few grasps are stable")
    args = parser.parse_args()
    if args.drill:
        few_stable()
    elif args.train or args.models:
        accuracy(args.train, args.models)
    else:
        speed()
        motion_speed()
