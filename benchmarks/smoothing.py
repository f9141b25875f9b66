"""Tarasenko and Tarkhov's two experiments beside their figures, and the speed of sequential smoothing."""

import numpy as np
from sklearn.linear_model import SGDRegressor
from sklearn.preprocessing import SplineTransformer

from benchmarks.timing import best_times, print_table
from grasp_models.regressors.sequential import SequentialSmoother
from grasp_models.smoothing import BASES, METHODS, Basis

GRID = np.linspace(0, 1, 201)[:, None]
# (method, preset step, noise, passes): the paper's error for each basis. It prints the noise of the
# ten-pass rows as 1; all but two of their errors are a tenth of what that gives, so 0.1 is used here.
STATIC = {
    ("nearest", False, 0.01, 10): (0.0045, 0.0359, 0.0251, 0.0337),
    ("nearest", False, 0.1, 10): (0.2880, 0.3115, 0.0404, 0.0308),
    ("nearest", False, 0.01, 1): (0.0247, 0.0363, 0.0536, 0.0209),
    ("nearest", True, 0.01, 10): (0.0047, 0.0050, 0.0056, 0.3342),
    ("nearest", True, 0.1, 10): (0.0320, 0.0406, 0.0361, 0.0355),
    ("nearest", True, 0.01, 1): (0.1888, 0.1126, 0.1130, 0.1313),
    ("pair", False, 0.01, 10): (0.0039, 0.0039, 0.0054, 0.0038),
    ("pair", False, 0.1, 10): (0.0331, 0.0330, 0.0281, 0.0343),
    ("pair", False, 0.01, 1): (0.0057, 0.0150, 0.0195, 0.0146),
    ("shared", False, 0.01, 10): (0.0132, 0.0125, 0.0238, 0.0217),
    ("shared", False, 0.1, 10): (0.0292, 0.0378, 0.0387, 0.0398),
    ("shared", False, 0.01, 1): (0.0464, 0.0403, 0.0365, 0.0487),
    ("shared", True, 0.01, 10): (0.0044, 0.0044, 0.0053, 0.0422),
    ("shared", True, 0.1, 10): (0.0278, 0.0342, 0.0358, 0.0579),
    ("shared", True, 0.01, 1): (0.1016, 0.0975, 0.0945, 0.1041),
    ("regression", False, 0.01, 1): (0.0031, 0.0035, 0.0040, 0.0080),
    ("regression", False, 1.0, 1): (0.2838, 0.2542, 0.2633, 0.2901),
}
# (method, passes, points, last w)
DRIFTING = {
    ("nearest", 100, 300, 4.5): (0.4252, 0.4084, 0.4060, 0.4360),
    ("pair", 100, 300, 4.5): (0.2880, 0.2624, 0.2481, 0.2348),
    ("shared", 100, 300, 4.5): (0.4176, 0.4296, 0.4422, 0.4767),
    ("nearest", 50, 100, 2.0): (0.1908, 0.1910, 0.1755, 0.1811),
    ("pair", 50, 100, 2.0): (0.1454, 0.1361, 0.1321, 0.1233),
    ("shared", 50, 100, 2.0): (0.1854, 0.1815, 0.1779, 0.1817),
}


def error(curve: np.ndarray, w: float = 1.0) -> float:
    """RMS distance of a curve on `GRID` from sin(wπx)."""
    return float(np.sqrt(np.mean(np.square(curve - np.sin(w * np.pi * GRID[:, 0])))))


def static_error(method: str, preset: bool, noise: float, passes: int, basis: str) -> float:
    """The mean of eight tests, each on 50 random points with uniform noise."""
    rng, steps = np.random.default_rng(0), 50 * passes if preset else None
    smoother = SequentialSmoother(
        method, basis, interval=(0, 1), stiffness=0, preset_steps=steps, passes=passes
    )
    x = rng.random((8, 50, 1))
    y = np.sin(np.pi * x[..., 0]) + rng.uniform(-noise, noise, (8, 50))
    return float(np.mean([error(smoother.fit(*test).predict(GRID)) for test in zip(x, y, strict=True)]))


