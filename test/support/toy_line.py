"""A robot with constant errors that picks the toy box of `toy_cell`, and does what a tracker says."""

import numpy as np

from grasp_models import GraspModel, geometry
from grasp_models.estimation import Plan, Taught
from support.toy_cell import KEPT, STANDING, cell_model_bytes
from support.toy_model import BOX, toy_angles
from support.tracker_rig import Rig

NEST = geometry.compose(np.array([0.2, -0.3, 0.1, 0, 0, 0.6, 0.8]), np.array([0, 0, 0, 1.0, 0, 0, 0]))
LOOSE = {"nudge_mm": -1, "nudge_deg": -1, "lift_margin": 0, "plan_goal": "hold", "max_particles": 1500}
CELL = {"support_plane": (0, 0, 1, 0), "prior_mm": 3, "prior_deg": 2, "size_error": 0, "max_grasps": 4}


class Line(Rig):
    """The hand is mounted `mount` off, and the table stands `table` metres higher than it is said to."""

    def __init__(self, mount=(0, 0, 0), table=0.0, model=None, **settings):
        super().__init__([model or GraspModel(cell_model_bytes())], guess=None, **LOOSE | CELL | settings)
        self.mount, self.table, self.angles = np.r_[mount, 0, 0, 0, 1.0], table, np.zeros(3)
        self.part = self.in_hand = None

    @property
    def plan(self):
        return self.all(Plan)[-1]

    def start(self, shift=(0, 0, 0)):
        """A new part, which the camera sees `shift` from where it is."""
        self.move(np.array([0.5, 0, 0.5, 1, 0, 0, 0]))
        self.in_hand, self.part = None, STANDING + self.table * np.eye(7)[2]
        self.rest(np.zeros(3))
        self.tracker.reset(self.now)
        self.see(self.part + np.r_[shift, 0, 0, 0, 0])

    def pick(self, shift=(0, 0, 0)):
        """Follow the plans until `lift`, or until there is none."""
        self.start(shift)
        while len(self.plan.palms):
            (self.touch if self.plan.directions[0].any() else self.squeeze)(self.plan.palms[0])
            if self.verdict.word == "lift":
                return True
        return False

    def squeeze(self, palm):
        self.rest(np.zeros(3))
        self.move(palm)
        self.rest(np.zeros(3), 0.1)
        true = geometry.compose(palm, self.mount)
        self.in_hand = geometry.as_poses(geometry.relative(true, self.part) * KEPT)
        self.part, self.angles = geometry.compose(true, self.in_hand), toy_angles(self.in_hand)
        self.rest(self.angles)

    def touch(self, palm, early=0.0):
        self.carry(palm)
        gap = geometry.transform(self.part, np.array(BOX.vertices))[:, 2].min() - self.table
        self.carry(palm - (gap - early) * np.eye(7)[2])
        self.tracker.on_touch(self.now)
        self.rest(self.angles, 0.1)

    def carry(self, palm):
        self.move(palm)
        self.part = geometry.compose(geometry.compose(palm, self.mount), self.in_hand)
        self.rest(self.angles, 0.2)

    def teach(self, nest=NEST):
        self.carry(geometry.compose(nest, geometry.invert(geometry.compose(self.mount, self.in_hand))))
        self.tracker.teach_place(self.now)
        self.rest(self.angles, 0.1)
        return self.all(Taught)[-1]

    def miss(self):
        """Millimetres from the nest at which the place palm leaves the part."""
        self.carry(self.estimate.place_palm)
        return 1000 * float(geometry.distance(self.part, NEST)[0])
