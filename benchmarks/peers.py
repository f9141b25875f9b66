"""The yardstick of several benchmarks: the stock skl2onnx export of three SVRs with the thesis' settings.

They predict the finger angles of the built-in hand on `mug1`, from 8,168 simulated rows: nine tenths of one
of the thesis' tables. Inputs are the six coordinates of the region, from -1 to 1.
"""

import os
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
from joblib import Memory

from grasp_models.geometry import Array
from grasp_models.io.tables import GraspTable
from grasp_models.model import open_session

ROWS = 8168
THESIS_SVR = {"C": 3.0, "gamma": 5.0, "tol": 0.02525}
TUNED_SVR = {"C": 1.0, "gamma": 1.0, "epsilon": 0.01, "tol": 0.003}  # a larger gamma gains under 5% in MSE
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "grasp_models" / "benchmarks"
cached = Memory(CACHE, verbose=0).cache


@cached
def mug_table(rows: int, seed: int = 0) -> GraspTable:
    """That many valid simulated grasps."""
    from grasp_models.simulation import Simulator, built_in_region, load_hand, load_object, sample_region

    poses = sample_region(built_in_region("mug1"), 3 * rows, seed)
    table = Simulator(load_hand("barrett"), load_object("mug1")).run(poses)
    return table[np.flatnonzero(table.valid)[:rows]]


def mug_rows(rows: int, seed: int = 0) -> tuple[Array, Array]:
    """Inputs [rows, 6] from -1 to 1, and finger angles [rows, 3] from 0 to 1."""
    from grasp_models.simulation import built_in_region, load_hand

    table = mug_table(rows, seed)
    return built_in_region("mug1").to_unit(table.poses), table.angles / load_hand("barrett").info.closed_angle


def stock_export(inputs: Array, targets: Array, settings: dict[str, float]) -> bytes:
    from skl2onnx import to_onnx
    from sklearn.multioutput import MultiOutputRegressor
    from sklearn.svm import SVR

    fitted = MultiOutputRegressor(SVR(**settings)).fit(inputs, targets)
    return to_onnx(fitted, inputs[:1].astype(np.float32), target_opset=17).SerializeToString()


@cache
def stock_svr_session() -> onnxruntime.InferenceSession:
    """On one thread. Run it as `session.run(None, stock_inputs(n))`."""
    return open_session(cached(stock_export)(*mug_rows(ROWS), THESIS_SVR))


def stock_inputs(n: int) -> dict[str, Array]:
    """The session's feed for n poses of the region."""
    return {"X": np.random.default_rng(0).uniform(-1, 1, (n, 6)).astype(np.float32)}
