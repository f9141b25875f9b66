"""A study's results, gathered by object and method."""

from collections.abc import Sequence

import numpy as np

from grasp_models.geometry import Array
from grasp_models.training.study.trials import Result


class Summary:
    def __init__(self, results: Sequence[Result]) -> None:
        self.results = results
        self.objects = list(dict.fromkeys(result["object"] for result in results))
        self.methods = list(dict.fromkeys(result["method"] for result in results))

    def select(self, name: str, **wanted: object) -> Array:
        """One figure of each fit that matches; by default of those on all the rows of their fold."""
        conditions = ({"share": 1.0} | wanted).items()
        return np.array([r[name] for r in self.results if all(r[key] == value for key, value in conditions)])

    def by_object(self, name: str) -> Array:
        """[objects, methods]: the mean over the folds."""
        return np.array(
            [[self.select(name, object=o, method=m).mean() for m in self.methods] for o in self.objects]
        )

    def histograms(self, method: str) -> Array:
        """[fingers + 1, bins]: the share of test rows in each bin of signed error, over all objects."""
        counts = self.select("histograms", method=method).sum(axis=0)
        return counts / counts.sum(axis=1, keepdims=True)

    def learning_curve(self, name: str, method: str) -> tuple[Array, Array]:
        """Rows and error in the first fold, as means over the objects large enough for every share."""
        shares = sorted({result["share"] for result in self.results})
        objects = self.select("object", method=method, share=shares[0], half="even", fold=1)
        fits = [{"method": method, "share": share, "half": "even", "fold": 1} for share in shares]
        rows, errors = (
            np.array([np.mean([self.select(figure, object=o, **fit) for o in objects]) for fit in fits])
            for figure in ("fit_rows", name)
        )
        return rows, errors
