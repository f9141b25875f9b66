"""A scripted robot around a tracker and the toy model."""

from dataclasses import replace

import numpy as np

from grasp_models import GraspModel, geometry
from grasp_models.estimation import Estimate, Plan, Settings, Tracker, Verdict, Withdrawal
from grasp_models.settings import per_axis
from grasp_models.tracking.episode import Episode
from support.toy_model import BOX, palm_for, toy_angles, toy_model, toy_model_bytes

GUESS = geometry.as_poses([0.5, -0.1, 0.2, 0.1, 0.3, -0.2, 0.9])
TRUE = geometry.perturb(GUESS, per_axis(1, 1) * [6, -4, 5, 3, -2, 2])
FIXTURED = {"nudge_mm": 0, "nudge_deg": 0}
# Turned palms see different sides of the pose, so that together they fix all of it.
AIMS = [[0, 0, 0, *turn] for turn in 0.35 * np.concatenate([np.eye(3), -np.eye(3)])]


def shifted(pose, x=0.0, y=0.0, z=0.0):
    return pose + np.array([x, y, z, 0, 0, 0, 0])


def millimetres(pose, other):
    return 1000 * float(geometry.distance(pose, other)[0])


def toy_with_hull():
    model = GraspModel(toy_model_bytes())
    model.info = replace(model.info, object=replace(model.info.object, hull=BOX.vertices))
    return model


def script_plans(monkeypatch, palms, openings=None, directions=None, travels=None):
    """Every plan is this one. Returns the list of the scenes that plans are made for."""
    scenes, count = [], len(palms)

    def plan(_, stamp, situation):
        scenes.append(situation.scene)
        yield Plan(
            stamp,
            np.array(palms),
            np.ones(count),
            openings=np.array(openings or [0.0] * count),
            directions=np.array(directions or [[0.0] * 3] * count),
            travels=np.array(travels or [0.0] * count),
        )

    monkeypatch.setattr(Episode, "plan", plan)
    return scenes


class Rig:
    """Sends joints at 50 Hz and the palm at 2 Hz, and keeps every result. `true` is where the object is."""

    def __init__(self, models=None, lookup=None, guess=GUESS, **settings):
        defaults = {"plan_goal": "off", "max_particles": 600, "lift_margin": 0.05, **FIXTURED}
        self.tracker = Tracker(models or [toy_model()], Settings(**defaults | settings), lookup)
        self.now, self.true, self.results, self.palm = 100.0, TRUE, [], None
        self.sends_palm, self.palm_sent, self.joints_sent = True, self.now, np.inf
        if guess is not None:
            self.see(guess)

    def run(self):
        self.results += self.tracker.process()

    def see(self, pose, covariance=None, frame="world", age=0.0, model=None):
        self.now += 0.02
        self.tracker.on_object_pose(self.now - age, frame, pose, covariance, model)
        self.run()

    def move(self, palm):
        self.now, self.palm = self.now + 0.02, palm
        self._send_palm()

    def _send_palm(self):
        self.palm_sent = self.now
        self.tracker.on_palm_pose(self.now, "world", self.palm)

    def rest(self, angles, seconds=0.4):
        if self.now < self.joints_sent:  # the driver starts, with the hand open
            joints = self.tracker.joints
            self.tracker.on_joints(self.now, joints.names, joints.to_positions(np.zeros(len(joints.names))))
        for _ in range(round(seconds / 0.02)):
            self.now += 0.02
            if self.palm is not None and self.sends_palm and self.now > self.palm_sent + 0.5:
                self._send_palm()
            self.tracker.on_joints(self.now, self.tracker.joints.names, list(angles))
            self.tracker.tick(self.now)
            self.joints_sent = self.now
        self.run()

    def silence(self, seconds):
        """No joints have come since the last `rest`, for this long."""
        self.tracker.tick(self.now, self.now + seconds)

    def close(self, aim=(0, 0, 0, 0, 0, 0), error=0.0, rest=1.4):
        self.move(palm_for(GUESS, aim))
        self.rest(toy_angles(geometry.relative(self.palm, self.true), rest) + error)

    def open(self):
        self.rest([0, 0, 0], 0.04)

    def grasp(self, *aims, **options):
        for aim in aims or [np.zeros(6)]:
            self.close(aim, **options)
            self.open()
        return self.estimate

    def told(self):
        """The verdicts' words and the withdrawals, in order."""
        return [
            getattr(result, "word", None) or ("forgotten" if result.forgotten else "withdrawn")
            for result in self.all(Verdict | Withdrawal)
        ]

    def all(self, kind):
        return [result for result in self.results if isinstance(result, kind)]

    @property
    def estimate(self):
        return self.all(Estimate)[-1]

    @property
    def verdict(self):
        return self.all(Verdict)[-1]
