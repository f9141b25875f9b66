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


@dataclass(frozen=True, eq=False)
class Ensemble:
    angles: list[list[Network]]  # for each finger
    events: list[list[Network]]  # each finger's miss, then collision
    stability: list[Network]
    angle_centres: Array  # [fingers] rad, and
    angle_units: Array  # [fingers] rad: what the angle networks' outputs are measured from and in
    stability_unit: float
    closed_angle: float
    widening: float = 1.0  # of `contact_std`, set from held-out rows

    def predict(self, features: Array) -> Outputs:
        # [finger, member, mean or variance, N]
        moments = np.array([[_moments(net(features)) for net in finger] for finger in self.angles], float)
        means, variances = moments[:, :, 0], moments[:, :, 1]
        contact = (self.angle_centres + self.angle_units * means.mean(axis=1).T).clip(0, self.closed_angle)
        std = self.angle_units * np.sqrt(variances.mean(axis=1) + means.var(axis=1)).T
        events = np.hstack(
            [np.mean([expit(net(features)) for net in event], axis=0) for event in self.events]
        )
        stability, stable = np.mean([_stability(net(features)) for net in self.stability], axis=0)
        return {
            "joint_angles": contact + events[:, :-1] * (self.closed_angle - contact),
            "contact_angles": contact,
            "contact_std": self.widening * std,
            "miss_probability": events[:, :-1],
            "stability": self.stability_unit * stability[:, None],
            "stable_probability": stable[:, None],
            "collision_probability": events[:, -1:],
        }
