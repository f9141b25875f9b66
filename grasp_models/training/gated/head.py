"""An ensemble as an ONNX graph.

Picking and averaging columns are written as products with constant matrices, which ONNX Runtime does several
times faster than slices and reductions over a short axis.
"""

import numpy as np
import onnx
from scipy.linalg import block_diag

from grasp_models.training.features import FEATURES
from grasp_models.training.fitted import WIDTHS
from grasp_models.training.gated import networks
from grasp_models.training.gated.ensemble import Ensemble
from grasp_models.training.gated.learning import Network
from grasp_models.training.graph import GraphBuilder


def ensemble_graph(ensemble: Ensemble) -> onnx.GraphProto:
    g = GraphBuilder({"features": FEATURES})
    contact, std = _add_contact(g, ensemble)
    events = g.op("Sigmoid", _add_networks(g, [net for event in ensemble.events for net in event]))
    means = block_diag(*(np.full((len(event), 1), 1 / len(event)) for event in ensemble.events))
    miss = g.op("Clip", g.op("MatMul", events, means[:, :3]), 0.0, 1.0)
    stability, stable = _add_stability(g, ensemble)
    outputs = {
        "joint_angles": g.op("Add", contact, g.op("Mul", miss, g.op("Sub", ensemble.closed_angle, contact))),
        "contact_angles": contact,
        "contact_std": std,
        "miss_probability": miss,
        "stability": stability,
        "stable_probability": stable,
        "collision_probability": g.op("Clip", g.op("MatMul", events, means[:, 3:]), 0.0, 1.0),
    }
    return g.graph({name: (tensor, WIDTHS[name]) for name, tensor in outputs.items()})


def _add_contact(g: GraphBuilder, ensemble: Ensemble) -> tuple[str, str]:
    """All the sheets of a finger's members are one mixture."""
    members, sheets = len(ensemble.angles[0]), ensemble.angles[0][0].weights[-1].shape[1] // 3
    outputs = _add_networks(g, [net for finger in ensemble.angles for net in finger])
    pick = [np.kron(np.eye(3 * members), np.eye(3 * sheets, sheets, -part * sheets)) for part in range(3)]
    by_finger = np.kron(np.eye(3), np.ones((members * sheets, 1)))

    means = g.op("MatMul", outputs, pick[0])
    log_scales = g.op("Gemm", outputs, pick[1], [networks.FIRST_LOG_SCALE])
    scales = g.op(
        "Add", g.op("Exp", g.op("Clip", log_scales, -networks.MOST_LOG_ODDS, 1.0)), networks.LEAST_SCALE
    )
    # A softmax within each network: a sheet's share is 1 / Σ exp(another's logit - its own).
    own_sheet, other_sheet = np.kron(np.eye(sheets), np.ones(sheets)), np.tile(np.eye(sheets), sheets)
    pairs, by_sheet = (np.kron(np.eye(3 * members), part) for part in (other_sheet - own_sheet, own_sheet.T))
    shares = _add_inverse_sums(g, g.op("MatMul", outputs, networks.SHEET_GAIN * pick[2] @ pairs), by_sheet)

    mean = g.op("MatMul", g.op("Mul", shares, means), by_finger / members)
    gaps = g.op("Gemm", mean, -by_finger.T, means)
    own = g.op("Mul", g.op("Mul", scales, scales), networks.SCALE_TO_VARIANCE)
    spreads = g.op("Mul", shares, g.op("Add", g.op("Mul", gaps, gaps), own))
    variance = g.op("MatMul", spreads, by_finger / members * (ensemble.widening * ensemble.angle_units) ** 2)
    contact = g.op("Gemm", mean, np.diag(ensemble.angle_units), ensemble.angle_centres)
    return g.op("Clip", contact, 0.0, ensemble.closed_angle), g.op("Sqrt", variance)


def _add_stability(g: GraphBuilder, ensemble: Ensemble) -> tuple[str, str]:
    outputs, members = _add_networks(g, ensemble.stability), len(ensemble.stability)
    logits, sizes = (g.op("MatMul", outputs, np.eye(2 * members)[:, column::2]) for column in range(2))
    probabilities, mean = g.op("Sigmoid", logits), np.full((members, 1), 1 / members)
    stabilities = g.op("Mul", probabilities, g.op("Softplus", sizes))
    stable = g.op("Clip", g.op("MatMul", probabilities, mean), 0.0, 1.0)
    return g.op("MatMul", stabilities, ensemble.stability_unit * mean), stable


def _add_networks(g: GraphBuilder, nets: list[Network]) -> str:
    """Their outputs, side by side."""
    parts = [(_add_sweep if net.kind == networks.SWEEP else _add_perceptron)(g, net) for net in nets]
    return g.op("Concat", *parts, axis=1)


def _add_perceptron(g: GraphBuilder, network: Network) -> str:
    first, *rest = network.weights
    x = g.op("Gemm", "features", networks.INPUT_GAIN * first[:-1], first[-1])
    for layer in rest:
        x = g.op("Gemm", g.op("Mul", x, g.op("Sigmoid", x)), layer[:-1], layer[-1])
    return x


def _add_sweep(g: GraphBuilder, network: Network) -> str:
    layer, gain, offset = map(np.asarray, networks.sweep_layer(network.weights))
    by_point = np.kron(np.eye(networks.POINTS), np.ones((networks.PLANES, 1)))
    inside = _add_inverse_sums(g, g.op("Gemm", "features", layer[:-1], layer[-1]), by_point)
    log_odds = g.op("Log", g.op("MatMul", inside, np.ones((networks.POINTS, 1))))
    return g.op("Add", g.op("Mul", log_odds, gain), offset)


def _add_inverse_sums(g: GraphBuilder, logs: str, groups: np.ndarray) -> str:
    """1 / Σ exp(logs) over each group of columns."""
    terms = g.op("Exp", g.op("Clip", logs, -networks.MOST_LOG_ODDS, networks.MOST_LOG_ODDS))
    return g.op("Reciprocal", g.op("MatMul", terms, groups))
