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
from grasp_models.training.gated.ensemble import NetworkEnsemble
from grasp_models.training.gated.networks import Network
from grasp_models.training.graph import GraphBuilder

_SPARE = -FEATURES % 16  # channels that fill the runtime's last block
_MOST = 30.0  # of an exponent


def ensemble_graph(ensemble: NetworkEnsemble) -> onnx.GraphProto:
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


def _add_networks(g: GraphBuilder, ensemble: NetworkEnsemble) -> tuple[str, Array]:
    """Rows [N, C], and the matrix [outputs, C] that gives all the networks' outputs from one of them.

    Only the differences of a mixture's logits matter. Leaving one out fits three fingers into 32 channels.
    """
    angles, (stability,) = [net for (net,) in ensemble.angles], ensemble.stability
    events, each = [net for (net,) in ensemble.events], ensemble.mixture_width
    lasts = [net.weights[-1][:, :each] for net in (*angles, stability, *events)]
    biases = np.hstack([last[-1] for last in lasts])
    last_logits = each * np.arange(1, len(angles) + 1) - 1
    differences = np.eye(len(biases))
    for last in last_logits:
        differences[last, last + 1 - each // 3 : last] = -1
    differences = np.delete(differences, last_logits, axis=1)

    padded = g.op("Pad", "features", [0, 0, 1, _SPARE])  # a spare pose too: a convolution refuses none
    image = g.op("Transpose", g.op("Unsqueeze", padded, [0, 1]), perm=[0, 3, 1, 2])
    if angles[0].kind == networks.TOUCHING_MIXTURE:
        hidden = _add_hidden(g, image, angles)
        parts = [
            hidden,
            _add_from_touches(g, image, hidden, angles, stability),
            _add_hidden(g, image, events),
        ]
        groups = [angles, [stability], events]
    else:
        groups = [
            list(alike) for _, alike in groupby([*angles, stability, *events], lambda net: net.kind.rectified)
        ]
        parts = [_add_hidden(g, image, group) for group in groups]
    weights = block_diag(*(last[:-1] for last in lasts)) @ differences
    ends = np.cumsum([sum(len(net.weights[-1]) - 1 for net in group) for group in groups])
    x = _add_sum(g, parts, np.split(weights, ends[:-1]), biases @ differences)
    rows = g.op("Slice", g.op("Squeeze", g.op("Transpose", x, perm=[0, 2, 3, 1]), [0, 1]), [0], [-1])
    return rows, np.delete(np.eye(len(biases)), last_logits, axis=1)


def _add_hidden(g: GraphBuilder, image: str, nets: list[Network]) -> str:
    """The last hidden layers of networks with one kind of activation, side by side."""

    def add(stack: list[list[Array]]) -> str:
        parts = []
        for (deep, _), alike in groupby(stack, lambda layers: (len(layers) > 1, layers[-1].shape)):
            group = list(alike)
            weights, (biases,) = np.split(np.hstack([layers[-1] for layers in group]), [-1])
            if deep:
                parts.append(
                    _add_convolution(g, add([layers[:-1] for layers in group]), weights, biases, len(group))
                )
            else:
                parts.append(_add_convolution(g, image, _for_image(weights), biases))
        x = g.op("Concat", *parts, axis=1) if len(parts) > 1 else parts[0]
        return g.op("Relu", x) if nets[0].kind.rectified else _add_silu(g, x)

    return add([net.weights[:-1] for net in nets])


def _add_from_touches(
    g: GraphBuilder, image: str, hidden: str, angles: list[Network], stability: Network
) -> str:
    """The last hidden layer of stability. The touches are linear in `hidden`, so they are never formed."""
    first, *later = stability.weights[:-1]
    touches = [net.weights[-1][:, -networks.TOUCH :] for net in angles]
    of_touches = networks.INPUT_GAIN * first[FEATURES:-1]
    weights = [_for_image(first[:FEATURES]), block_diag(*(touch[:-1] for touch in touches)) @ of_touches]
    x = _add_sum(
        g, [image, hidden], weights, first[-1] + np.hstack([touch[-1] for touch in touches]) @ of_touches
    )
    for layer in later:
        x = _add_convolution(g, _add_silu(g, x), layer[:-1], layer[-1])
    return _add_silu(g, x)


def _for_image(weights: Array) -> Array:
    return np.pad(networks.INPUT_GAIN * weights, ((0, _SPARE), (0, 0)))


def _add_silu(g: GraphBuilder, x: str) -> str:
    return g.op("Mul", x, g.op("Sigmoid", x))


def _add_sum(g: GraphBuilder, images: list[str], weights: list[Array], biases: Array) -> str:
    """One layer on several images. The runtime adds as it convolves, so joining them would cost more."""
    x = _add_convolution(g, images[0], weights[0], biases)
    for image, matrix in zip(images[1:], weights[1:], strict=True):
        x = g.op("Add", _add_convolution(g, image, matrix, 0 * biases), x)
    return x


def _add_convolution(g: GraphBuilder, image: str, weights: Array, biases: Array, groups: int = 1) -> str:
    return g.op("Conv", image, weights.T[:, :, None, None], biases, group=groups)
