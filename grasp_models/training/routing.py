"""Send each pose to its region's head, and run no head that has none.

A head costs some sixty operators even for no rows, so the heads are the leaves of a tree of `If` nodes.
"""

from collections.abc import Sequence

import numpy as np
import onnx

from grasp_models.training.features import Front
from grasp_models.training.graph import GraphBuilder

_BRANCHES = 4  # of each node of the tree


def add_heads(g: GraphBuilder, front: Front, heads: Sequence[onnx.GraphProto]) -> dict[str, str]:
    """The tensors of the heads' outputs, with the rows in the order of the poses."""
    if (region := front.region) is None:
        return g.include(heads[0], [front.features])
    widths = {output.name: output.type.tensor_type.shape.dim[1].dim_value for output in heads[0].output}
    used = g.op("ScatterElements", np.zeros(len(heads), int), region, g.op("Add", region, 1))

    def nothing(g: GraphBuilder) -> list[str]:
        return [g.op("Identity", empty) for empty in (np.empty((0, sum(widths.values()))), np.empty(0, int))]

    def run(g: GraphBuilder, indices: np.ndarray) -> list[str]:
        """The outputs side by side for the poses in these regions, and which poses those are."""
        if len(indices) == 1:
            rows = g.op("Squeeze", g.op("NonZero", g.op("Equal", region, indices[0])), [0])
            outputs = g.include(heads[indices[0]], [g.op("Gather", front.features, rows)])
            return [g.op("Concat", *(outputs[name] for name in widths), axis=1), rows]
        parts = [run_if_used(g, group) for group in np.array_split(indices, min(len(indices), _BRANCHES))]
        return [g.op("Concat", *tensors, axis=0) for tensors in zip(*parts, strict=True)]

    def run_if_used(g: GraphBuilder, indices: np.ndarray) -> list[str]:
        marks = g.op("Gather", used, indices)
        needed = g.op(
            "Cast", g.op("ReduceMax", marks) if len(indices) > 1 else marks, to=onnx.TensorProto.BOOL
        )
        return g.either(needed, lambda inner: run(inner, indices), nothing)

    values, rows = run(g, np.arange(len(heads)))
    ordered = g.op("ScatterND", values, g.op("Unsqueeze", rows, [1]), values)
    return dict(zip(widths, g.ops("Split", len(widths), ordered, list(widths.values()), axis=1), strict=True))
