"""The toy model as that of another hand: some of its fingers, over another travel."""

from dataclasses import replace
from functools import cache

import numpy as np
import onnx
from onnx import helper, numpy_helper

from grasp_models.metadata import METADATA_KEY, HandInfo
from grasp_models.model import GraspModel
from support.toy_model import CLOSED, toy_model, toy_model_bytes


def picking(count, travel):
    """[3, count]: the toy's angles to this hand's."""
    return np.eye(3)[:, [1, 2, 0, 1, 2][:count]] * travel / CLOSED


@cache
def toy_gripper(*hand, **options):
    return GraspModel(toy_gripper_bytes(*hand, **options))


def toy_gripper_bytes(count, travel, sliding=False, ratio=1.0, open_at=0.0):
    proto, info, scale = onnx.load_from_string(toy_model_bytes()), toy_model().info, travel / CLOSED
    graph, pick = proto.graph, picking(count, travel)
    matrices = {
        "joint_angles": pick,
        "contact_angles": pick,
        "contact_std": pick,
        "miss_probability": pick / scale,
    }
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [f"toy_{name}" if name in matrices else name for name in names]
    for output in (each for each in graph.output if each.name in matrices):
        name = output.name
        graph.initializer.append(numpy_helper.from_array(matrices[name].astype(np.float32), f"to_{name}"))
        graph.node.append(helper.make_node("MatMul", [f"toy_{name}", f"to_{name}"], [name]))
        output.type.tensor_type.shape.dim[1].dim_value = count
    hand = HandInfo(
        travel,
        joint_names=[f"jaw_{index}" for index in range(count)],
        ratios=[ratio] * count,
        open_positions=[open_at] * count,
        sliding=sliding,
    )
    density = [each / scale for each in info.readings.contact_density[0]]
    readings = replace(info.readings, miss_rate=[0.0] * count, contact_density=[density] * count)
    helper.set_model_props(proto, {METADATA_KEY: replace(info, hand=hand, readings=readings).to_json()})
    return proto.SerializeToString()
