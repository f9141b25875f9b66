"""The shared dense kernel graph against the stock skl2onnx export of the same SVRs, on one thread."""

from functools import partial

import numpy as np

from benchmarks import peers
from benchmarks.timing import best_times, print_table
from grasp_models.geometry import Array
from grasp_models.model import GraspModel, open_session
from grasp_models.regressors import SharedSVR
from grasp_models.simulation import built_in_region, load_hand
from grasp_models.training.features import pose_features
from grasp_models.training.methods import convert, scaled_targets
from grasp_models.training.train import train

BATCHES = (1, 2000, 20_000)
CHUNK = 32


def fit_svr(inputs: Array, targets: Array, settings: dict[str, float]) -> SharedSVR:
    return SharedSVR(**settings).fit(inputs, targets)


def bare_graph(name: str, settings: dict[str, float]) -> list[list[object]]:
    """Three SVRs of 8,168 rows, with nothing around them. The fits are cached; the conversion is not."""
    data = peers.mug_rows(peers.ROWS)
    stock = open_session(peers.cached(peers.stock_export)(*data, settings))
    estimator = peers.cached(fit_svr)(*data, settings)
    ours = open_session(convert(estimator).SerializeToString())
    rows = []
    for count in BATCHES:
        feed = peers.stock_inputs(count)
        chunks = [{"X": feed["X"][start : start + CHUNK]} for start in range(0, count, CHUNK)]
        jobs = [partial(stock.run, None, feed), partial(ours.run, None, feed)]
        if len(chunks) > 1:
            jobs[1] = lambda chunks=chunks: [np.concatenate([ours.run(None, chunk)[0] for chunk in chunks])]
        gap = np.abs(jobs[0]()[0] - jobs[1]()[0]).max()
        rows.append(_row(f"{name}, {len(estimator.centres_):,} vectors", count, best_times(*jobs), gap))
    return rows


def whole_model() -> list[list[object]]:
    """`train --method svr` from poses to all eight outputs; the stock SVRs get their features for free."""
    table, region, hand = peers.mug_table(2500), built_in_region("mug1"), load_hand("barrett").info
    model = GraspModel(train(table, "svr", regions=[region], hand=hand))
    settings = {name: model.info.settings[name] for name in ("gamma", "C", "epsilon", "tol")}
    targets, scales = scaled_targets(table, hand.closed_angle)
    stock = open_session(peers.stock_export(pose_features(region, table.poses), targets, settings))
    rows = []
    for count in BATCHES[:2]:
        poses = region.from_unit(peers.stock_inputs(count)["X"])
        feed = {"X": pose_features(region, poses)}
        gap = np.abs(
            model.predict(poses).joint_angles / scales[0] - stock.run(None, feed)[0][:, :3].clip(0, 1)
        )
        times = best_times(lambda f=feed: stock.run(None, f), lambda p=poses: model.predict(p), seconds=1)
        name = f"`GraspModel`, searched SVR, {model.info.settings['vectors']:,} vectors"
        rows.append(_row(name, count, times, gap.max()))
    return rows


def _row(name: str, count: int, times: list[float], gap: float) -> list[object]:
    return [name, f"{count:,}", 1e3 * times[0], 1e3 * times[1], times[0] / times[1], f"{gap:.0e}"]


if __name__ == "__main__":
    header = ["Model", "Poses", "Stock (ms)", "Ours (ms)", "Times as fast", "Largest gap (of the range)"]
    print_table(
        header,
        [
            *bare_graph("thesis SVR", peers.THESIS_SVR),
            *bare_graph("tuned SVR", peers.TUNED_SVR),
            *whole_model(),
        ],
    )
