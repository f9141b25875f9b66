"""A loose toy box under a hand that comes from above, and a scripted `Robot` that handles it.

A grip centres the box along the palm's x axis and squares it up. The fingers hardly feel y, so only a touch
finds the box that way.
"""

from dataclasses import replace

import numpy as np
import onnx

from grasp_models import geometry
from grasp_models.metadata import METADATA_KEY, MotionInfo, Squeeze
from grasp_models.model import pack_graphs
from support.toy_model import BOX, CENTRE, toy_angles, toy_model, toy_model_bytes
from support.toy_motion import FINGER, _graph

KEPT = np.array([0, 1, 1, 0, 0, 0, 1.0])  # of a pose in the palm
STANDING = np.array([0.5, 0.1, 0.04, 1, 0, 0, 0])  # on the table z = 0


def cell_model_bytes():
    def grip(g):
        return g.op(
            "Add", g.op("Mul", "before", KEPT), g.op("Mul", "noise", np.r_[[5e-5] * 3, [2e-4] * 3, 0])
        )

    graphs = {
        "grip": _graph("grip", grip, 7),
        "release": _graph("release", lambda g: g.op("Identity", "gripped"), 7),
        "hold": _graph("hold", lambda g: g.op("Add", g.op("Mul", "mass", 0.0), 0.999), 1),
    }
    info = toy_model().info
    squeeze = Squeeze(CENTRE.tolist(), CENTRE[:3].tolist(), twist=5.0)
    info = replace(
        info,
        hand=replace(info.hand, stall_effort=2.0, links=[FINGER]),
        object=replace(info.object, mass=0.2, hull=BOX.vertices),
        motion=MotionInfo([0, 0, -1, -0.04], [0.05, 5.0], squeezes=[squeeze]),
    )
    proto = onnx.load_from_string(toy_model_bytes())
    onnx.helper.set_model_props(proto, {METADATA_KEY: info.to_json(), **pack_graphs(graphs)})
    return proto.SerializeToString()


class ToyRobot:
    """It speaks through a `Rig`. `calls` names what it was asked; the call named `fails` returns false."""

    def __init__(self, rig, shift=0.0, fails=None):
        self.rig, self.calls, self.fails = rig, [], fails
        self.part, self.angles, self.in_hand = (
            geometry.perturb(STANDING, np.eye(6)[1] * shift),
            np.zeros(3),
            None,
        )
        rig.move(np.array([0.5, 0, 0.5, 1, 0, 0, 0]))
        rig.reset()
        rig.open()
        rig.see(STANDING)

    def gap(self):
        """Between the box and the table."""
        return geometry.transform(self.part, np.array(BOX.vertices))[:, 2].min()

    def go(self, palm):
        self.rig.move(palm)
        if self.in_hand is not None:
            self.part = geometry.compose(palm, self.in_hand)
        self.rig.hold(self.angles, 0.3)

    def move_to(self, palm):
        if succeeds := self._asked("move"):
            self.go(palm)
        return succeeds

    def close(self):
        self.in_hand = geometry.as_poses(geometry.relative(self.rig.palm, self.part) * KEPT)
        self.part, self.angles = geometry.compose(self.rig.palm, self.in_hand), toy_angles(self.in_hand)
        self.rig.hold(self.angles, 0.5)
        return self._asked("close")

    def open(self, positions):
        if self.fails != "fingers" or self.in_hand is None:
            self.in_hand, self.angles = None, np.array([positions[name] for name in self.rig.names])
        self.rig.hold(self.angles, 0.2)
        return self._asked("open")

    def move_until_contact(self, direction, travel):
        assert self.gap() < travel
        self.go(geometry.perturb(self.rig.palm, np.r_[self.gap() * direction, 0, 0, 0]))
        return self._asked("touch")

    def jog_to(self, nest):
        return self.move_to(geometry.compose(nest, geometry.invert(self.in_hand)))

    def _asked(self, name):
        self.calls.append(name)
        return name != self.fails
