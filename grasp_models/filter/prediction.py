"""A model's outputs at the filter's states, which are deviations from one pose, for several palms at once."""

import numpy as np

from grasp_models import geometry
from grasp_models.filter.prior import symmetries
from grasp_models.geometry import Array
from grasp_models.model import GraspModel

# Rows of a `predicted` array [14, K, N]. TRUST is 1 where the model is believed, and otherwise 0.
_OUTPUTS = (
    *("contact_angles", "contact_std", "miss_probability"),
    *("collision_probability", "in_region", "stability", "stable_probability"),
)
ANGLE, STD, MISS = slice(0, 3), slice(3, 6), slice(6, 9)
COLLISION, INSIDE, STABILITY, STABLE, TRUST = range(9, 14)


class Views:
    """The object near `anchor`, from palms [K, 7]. Each view is linear in a state's shift and quaternion."""

    def __init__(self, anchor: Array, palms: Array) -> None:
        back = geometry.invert(palms)[:, 3:]
        self._maps = np.zeros((len(palms), 7, 7), np.float32)
        self._maps[:, :3, :3] = geometry.to_matrix(palms[:, 3:])
        self._maps[:, 3:, 3:] = geometry.quaternion_product(
            back[:, None], geometry.quaternion_product(np.eye(4), anchor[3:])
        )
        self._origins = geometry.rotate(back, anchor[:3] - palms[:, :3])[:, None].astype(np.float32)

    def poses(self, states: Array, first: int = 0) -> Array:
        """The object in each palm from `first` on, [k, N, 7], at states [k or 1, 6, N]."""
        parts = np.empty((len(states), 7, states.shape[-1]), np.float32)
        parts[:, :6] = states
        angle = np.sqrt(np.einsum("kin,kin->kn", parts[:, 3:6], parts[:, 3:6])) + np.float32(1e-20)
        parts[:, 3:6] *= (np.sin(angle / 2) / angle)[:, None]
        parts[:, 6] = np.cos(angle / 2)
        poses = parts.swapaxes(1, 2) @ self._maps[first:]
        poses[..., :3] += self._origins[first:]
        return poses


def predict(model: GraspModel, poses: Array) -> Array:
    """[14, K, N] at poses [K, N, 7]."""
    predicted = np.empty((14, poses.shape[0] * poses.shape[1]), np.float32)
    np.concatenate([output.T for output in model.run(poses, _OUTPUTS, check=False)], out=predicted[:TRUST])
    predicted[TRUST] = predicted[INSIDE]
    if not np.isfinite(predicted).all():  # a foreign model, far from its training: count that as outside
        predicted[:, ~np.isfinite(predicted).all(axis=0)] = 0
    return predicted.reshape(14, *poses.shape[:2])


def beyond(model: GraspModel, poses: Array) -> Array:
    """How far poses [N, 7] are outside the nearest region, in its half widths."""
    twins = (
        geometry.compose(poses, symmetries(model)[:, None]) if model.info.object.symmetries else poses[None]
    )
    return (
        np.min([np.abs(region.to_unit(twins)).max(axis=2) for region in model.info.regions], axis=(0, 1)) - 1
    )
