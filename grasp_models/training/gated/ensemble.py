"""All the networks of one region, and the outputs that they give together."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from grasp_models.geometry import Array
from grasp_models.training.fitted import Outputs
from grasp_models.training.gated import networks
from grasp_models.training.gated.compiling import quick_jit
from grasp_models.training.gated.networks import Network

_moments, _stability = quick_jit(networks.moments), quick_jit(networks.stability)


def with_predicted_touches(features: Array, angles: list[list[Network]]) -> Array:
    """The features, and after them each finger's touch if its network gives one."""
    touching = [net for net, *_ in angles if net.kind == networks.TOUCHING_MIXTURE]
    return np.hstack([features, *(net(features)[:, -networks.TOUCH :] for net in touching)])


@dataclass(frozen=True, eq=False)
class NetworkEnsemble:
    angles: list[list[Network]]  # for each finger
    events: list[list[Network]]  # each finger's miss, then collision
    stability: list[Network]  # of `with_predicted_touches`
    angle_centres: Array  # [fingers] rad, and
    angle_units: Array  # [fingers] rad: what the angle networks' outputs are measured from and in
    stability_unit: float
    closed_angle: float
    widening: float = 1.0  # of `contact_std`, set from held-out rows
    most_stable: float = np.inf  # the limit of a teacher's stability; a graph has none

    @property
    def mixture_width(self) -> int:
        """How many of an angle network's first outputs describe its mixture."""
        net = self.angles[0][0]
        return net.weights[-1].shape[1] - networks.TOUCH * (net.kind == networks.TOUCHING_MIXTURE)

    def predict(self, features: Array) -> Outputs:
        width, inputs = self.mixture_width, with_predicted_touches(features, self.angles)
        # [finger, member, mean or variance, N]
        moments = np.array(
            [[_moments(net(features)[:, :width]) for net in finger] for finger in self.angles], float
        )
        means, variances = moments[:, :, 0], moments[:, :, 1]
        contact = (self.angle_centres + self.angle_units * means.mean(axis=1).T).clip(0, self.closed_angle)
        std = self.angle_units * np.sqrt(variances.mean(axis=1) + means.var(axis=1)).T
        events = np.hstack(
            [np.mean([expit(net(features)) for net in event], axis=0) for event in self.events]
        )
        stability, stable = np.mean([_stability(net(inputs)) for net in self.stability], axis=0)
        return {
            "joint_angles": contact + events[:, :-1] * (self.closed_angle - contact),
            "contact_angles": contact,
            "contact_std": self.widening * std,
            "miss_probability": events[:, :-1],
            "stability": (self.stability_unit * stability[:, None]).clip(max=self.most_stable),
            "stable_probability": stable[:, None],
            "collision_probability": events[:, -1:],
        }
