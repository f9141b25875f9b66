"""The toy model of a loose box, whose motion has a closed form.

A grip takes the box 90% of the way to x = 0 in the palm, pushes it 3 mm along y and raises it by 2 mm, with
`GRIP_STD` of noise on each axis. The release lowers it again. It holds, with 0.99, up to 1 kg.
"""

from dataclasses import replace
from functools import cache

import numpy as np
import onnx

from grasp_models.metadata import METADATA_KEY, LinkInfo, MotionInfo
from grasp_models.model import MOTION_GRAPHS, GraspModel, pack_graphs
from grasp_models.training.graph import GraphBuilder, to_model
from support.toy_model import BOX, toy_model, toy_model_bytes

KEPT, PUSH, GRIP_STD = np.array([0.1, 1, 1]), np.array([0, 0.003, 0.002]), 0.0005
# A motor of effort 2 gives 40 N at the corner of this link, 50 mm from its hinge.
FINGER = LinkInfo("finger", -1, [0, 0, 0, 0, 0, 0, 1], BOX, 0, [1, 0, 0])


def with_info(content, graphs=None, **changes):
    proto = onnx.load_from_string(content)
    info = replace(GraspModel(content).info, **changes)
    stored = {entry.key: entry.value for entry in proto.metadata_props}
    onnx.helper.set_model_props(proto, stored | {METADATA_KEY: info.to_json()} | pack_graphs(graphs or {}))
    return GraspModel(proto.SerializeToString())


def _graph(name, build, width):
    g = GraphBuilder({each: 1 if each == "mass" else 7 for each in MOTION_GRAPHS[name]})
    return to_model(g.graph({"result": (build(g), width)})).SerializeToString()


@cache
def loose_model(mass=0.2, effort=2.0, flips=False, jams=False, up=1):
    def grip(g):
        moved = g.op("Add", g.op("Mul", "before", np.r_[KEPT, 1, 1, 1, 1]), np.r_[PUSH, 0, 0, 0, 0])
        if jams:  # one time in five, 45 mm off
            rare = g.op("Cast", g.op("Greater", "noise", 0.84), to=onnx.TensorProto.FLOAT)
            moved = g.op("Add", moved, g.op("MatMul", rare, 0.045 * np.eye(7, k=-6)))
        return g.op("Add", moved, g.op("Mul", "noise", np.r_[[GRIP_STD] * 3, 0, 0, 0, 0]))

    def hold(g):
        return g.op("Mul", g.op("Cast", g.op("Less", "mass", 1.0), to=onnx.TensorProto.FLOAT), 0.99)

    graphs = {
        "grip": _graph("grip", grip, 7),
        "release": _graph("release", lambda g: g.op("Sub", "gripped", np.eye(7)[2] * PUSH[2]), 7),
        "hold": _graph("hold", hold, 1),
    }
    info = toy_model().info
    return with_info(
        toy_model_bytes(),
        graphs,
        hand=replace(info.hand, stall_effort=effort, links=[FINGER]),
        object=replace(info.object, mass=mass, symmetries=[[0, 0, 0, 1, 0, 0, 0]] if flips else []),
        motion=MotionInfo([0, 0, up, -0.04], [0.05, 5.0]),
    )
