"""The fitted motion as the three ONNX models that `GraspModel` runs. Tensors are [channels, N]."""

import numpy as np
import onnx

from grasp_models.geometry import Array
from grasp_models.model import MOTION_GRAPHS
from grasp_models.training.graph import GraphBuilder, to_model
from grasp_models.training.motion import networks
from grasp_models.training.motion.fit import FittedMotion, Scaling
from grasp_models.training.motion.frames import TableView
from grasp_models.training.motion.trainer import INPUT_LIMIT, MotionNetwork

_MOST_NOISE = 8.0  # standard deviations


def motion_graphs(motion: FittedMotion) -> dict[str, bytes]:
    """The bytes of each of `MOTION_GRAPHS`."""
    graphs = {"grip": _grip(motion), "release": _release(motion), "hold": _hold(motion)}
    return {name: to_model(graph).SerializeToString() for name, graph in graphs.items()}


def _grip(motion: FittedMotion) -> onnx.GraphProto:
    g, view, features, log_mass = _start("grip", motion)
    move = _add_draw(g, motion.grip, motion.scaling, [features, log_mass])
    return g.graph({"gripped": (motion.frames.add_moved(g, view, move), 7)})


def _release(motion: FittedMotion) -> onnx.GraphProto:
    g, view, features, log_mass = _start("release", motion)
    gripped, scaling = motion.frames.add_move(g, view, "gripped"), motion.scaling
    seen = g.op("Div", gripped, scaling.move_units[:, None])
    rest = _add_draw(g, motion.release, scaling, [features, log_mass, seen])
    move = g.op("Gemm", scaling.settling, gripped, rest)
    return g.graph({"resting": (motion.frames.add_moved(g, view, move), 7)})


def _hold(motion: FittedMotion) -> onnx.GraphProto:
    """As `networks.log_hold`."""
    g, view, features, log_mass = _start("hold", motion)
    seen = g.op("Div", motion.frames.add_move(g, view, "gripped"), motion.scaling.move_units[:, None])
    caught, limit, sharpness = g.ops(
        "Split", 3, _add_network(g, motion.hold.layers, [features, seen]), axis=0
    )
    sharpness = g.op("Add", g.op("Softplus", sharpness), 1.0)
    light = g.op("Sigmoid", g.op("Mul", sharpness, g.op("Sub", limit, log_mass)))
    chance = g.op("Clip", g.op("Mul", g.op("Sigmoid", caught), light), 0.0, 1.0)
    return g.graph({"hold_probability": (g.op("Transpose", chance), 1)})


def _start(name: str, motion: FittedMotion) -> tuple[GraphBuilder, TableView, str, str]:
    """A graph with its inputs, the view of `before`, its scaled features, and the scaled mass."""
    g, scaling = GraphBuilder({key: 1 if key == "mass" else 7 for key in MOTION_GRAPHS[name]}), motion.scaling
    view = motion.frames.add_view(g, "before")
    features = _add_inputs(g, view.features, scaling)
    mass = g.op("Clip", g.op("Transpose", "mass"), *map(float, scaling.mass_range))
    return g, view, features, g.op("Sub", g.op("Log", mass), np.log(scaling.mass_range).mean())


def _add_inputs(g: GraphBuilder, features: str, scaling: Scaling) -> str:
    """As `Scaling.inputs`."""
    (count, width), gains = scaling.feature_centres.shape, 1 / scaling.feature_scales
    offsets = g.op(
        "Gemm",
        np.tile(np.diag(gains), (count, 1)),
        features,
        (-gains * scaling.feature_centres).reshape(-1, 1),
    )
    blocks = np.repeat(np.eye(count), width, axis=1)
    index = g.op("ArgMin", g.op("MatMul", blocks, g.op("Mul", offsets, offsets)), axis=0)
    nearest = g.op("Cast", g.op("Equal", index, np.arange(count)[:, None]), to=onnx.TensorProto.FLOAT)
    return g.op("Concat", nearest, g.op("Mul", offsets, g.op("MatMul", blocks.T, nearest)), axis=0)


def _add_network(g: GraphBuilder, layers: list[Array], inputs: list[str]) -> str:
    """As `networks.forward`."""
    x = first = g.op("Clip", g.op("Concat", *inputs, axis=0), -INPUT_LIMIT, INPUT_LIMIT)
    *hidden, last, linear = layers
    for layer in hidden:
        x = g.op("Gemm", layer[:-1].T, x, layer[-1:].T)
        x = g.op("Mul", x, g.op("Sigmoid", x))
    return g.op("Gemm", np.vstack([last[:-1], linear[:-1]]).T, g.op("Concat", x, first, axis=0), last[-1:].T)


def _add_draw(g: GraphBuilder, mixture: MotionNetwork, scaling: Scaling, inputs: list[str]) -> str:
    """The moves [6, N] that the input `noise` draws from the mixture."""
    count = mixture.layers[-1].shape[1] // (networks.PARAMETERS + 1)
    outputs = _add_network(g, mixture.layers, inputs)
    logits, parameters = g.ops("Split", 2, outputs, [count, count * networks.PARAMETERS], axis=0)
    noise = g.op("Clip", g.op("Transpose", "noise"), -_MOST_NOISE, _MOST_NOISE)
    normal, choice = g.ops("Split", 2, noise, [6, 1], axis=0)
    chosen = g.op("Unsqueeze", _add_choice(g, logits, choice, count), [1])
    stacked = g.op("Reshape", parameters, [count, networks.PARAMETERS, -1])
    parameters = g.op("ReduceSum", g.op("Mul", stacked, chosen), [0], keepdims=0)
    means, log_scales, entries = g.ops("Split", 3, parameters, [6, 6, 15], axis=0)

    rising = g.op("Exp", g.op("Mul", normal, networks.TAIL))
    twice_sinh = g.op("Sub", rising, g.op("Reciprocal", rising))  # the runtime's Sinh is several times slower
    scales = g.op("Mul", g.op("Exp", g.op("Clip", log_scales, *networks.LOG_SCALES)), twice_sinh)
    own = g.op("Mul", scales, mixture.widening / (2 * networks.TAIL))
    coupled = g.op("Mul", entries, g.op("Gather", own, networks.COLUMNS))
    move = g.op("Gemm", np.eye(6)[:, networks.ROWS], coupled, g.op("Add", means, own))
    return g.op("Mul", move, scaling.move_units[:, None])


def _add_choice(g: GraphBuilder, logits: str, normal: str, count: int) -> str:
    """One-hot [K, N]: the component in whose share of 0 to 1 the normal's cumulative probability falls.

    Zero noise falls at one half, which lies in any component that is likelier than the rest together.
    """
    most = networks.MOST_LOG_ODDS
    leads = g.op("MatMul", networks.GATE_GAIN * (np.eye(count) - 1 / count), logits)
    odds = g.op("Exp", g.op("Clip", leads, -most, most))
    # The edges between the components, and the noise, both on a scale from -1 to 1.
    edges = g.op("MatMul", 2 * np.tri(count - 1, count) - 1, odds)
    edges = g.op("Div", edges, g.op("MatMul", np.ones((1, count)), odds))
    past = g.op("Greater", g.op("Erf", g.op("Mul", normal, np.sqrt(0.5))), edges)
    steps = np.eye(count, count - 1, -1) - np.eye(count, count - 1)
    return g.op("Gemm", steps, g.op("Cast", past, to=onnx.TensorProto.FLOAT), np.eye(count, 1))
