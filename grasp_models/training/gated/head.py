"""An ensemble of one network for each job, as an ONNX graph.

A single pose's time goes by the number of operators, so they are few. Layers of the same shape run as one
grouped 1×1 convolution over an image whose pixels are the poses, which ONNX Runtime keeps in its fastest
layout throughout. One exponential serves every scale, softmax and sigmoid. Picking and summing columns are
products with constant matrices, which it does several times faster than slices and reductions.
"""

from itertools import groupby

import numpy as np
import onnx
from scipy.linalg import block_diag

from grasp_models.geometry import Array
from grasp_models.training.features import FEATURES
from grasp_models.training.fitted import output_widths
from grasp_models.training.gated import networks
from grasp_models.training.gated.ensemble import Ensemble
from grasp_models.training.graph import GraphBuilder

_SPARE = -FEATURES % 16  # channels that fill the runtime's last block
_MOST = 30.0  # of an exponent


def ensemble_graph(ensemble: Ensemble) -> onnx.GraphProto:
    g, fingers = GraphBuilder({"features": FEATURES}), len(ensemble.angles)
    rows, columns = _add_networks(g, ensemble)
    mixtures, (closure, size), events = np.split(columns, [-fingers - 3, -fingers - 1])
    events = np.vstack([events, closure])
    centres, log_scales, logits = np.moveaxis(mixtures.reshape(fingers, 3, -1, columns.shape[1]), 1, 0)
    count, width = logits.shape[1] * fingers, columns.shape[1]
    by_finger = np.kron(np.eye(fingers), np.ones((logits.shape[1], 1)))

    # A component's share is 1 / (1 + Σ exp(another's logit - its own)), and a chance 1 / (1 + exp(-logit)).
    own, other = np.nonzero(by_finger @ by_finger.T - np.eye(count))
    logits = networks.COMPONENT_GAIN * logits.reshape(count, width)
    exponents = np.vstack([log_scales.reshape(count, width), logits[other] - logits[own], -events, size])
    # The scales' exponents are raised, so that their upper limit is the one that all exponents share.
    raised = np.repeat([networks.FIRST_LOG_SCALE - 1 + _MOST, 0], [count, len(exponents) - count])
    powers = g.op("Exp", g.op("Clip", g.op("Gemm", rows, exponents.T, raised), -_MOST, _MOST))
    scales, rivals, odds, (growth,) = np.split(
        np.eye(len(exponents)), np.cumsum([count, len(own), len(events)])
    )
    sums = np.vstack([np.eye(count)[:, own] @ rivals, odds, odds[-1]])
    over = np.r_[np.ones(len(sums) - 1), 1 / max(ensemble.stability_unit, 1e-20)]
    chances = g.op("Reciprocal", g.op("Gemm", powers, sums.T * over, over))
    shares, miss, collision, stable, unit = g.ops("Split", 5, chances, [count, fingers, 1, 1, 1], axis=1)

    # The mean and the standard deviation of each finger's mixture, as in `networks.moments`.
    units = by_finger @ ensemble.angle_units
    means = g.op("Gemm", rows, centres.reshape(count, width).T * units, by_finger @ ensemble.angle_centres)
    mean = g.op("MatMul", g.op("Mul", means, shares), by_finger)
    gaps = g.op("Gemm", mean, -by_finger.T, means)
    units = units * np.sqrt(networks.SCALE_TO_VARIANCE)
    stds = g.op("Gemm", powers, scales.T * np.exp(1 - _MOST) * units, networks.LEAST_SCALE * units)
    spreads = g.op("Mul", g.op("Add", g.op("Mul", gaps, gaps), g.op("Mul", stds, stds)), shares)
    contact = g.op("Clip", mean, 0.0, ensemble.closed_angle)
    outputs = {
        "joint_angles": g.op("Add", contact, g.op("Mul", miss, g.op("Sub", ensemble.closed_angle, contact))),
        "contact_angles": contact,
        "contact_std": g.op("Sqrt", g.op("MatMul", spreads, by_finger * ensemble.widening**2)),
        "miss_probability": miss,
        "stability": g.op("Mul", unit, g.op("Log", g.op("Gemm", powers, growth[:, None], [1.0]))),
        "stable_probability": stable,
        "collision_probability": collision,
    }
    return g.graph({name: (tensor, output_widths(fingers)[name]) for name, tensor in outputs.items()})


def _add_networks(g: GraphBuilder, ensemble: Ensemble) -> tuple[str, Array]:
    """Rows [N, C], and the matrix [outputs, C] that gives all the networks' outputs from one of them.

    Only the differences of a mixture's logits matter. Leaving one out fits three fingers into 32 channels.
    """
    stack = [network.weights for (network,) in (*ensemble.angles, ensemble.stability, *ensemble.events)]
    weights, biases = block_diag(*(net[-1][:-1] for net in stack)), np.hstack([net[-1][-1] for net in stack])
    each = stack[0][-1].shape[1]
    last_logits = each * np.arange(1, len(ensemble.angles) + 1) - 1
    differences = np.eye(len(biases))
    for last in last_logits:
        differences[last, last + 1 - each // 3 : last] = -1
    differences = np.delete(differences, last_logits, axis=1)
    padded = g.op("Pad", "features", [0, 0, 1, _SPARE])  # a spare pose too: a convolution refuses none
    image = g.op("Transpose", g.op("Unsqueeze", padded, [0, 1]), perm=[0, 3, 1, 2])
    hidden = _add_hidden(g, image, [net[:-1] for net in stack])
    x = _add_convolution(g, hidden, weights @ differences, biases @ differences)
    rows = g.op("Slice", g.op("Squeeze", g.op("Transpose", x, perm=[0, 2, 3, 1]), [0, 1]), [0], [-1])
    return rows, np.delete(np.eye(len(biases)), last_logits, axis=1)


def _add_hidden(g: GraphBuilder, image: str, stack: list[list[Array]]) -> str:
    """The last of each network's layers, activated and side by side."""
    parts = []
    for (deep, _), alike in groupby(stack, lambda layers: (len(layers) > 1, layers[-1].shape)):
        group = list(alike)
        weights, (biases,) = np.split(np.hstack([layers[-1] for layers in group]), [-1])
        if deep:
            below = _add_hidden(g, image, [layers[:-1] for layers in group])
            parts.append(_add_convolution(g, below, weights, biases, len(group)))
        else:
            weights = np.pad(networks.INPUT_GAIN * weights, ((0, _SPARE), (0, 0)))
            parts.append(_add_convolution(g, image, weights, biases))
    x = g.op("Concat", *parts, axis=1) if len(parts) > 1 else parts[0]
    return g.op("Mul", x, g.op("Sigmoid", x))


def _add_convolution(g: GraphBuilder, image: str, weights: Array, biases: Array, groups: int = 1) -> str:
    return g.op("Conv", image, weights.T[:, :, None, None], biases, group=groups)
