"""A trained network as an ONNX graph around the standard LSTM operator.

    positions [T, J], state [1, S]  ->  efforts [T, J], next_state [1, S]

J is the number of joints. The state is the hidden and cell values, the last positions, and a 1 once there
are any. All zeros is a fresh start. Differences and standardisation are inside the graph.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from onnx import helper

from grasp_models.geometry import Array
from grasp_models.skill.demonstrations import Demonstration
from grasp_models.skill.lstm import Pair, Weights
from grasp_models.skill.model import METADATA_KEY, SkillInfo
from grasp_models.training.graph import GraphBuilder, to_model


def features(positions: Array) -> Array:
    """Positions [T, J] and their change since the last tick, in which a contact shows at once."""
    return np.hstack([positions, np.diff(positions, axis=0, prepend=positions[:1])])


class Scales(NamedTuple):
    """Means and standard deviations of the training demonstrations."""

    feature_mean: Array
    feature_std: Array
    effort_mean: Array
    effort_std: Array

    @classmethod
    def of(cls, demonstrations: Sequence[Demonstration], still: float) -> "Scales":
        """`still` is how far a resting joint may wander."""
        x = np.concatenate([features(each.positions) for each in demonstrations])
        y = np.concatenate([each.efforts for each in demonstrations])
        # So that an idle finger's noise is not blown up.
        least = np.repeat([still / 2, still / 20], y.shape[1])
        return cls(x.mean(axis=0), np.maximum(x.std(axis=0), least), y.mean(axis=0), y.std(axis=0) + 1e-12)

    def standardise(self, demonstration: Demonstration) -> Pair:
        inputs = (features(demonstration.positions) - self.feature_mean) / self.feature_std
        return inputs, (demonstration.efforts - self.effort_mean) / self.effort_std


def export(weights: Weights, scales: Scales, info: SkillInfo) -> bytes:
    size, joints = len(weights.recurrent), len(info.joint_names)
    widths = [size, size, joints, 1]
    g = GraphBuilder({"positions": joints, "state": sum(widths)})
    hidden, cell, last, started = g.ops("Split", 4, "state", widths, axis=1)

    first = g.op("Slice", "positions", [0], [1])
    before = g.op("Add", last, g.op("Mul", g.op("Sub", 1.0, started), first))
    earlier = g.op("Slice", g.op("Concat", before, "positions", axis=0), [0], [-1])
    inputs = g.op("Concat", "positions", g.op("Sub", "positions", earlier), axis=1)
    inputs = g.op("Div", g.op("Sub", inputs, scales.feature_mean), scales.feature_std)

    outputs, hidden, cell = g.ops(
        "LSTM",
        3,
        g.op("Unsqueeze", inputs, [1]),
        weights.inputs.T[None],
        weights.recurrent.T[None],
        np.concatenate([weights.bias, np.zeros_like(weights.bias)])[None],
        "",  # no sequence lengths
        g.op("Unsqueeze", hidden, [0]),
        g.op("Unsqueeze", cell, [0]),
        weights.peepholes.reshape(1, -1),
        hidden_size=size,
    )
    efforts = g.op(
        "Gemm",
        g.op("Reshape", outputs, [-1, size]),
        weights.readout * scales.effort_std,
        weights.intercept * scales.effort_std + scales.effort_mean,
    )
    memory = [g.op("Squeeze", part, [0]) for part in (hidden, cell)]
    state = g.op("Concat", *memory, g.op("Slice", "positions", [-1], [2**62]), [[1.0]], axis=1)

    graph = g.graph({"efforts": (efforts, joints), "next_state": (state, sum(widths))})
    for tensor in (graph.input[1], graph.output[1]):
        tensor.type.tensor_type.shape.dim[0].dim_value = 1
    model = to_model(graph)
    helper.set_model_props(model, {METADATA_KEY: info.to_json()})
    return model.SerializeToString()
