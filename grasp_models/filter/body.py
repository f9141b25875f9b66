"""A model as the filter sees it: from a frame inside the part, wherever its mesh has its origin."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.model import GraspModel

# Rows of a `predicted` array [5 + 3F, ...]. TRUST is 1 where the model is believed, and otherwise 0.
TRUST, COLLISION, INSIDE, STABILITY, STABLE = range(5)
_OUTPUTS = (
    *("collision_probability", "in_region", "stability", "stable_probability"),
    *("contact_angles", "contact_std", "miss_probability"),
)


def fingers(predicted: Array) -> Array:
    """The contact angles, their standard deviations and the chances of a miss: [3, F, ...]."""
    return predicted[5:].reshape(3, -1, *predicted.shape[1:])


def symmetries(model: GraspModel) -> Array:
    """[S, 7], the identity first."""
    return np.array([geometry.IDENTITY, *model.info.object.symmetries])


def pivot_of(model: GraspModel) -> Array:
    """The frame [7] that the part turns about, in the mesh's frame."""
    return geometry.join(model.info.regions[0].pivot, geometry.IDENTITY[3:])


@dataclass(frozen=True, eq=False)
class Body:
    """The filter's poses are those of the pivot, where a Gaussian in position and angle is a compact cloud.

    `twin` is a symmetry of the part. The camera and the results name its pose one way; composed with `twin`,
    it is named as the model has it resting on the table.
    """

    model: GraspModel
    twin: Array  # [7]
    face: int = 0  # of the model's `faces`, on which it rests

    @cached_property
    def frame(self) -> Array:
        """The filter's frame [7], in the one that the camera and the results use."""
        return geometry.compose(self.twin, pivot_of(self.model))

    @cached_property
    def _mesh(self) -> Array | None:
        pivot = pivot_of(self.model)
        return geometry.invert(pivot) if pivot[:3].any() else None

    def reported(self, poses: Array) -> Array:
        """The filter's poses [..., 7] as the results give them."""
        if np.array_equal(self.frame, geometry.IDENTITY):
            return poses
        return geometry.compose(poses, geometry.invert(self.frame))

    def to_mesh(self, poses: Array) -> Array:
        """The filter's poses [..., 7] as the model takes them."""
        return poses if self._mesh is None else geometry.compose(poses, self._mesh)

    def from_mesh(self, poses: Array) -> Array:
        return poses if self._mesh is None else geometry.compose(poses, pivot_of(self.model))

    def predict(self, in_palm: Array) -> Array:
        """The fixed-part model's outputs [5 + 3F, ...] at the filter's poses [..., 7] in the palm."""
        outputs = self.model.run(self.to_mesh(in_palm), _OUTPUTS, check=False)
        predicted = np.empty((5 + 3 * outputs[-1].shape[1], len(outputs[0])), np.float32)
        np.concatenate([output.T for output in outputs], out=predicted[1:])
        predicted[TRUST] = predicted[INSIDE]
        if not np.isfinite(predicted).all():  # a foreign model, far from its training: count that as outside
            predicted[:, ~np.isfinite(predicted).all(axis=0)] = 0
        return predicted.reshape(-1, *in_palm.shape[:-1])

    def beyond(self, in_palm: Array) -> Array:
        """How far poses [N, 7] in the palm are outside the nearest region, in its half widths."""
        poses, info = self.to_mesh(in_palm), self.model.info
        twins = (
            geometry.compose(poses, symmetries(self.model)[:, None])
            if info.object.symmetries
            else poses[None]
        )
        return np.min([np.abs(region.to_unit(twins)).max(axis=2) for region in info.regions], axis=(0, 1)) - 1
