"""A quickly trained model of the angles alone, which says where more rows would teach the most."""

from dataclasses import dataclass, replace

import numpy as np

from grasp_models.geometry import Array
from grasp_models.model import open_session, run_in_chunks
from grasp_models.training.fitted import Examples
from grasp_models.training.gated.head import ensemble_graph
from grasp_models.training.gated.labels import measured_labels
from grasp_models.training.gated.recipe import single_recipe
from grasp_models.training.gated.teaching import fit_ensemble
from grasp_models.training.graph import to_model
from grasp_models.travel import travel_scale

_EFFORT = 0.3


@dataclass(frozen=True, eq=False)
class Scout:
    content: bytes  # an ONNX model of the features
    angle_units: Array  # [fingers] rad
    scale: float  # `travel_scale`

    @classmethod
    def fit(cls, examples: Examples, seed: int) -> "Scout":
        labels = replace(measured_labels(examples), touches=None)
        recipe = single_recipe(int(examples.table.valid.sum()), _EFFORT, simulated=True)
        labels.stability[:] = np.nan
        recipe = replace(recipe, stability=replace(recipe.stability, hidden=(1,)))
        ensemble = fit_ensemble(labels, recipe, seed)
        content = to_model(ensemble_graph(ensemble)).SerializeToString()
        return cls(content, ensemble.angle_units, travel_scale(examples.closed_angle))

    def doubt(self, features: Array) -> Array:
        """[N]: about the error of the angles in rad, which is what a new row there could teach."""
        names = ["miss_probability", "contact_std", "collision_probability"]
        miss, std, collision = run_in_chunks(open_session(self.content), names, "features", features)
        near_edge = np.sqrt(miss * (1 - miss))  # the root reaches a little past the boundary
        jump = (np.minimum(std, self.angle_units.astype(np.float32)) / self.scale) ** 1.5
        return (near_edge / (1 + 2 * near_edge) + 4 * (1 - miss) * jump).sum(axis=1) * (1 - collision[:, 0])
