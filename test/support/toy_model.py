"""A real model file whose outputs have a closed form, so that the filter's answers can be worked out.

With d the pose's offset from `CENTRE`, [position, twice the quaternion's vector part], the angles are
`rest + SLOPES @ d`. Finger 1 misses where d_y > 30 mm, the open hand collides where d_z < -30 mm, and
stability is `0.1 - 2 |d_x|`, or 0.
"""

from functools import cache

import numpy as np
import onnx

from grasp_models import geometry
from grasp_models.metadata import (
    METADATA_KEY,
    HandInfo,
    ModelInfo,
    ObjectInfo,
    Readings,
    Shape,
    StabilitySpread,
)
from grasp_models.model import GraspModel
from grasp_models.region import Region
from grasp_models.training.graph import GraphBuilder, to_model

CENTRE = np.array([0, 0, 0.15, 0, 0, 0, 1.0])
REGION = Region(CENTRE, np.array([0.05, 0.05, 0.05, 0.6, 0.6, 0.6]))
CLOSED, MODEL_STD = 2.44, 0.002
SLOPES = np.array([[6, 1, 3, 0.3, 0.1, 0.3], [6, -1, 3, -0.3, 0.1, -0.3], [-6, 0, 3, 0, -0.2, 0]])
_CORNERS = [[x, y, z] for x in (-0.02, 0.02) for y in (-0.03, 0.03) for z in (-0.04, 0.04)]
_SIDES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
BOX = Shape(_CORNERS, [face for a, b, c, d in _SIDES for face in ([a, b, c], [a, c, d])])


def toy_angles(object_in_palm, rest=1.4):
    """The true angles at one pose."""
    offset = np.r_[object_in_palm[:3] - CENTRE[:3], 2 * object_in_palm[3:6] * np.sign(object_in_palm[6])]
    angles = rest + SLOPES @ offset
    angles[0] = CLOSED if offset[1] > 0.03 else angles[0]
    return angles


def palm_for(object_pose, offset=(0, 0, 0, 0, 0, 0)):
    """The palm that has the object at a deviation from the region's centre."""
    return geometry.compose(object_pose, geometry.invert(geometry.perturb(CENTRE, np.array(offset, float))))


@cache
def toy_model(name="box", rest=1.4, symmetric=False):
    return GraspModel(toy_model_bytes(name, rest, symmetric))


def toy_model_bytes(name="box", rest=1.4, symmetric=False):
    g = GraphBuilder({"pose": 7})
    position, vector, w = g.ops("Split", 3, "pose", [3, 3, 1], axis=1)
    turn = g.op("Mul", vector, g.op("Mul", g.op("Sign", w), 2.0))
    offset = g.op("Concat", g.op("Sub", position, CENTRE[:3]), turn, axis=1)

    def linear(weights, bias):
        return g.op("Add", g.op("MatMul", offset, np.array(weights, float).T), np.array(bias, float))

    def step(value):
        return g.op("Cast", g.op("Greater", value, 0.0), to=onnx.TensorProto.FLOAT)

    x, y, z = np.eye(6)[:3]
    contact, miss = linear(SLOPES, [rest] * 3), step(linear([y, 0 * y, 0 * y], [-0.03, -1, -1]))
    depth = g.op("ReduceMin", g.op("Sub", REGION.half_widths, g.op("Abs", offset)), axes=[1])
    inside = step(depth)
    margin = g.op("Relu", g.op("Sub", 0.1, g.op("Abs", linear([2 * x], [0]))))
    stability = g.op("Mul", margin, inside)
    outputs = {
        "joint_angles": (g.op("Max", contact, g.op("Mul", miss, CLOSED)), 3),
        "contact_angles": (contact, 3),
        "contact_std": (linear(np.zeros((3, 6)), [MODEL_STD] * 3), 3),
        "miss_probability": (miss, 3),
        "stability": (stability, 1),
        "stable_probability": (step(stability), 1),
        "collision_probability": (step(linear([-z], [-0.03])), 1),
        "in_region": (inside, 1),
    }
    levels = np.linspace(0, 0.1, 101).tolist()
    info = ModelInfo(
        method="toy",
        regions=[REGION],
        hand=HandInfo(CLOSED, preshape={"spread": 0.0}),
        object=ObjectInfo(name, 0.054, BOX, [[0, 0, 0, 0, 0, 1, 0]] if symmetric else []),
        readings=Readings([0.2, 0, 0], [[0.01, 0.1, 0.6, 0.9, 0.4, 0.04]] * 3, 0.2),
        stability=StabilitySpread(levels, [[level - 0.002, level + 0.002] for level in levels]),
        rows=0,
        errors={},
        settings={"width": 8},
    )
    proto = to_model(g.graph(outputs))
    onnx.helper.set_model_props(proto, {METADATA_KEY: info.to_json()})
    return proto.SerializeToString()
