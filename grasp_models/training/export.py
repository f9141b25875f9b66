"""Join the pose front and each region's fitted head into one model file, and check it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from grasp_models.errors import ModelError
from grasp_models.geometry import Array
from grasp_models.metadata import METADATA_KEY, HandInfo, ModelInfo, ObjectInfo
from grasp_models.model import GraspModel, pack_graphs
from grasp_models.region import Region
from grasp_models.training.describe import describe
from grasp_models.training.features import add_front
from grasp_models.training.fitted import HEAD_OUTPUTS, Examples, Fitted, Outputs, output_widths
from grasp_models.training.graph import GraphBuilder, to_model
from grasp_models.training.routing import add_heads

TOLERANCE = 1e-4  # of an output's range
_CHECKED_ROWS = 2000


def export(
    method: str,
    regions: Sequence[Region],
    hand: HandInfo,
    object_info: ObjectInfo,
    fits: Sequence[Fitted],
    examples: Sequence[Examples],
) -> bytes:
    """The bytes of a model that has been loaded and found to agree with its estimators."""
    info = describe(method, regions, hand, object_info, fits, examples)
    g = GraphBuilder({"pose": 7})
    front = add_front(g, info.regions, info.object.symmetries)
    outputs = add_heads(g, front, [fit.head for fit in fits])
    inside = g.op("GreaterOrEqual", front.depth, [[0.0]])  # a bare scalar is broadcast row by row
    outputs["in_region"] = g.op("Cast", inside, to=onnx.TensorProto.FLOAT)
    for name in ("stability", "stable_probability"):
        outputs[name] = g.op("Mul", outputs["in_region"], outputs[name])
    proto = to_model(
        g.graph(
            {name: (outputs[name], width) for name, width in output_widths(len(hand.joint_names)).items()}
        )
    )
    onnx.helper.set_model_props(proto, {METADATA_KEY: info.to_json()})
    onnx.checker.check_model(proto)
    content = proto.SerializeToString()
    model = GraspModel(content)
    for fit, rows in zip(fits, examples, strict=True):
        _check_agreement(model, fit, rows)
    return content


def amend(content: bytes, motion_graphs: Sequence[Mapping[str, bytes]] = (), **fields: Any) -> bytes:
    """The model with new values for `fields` of its `ModelInfo`, and with each face's motion if given."""
    proto = onnx.load_from_string(content)
    entries = {entry.key: entry.value for entry in proto.metadata_props}
    entries[METADATA_KEY] = replace(ModelInfo.from_json(entries[METADATA_KEY]), **fields).to_json()
    for face, graphs in enumerate(motion_graphs):
        entries |= pack_graphs(graphs, face)
    onnx.helper.set_model_props(proto, entries)
    return proto.SerializeToString()


def largest_gap(found: Sequence[Array], expected: Outputs, examples: Examples) -> tuple[float, str]:
    """How far a graph's HEAD_OUTPUTS are from the fit's, as a share of the output's range, and in which."""
    most_stable = float(np.nanmax(examples.table.stability, initial=1e-3))
    gaps = []
    for name, values in zip(HEAD_OUTPUTS, found, strict=True):
        span = 1.0 if "probability" in name else most_stable if name == "stability" else examples.closed_angle
        gaps.append((float(np.nan_to_num(np.abs(values - expected[name]).max(), nan=np.inf)) / span, name))
    return max(gaps)


def _check_agreement(model: GraspModel, fit: Fitted, examples: Examples) -> None:
    rows = slice(None, None, 1 + len(examples.table) // _CHECKED_ROWS)
    found = model.run(examples.table.poses[rows], HEAD_OUTPUTS)
    gap, name = largest_gap(found, fit.predict(examples.features[rows]), examples)
    if gap > TOLERANCE:
        raise ModelError(f"the exported graph differs from the fit in {name}, by {gap:.2g} of its range")
