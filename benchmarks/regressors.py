"""The claims of the source papers on a noisy sinc: RVR's sparsity, and LS²-SVM's reduction and robust fit.

Errors are the MSE against the noiseless function, as means over fifty draws of the noise.
"""

import numpy as np
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.svm import SVR
from threadpoolctl import threadpool_limits

from benchmarks.timing import print_table
from grasp_models.geometry import Array
from grasp_models.regressors import RVR, LS2SVMRegressor
from grasp_models.regressors.column_choice import CHOICES

ROWS, NOISE, DRAWS = 200, 0.1, 50
GAMMA, C, SIZE = 0.1, 10.0, 12
GRID = np.linspace(-10, 10, 500)[:, None]


def noisy_sinc(seed: int, outliers: float = 0.0) -> tuple[Array, Array]:
    """Outliers are off by 1 to 3, ten to thirty times the noise."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-10, 10, (ROWS, 1))
    y = np.sinc(x[:, 0] / np.pi) + rng.normal(0, NOISE, ROWS)
    count = round(outliers * ROWS)
    y[:count] += rng.choice([-1, 1], count) * rng.uniform(1, 3, count)
    return x, y


def error(estimator) -> float:
    return float(np.mean((estimator.predict(GRID) - np.sinc(GRID[:, 0] / np.pi)) ** 2))


def sparsity(seed: int) -> list[list[float]]:
    """Vectors and error of SVR and RVR, each with its settings chosen by 3-fold cross-validation."""
    widths = {"gamma": [0.05, 0.1, 0.2]}
    grids = [(SVR(), {**widths, "C": [1, 3, 10], "epsilon": [0.01, 0.05, 0.1]}), (RVR(), widths)]
    searches = [GridSearchCV(*pair, cv=KFold(3), scoring="neg_mean_squared_error") for pair in grids]
    svr, rvr = (search.fit(*noisy_sinc(seed)).best_estimator_ for search in searches)
    return [[len(svr.support_), error(svr)], [len(rvr.centres_), error(rvr)]]


def reduction(seed: int) -> list[list[float]]:
    """Vectors and error of the full LS-SVM, classic pruning, and LS²-SVM with each choice of columns."""
    x, y = noisy_sinc(seed)
    full = LS2SVMRegressor(gamma=GAMMA, C=C, selection=None)
    fits = [LS2SVMRegressor(gamma=GAMMA, C=C, selection=name, max_vectors=SIZE).fit(x, y) for name in CHOICES]
    kept = np.isin(x[:, 0], fits[list(CHOICES).index("pruning")].centres_)
    pruned = LS2SVMRegressor(**full.get_params()).fit(x[kept], y[kept])  # forgets the other rows too
    return [[len(fit.centres_), error(fit)] for fit in (full.fit(x, y), pruned, *fits)]


def robustness(seed: int) -> list[list[float]]:
    """Errors of the plain and the robust fit, on clean rows and with 10% outliers."""
    fits = [LS2SVMRegressor(gamma=GAMMA, C=C, max_vectors=SIZE, robust=robust) for robust in (False, True)]
    return [[error(fit.fit(*noisy_sinc(seed, share))) for share in (0, 0.1)] for fit in fits]


def main() -> None:
    for measure, header, names in (
        (sparsity, ["Vectors", "MSE"], ["SVR", "RVR"]),
        (
            reduction,
            ["Vectors", "MSE"],
            ["LS-SVM", "classic pruning", *(f"LS²-SVM, `{name}`" for name in CHOICES)],
        ),
        (robustness, ["MSE, clean", "MSE, 10% outliers"], ["LS²-SVM", "LS²-SVM, robust"]),
    ):
        means = np.mean([measure(seed) for seed in range(DRAWS)], axis=0)
        print_table(
            ["Model", *header], ([name, *row] for name, row in zip(names, means.tolist(), strict=True))
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