def drifting_data(passes: int, points: int, last: float) -> tuple[np.ndarray, np.ndarray]:
    """Points [N, 1], and their targets [passes, N] as w rises evenly from 1."""
    x, w = np.linspace(0, 1, points), np.linspace(1, last, passes * points).reshape(passes, points)
    return x[:, None], np.sin(w * np.pi * x) + np.random.default_rng(0).uniform(-0.1, 0.1, w.shape)


def with_stored_residuals(method: str, basis: Basis, x: np.ndarray, passes: np.ndarray) -> np.ndarray:
    """The weights by the paper's formulas. S and P sum over all passes, Q over this pass's residuals."""
    values, weights, sums = basis.values(x), np.zeros(basis.size), np.zeros((basis.size, basis.size))
    for y in passes:
        residuals = np.zeros(len(y))
        for n, place in enumerate(basis.locate(x)[:, 0]):
            residuals[n] = y[n] - values[n] @ weights
            sums += np.outer(values[n], values[n])
            left = min(int(place), basis.count - 2)
            two, share = (
                slice(left, left + 2),
                np.round(place - left) if method == "nearest" else place - left,
            )
            q, s, along = residuals @ values[:, two], sums[two, two], np.array([1 - share, share])
            if method == "pair" and np.linalg.det(s) > 1e-9 * np.trace(s) ** 2:
                step = np.linalg.solve(s, q)
            else:
                step = along * (along @ q) / (along @ s @ along)
            weights[two] += step
            residuals[: n + 1] -= values[: n + 1, two] @ step
    return weights


def drifting_errors(method: str, passes: int, points: int, last: float, shape: str) -> list[float]:
    """At the end: by the paper's formulas, by the estimator, and by it with a memory of half a pass."""
    x, targets = drifting_data(passes, points, last)
    basis = Basis(shape, 10, np.zeros(1), np.ones(1))
    curves = [basis.values(GRID) @ with_stored_residuals(method, basis, x, targets)]
    for forgetting in (1.0, 1 - 2 / points):
        smoother = SequentialSmoother(method, shape, forgetting=forgetting)
        curves.append(smoother.fit(np.tile(x, (passes, 1)), targets.ravel()).predict(GRID))
    return [error(curve, last) for curve in curves]


def speeds() -> list[tuple[str, float, float]]:
    x = np.random.default_rng(0).random((10_000, 1))
    y = np.sin(np.pi * x[:, 0])
    splines, sgd = SplineTransformer(n_knots=10, degree=1).fit(x), SGDRegressor()
    learners = {name: SequentialSmoother(name, forgetting=0.99).fit(x, y).partial_fit for name in METHODS}
    learners["scikit-learn's splines and SGD"] = lambda x, y: sgd.partial_fit(splines.transform(x), y)
    rows = []
    for name, learn in learners.items():
        one, many = best_times(lambda f=learn: f(x[:1], y[:1]), lambda f=learn: f(x, y), seconds=0.3)
        rows.append((name, 1e6 * one, 1e6 * many / len(x)))
    return rows


def main() -> None:
    rows = []
    for (method, preset, noise, passes), theirs in STATIC.items():
        ours = [static_error(method, preset, noise, passes, basis) for basis in BASES]
        cells = [f"{a:.4f} ({b:.4f})" for a, b in zip(ours, theirs, strict=True)]
        rows.append((method + ", preset step" * preset, noise, passes, *cells))
    print_table(["Method", "Noise", "Passes", *BASES], rows)

    rows = []
    for key, theirs in DRIFTING.items():
        ours = np.array([drifting_errors(*key, basis) for basis in BASES])
        cells = [f"{a:.3f} ({b:.3f})" for a, b in zip(ours[:, 0], theirs, strict=True)]
        rows.append((key[0], key[3], *cells, *(f"{c.min():.3f} to {c.max():.3f}" for c in ours.T[1:])))
    print_table(["Method", "Last w", *BASES, "Estimator, never forgetting", "Estimator, forgetting"], rows)
    print_table(["partial_fit", "One point, µs", "In 10,000, µs a point"], speeds())


if __name__ == "__main__":
    main()
