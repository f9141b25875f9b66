"""An ensemble of one network for each job, as an ONNX graph.

Networks with the same layers run as one stack of grouped 1×1 convolutions over an image whose pixels are the
poses. That takes under half the operators of separate matrix products, and ONNX Runtime keeps such an image
in its fastest layout throughout. Picking and summing columns are products with constant matrices, which it
does several times faster than slices and reductions over a short axis.
"""

import numpy as np
import onnx
from scipy.linalg import block_diag

from grasp_models.geometry import Array
from grasp_models.training.features import FEATURES
from grasp_models.training.fitted import output_widths
from grasp_models.training.gated import networks
from grasp_models.training.gated.ensemble import Ensemble
from grasp_models.training.gated.networks import Network
from grasp_models.training.graph import GraphBuilder

_SPARE = -FEATURES % 16  # channels that fill the runtime's last block


def ensemble_graph(ensemble: Ensemble) -> onnx.GraphProto:
    g = GraphBuilder({"features": FEATURES})
    fingers = len(ensemble.angles)
    padded = g.op("Pad", "features", [0, 0, 1, _SPARE])  # a spare pose too: a convolution refuses none
    image = g.op("Transpose", g.op("Unsqueeze", padded, [0, 1]), perm=[0, 3, 1, 2])
    contact, std = _add_contact(g, _add_stack(g, image, ensemble.angles), ensemble)
    events = _add_chance(g, _add_stack(g, image, ensemble.events))
    miss, collision = g.ops("Split", 2, events, [fingers, 1], axis=1)
    logit, size = g.ops("Split", 2, _add_stack(g, image, [ensemble.stability]), axis=1)
    stable = _add_chance(g, logit)
    outputs = {
        "joint_angles": g.op("Add", contact, g.op("Mul", miss, g.op("Sub", ensemble.closed_angle, contact))),
        "contact_angles": contact,
        "contact_std": std,
        "miss_probability": miss,
        "stability": g.op("Mul", g.op("Mul", stable, g.op("Softplus", size)), [[ensemble.stability_unit]]),
        "stable_probability": stable,
        "collision_probability": collision,
    }
    return g.graph({name: (tensor, output_widths(fingers)[name]) for name, tensor in outputs.items()})


def _add_stack(g: GraphBuilder, image: str, jobs: list[list[Network]]) -> str:
    """The outputs of each job's one network, side by side: [N, jobs × outputs]."""

    def convolve(x: str, weights: Array, layers: tuple[Array, ...], groups: int = 1) -> str:
        biases = np.hstack([layer[-1] for layer in layers])
        return g.op("Conv", x, weights.T[:, :, None, None], biases, group=groups)

    def activate(x: str) -> str:
        return g.op("Mul", x, g.op("Sigmoid", x))

    first, *middle, last = zip(*(network.weights for (network,) in jobs), strict=True)
    x = convolve(image, np.pad(networks.INPUT_GAIN * np.hstack(first)[:-1], ((0, _SPARE), (0, 0))), first)
    for layers in middle:
        x = convolve(activate(x), np.hstack(layers)[:-1], layers, len(jobs))
    x = convolve(activate(x), block_diag(*(layer[:-1] for layer in last)), last)
    rows = g.op("Squeeze", g.op("Transpose", x, perm=[0, 2, 3, 1]), [0, 1])
    return g.op("Slice", rows, [0], [-1])


def _add_chance(g: GraphBuilder, logits: str) -> str:
    return g.op("Clip", g.op("Sigmoid", logits), 0.0, 1.0)  # the runtime's sigmoid overshoots by a rounding


def _add_contact(g: GraphBuilder, outputs: str, ensemble: Ensemble) -> tuple[str, str]:
    """The mean and the standard deviation of each finger's mixture, as in `networks.moments`."""
    components, most = ensemble.angles[0][0].weights[-1].shape[1] // 3, networks.MOST_LOG_ODDS
    each_finger = np.eye(len(ensemble.angles))
    pick = [np.kron(each_finger, np.eye(3 * components, components, -part * components)) for part in range(3)]
    by_finger = np.kron(each_finger, np.ones((components, 1)))

    means = g.op("MatMul", outputs, pick[0])
    gain = np.log(networks.SCALE_TO_VARIANCE) / 2  # from a component's scale to its standard deviation
    log_stds = g.op(
        "Clip", g.op("Gemm", outputs, pick[1], [networks.FIRST_LOG_SCALE + gain]), -most, 1 + gain
    )
    stds = g.op("Add", g.op("Exp", log_stds), networks.LEAST_SCALE * np.exp(gain))
    # A softmax for each finger: a component's share is 1 / Σ exp(another's logit - its own).
    own, other = np.kron(np.eye(components), np.ones(components)), np.tile(np.eye(components), components)
    pairs, by_component = (np.kron(each_finger, part) for part in (other - own, own.T))
    leads = g.op("Clip", g.op("MatMul", outputs, networks.COMPONENT_GAIN * pick[2] @ pairs), -most, most)
    sums = g.op("MatMul", g.op("Exp", leads), by_component)

    mean = g.op("MatMul", g.op("Div", means, sums), by_finger)
    gaps = g.op("Gemm", mean, -by_finger.T, means)
    spreads = g.op("Div", g.op("Add", g.op("Mul", gaps, gaps), g.op("Mul", stds, stds)), sums)
    variance = g.op("MatMul", spreads, by_finger * (ensemble.widening * ensemble.angle_units) ** 2)
    contact = g.op("Gemm", mean, np.diag(ensemble.angle_units), ensemble.angle_centres)
    return g.op("Clip", contact, 0.0, ensemble.closed_angle), g.op("Sqrt", variance)
