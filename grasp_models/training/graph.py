"""A small builder for ONNX graphs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

OPSET, IR_VERSION = 17, 8  # loads in ONNX Runtime 1.13 and later

Value = str | ArrayLike  # a tensor's name, or a constant


class GraphBuilder:
    """`g.op("Add", x, 1.0)` appends a node and returns the name of its output."""

    def __init__(self, inputs: Mapping[str, int], prefix: str = "") -> None:
        """`inputs` gives the width of each float32 input [N, width]. `prefix` opens every new name."""
        self._prefix = prefix
        self._inputs = [_tensor(name, width) for name, width in inputs.items()]
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def op(self, kind: str, *inputs: Value, **attributes: Any) -> str:
        return self.ops(kind, 1, *inputs, **attributes)[0]

    def ops(self, kind: str, outputs: int, *inputs: Value, **attributes: Any) -> list[str]:
        """A node with several outputs."""
        names = [f"{self._prefix}{kind.lower()}{len(self._nodes)}_{index}" for index in range(outputs)]
        self._nodes.append(helper.make_node(kind, [self._name(x) for x in inputs], names, **attributes))
        return names

    def include(self, graph: onnx.GraphProto, inputs: Sequence[str]) -> dict[str, str]:
        """Run another graph on `inputs`. Returns the tensor that holds each of its outputs."""
        prefix = f"{self._prefix}part{len(self._nodes)}_"
        part = onnx.compose.add_prefix_graph(graph, prefix)
        for source, target in zip(inputs, part.input, strict=True):
            self._nodes.append(helper.make_node("Identity", [source], [target.name]))
        self._nodes.extend(part.node)
        self._constants.extend(part.initializer)
        return {output.name: prefix + output.name for output in graph.output}

    def either(self, condition: str, then: "Branch", otherwise: "Branch") -> list[str]:
        """The tensors of one of two branches. The other is not run. Both may read this graph's tensors."""
        graphs = {}
        for name, branch in (("then", then), ("else", otherwise)):
            inner = GraphBuilder({}, f"{self._prefix}{name}{len(self._nodes)}_")
            outputs = [helper.make_empty_tensor_value_info(tensor) for tensor in branch(inner)]
            graphs[f"{name}_branch"] = helper.make_graph(inner._nodes, name, [], outputs, inner._constants)
        return self.ops("If", len(outputs), condition, **graphs)

    def graph(self, outputs: Mapping[str, tuple[str, int]]) -> onnx.GraphProto:
        """The finished graph. `outputs` maps each public name to a tensor [N, width] and its width."""
        public = {tensor: name for name, (tensor, _) in outputs.items()}
        for node in self._nodes:  # renaming spares the runtime a copy for each output
            for names in (node.input, node.output):
                names[:] = [public.get(name, name) for name in names]
        shapes = [_tensor(name, width) for name, (_, width) in outputs.items()]
        return helper.make_graph(self._nodes, "grasp_model", self._inputs, shapes, self._constants)

    def _name(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self._constants.append(
            numpy_helper.from_array(array, f"{self._prefix}constant{len(self._constants)}")
        )
        return self._constants[-1].name


Branch = Callable[[GraphBuilder], Sequence[str]]  # appends nodes, and returns outputs of them


def to_model(graph: onnx.GraphProto) -> onnx.ModelProto:
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="grasp_models")


def _tensor(name: str, width: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["N", width])
