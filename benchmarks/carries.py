"""Whether `lift` ends when the part slips in a carry, and stands when it does not. All is simulated."""

import numpy as np

from benchmarks.episodes import FIXTURED, Scene, jitter, parse_arguments, place, read_sensors, share
from benchmarks.timing import print_table
from grasp_models import geometry
from grasp_models.estimation import Plan, Settings, Tracker, Verdict, Withdrawal
from grasp_models.geometry import Array

MARGINS = {"mug": 0.05, "mustard_bottle": 0.03}  # that planned grasps reach; 0.01 for any other object
RATE, PALM_EVERY = 250, 5  # Hz of the BarrettHand's driver, and its messages to one palm pose
SPEED = 0.05  # m/s, straight up
NOTICEABLE = 0.06  # rad


class Robot:
    """Streams noisy readings and the palm to a tracker. `words` are its verdicts, and "" for a withdrawal."""

    def __init__(self, scene: Scene, settings: Settings, rng: np.random.Generator) -> None:
        self.scene, self.rng, self.tracker = scene, rng, Tracker([scene.model], settings)
        self.words: list[str] = []
        self.angles, self.palm, self._count = np.zeros(3), geometry.IDENTITY, 0
        guess, self.true = place(rng)
        self.tracker.on_object_pose(0, "world", guess)
        self._collect()

    def grasp_until_lift(self) -> bool:
        for _ in range(4):
            if not len(self.plan.palms):
                break
            self.palm = self.plan.palms[0]
            self.in_palm = geometry.relative(self.palm, self.true)
            if not (closed := self.scene.close(self.in_palm)):
                break
            self.run(0.1, np.zeros(3))
            self.run(0.5, closed[0])
            self.run(0.6, closed[0])
            if self.words[-1:] == ["lift"]:
                return closed[1] > 0
            self.run(0.3, np.zeros(3))
        return False

    def run(self, seconds: float, angles: Array, speed: float = 0.0) -> None:
        """The fingers go evenly to `angles` while the palm rises."""
        for now in np.linspace(self.angles, angles, round(seconds * RATE)):
            stamp, self._count = self._count / RATE, self._count + 1
            if self._count % PALM_EVERY == 1:
                self.palm = self.palm + np.array([0, 0, speed * PALM_EVERY / RATE, 0, 0, 0, 0])
                self.tracker.on_palm_pose(stamp, "world", self.palm)
                self.tracker.tick(stamp)
            joints = self.tracker.joints
            self.tracker.on_joints(stamp, joints.names, joints.to_positions(read_sensors(now, self.rng)))
        self.angles = angles
        self._collect()

    def slip(self, *, holds: bool) -> bool:
        """Move the part in the hand so that a finger follows noticeably. False if no such move is found."""
        for _ in range(200):
            size = self.rng.uniform(2, 15)
            closed = self.scene.close(jitter(self.in_palm, size, size * 2 / 3, self.rng))
            if closed and (closed[1] > 0) == holds and np.abs(closed[0] - self.angles).max() > NOTICEABLE:
                self.run(0.2, closed[0], SPEED)
                self.run(1, closed[0], SPEED)
                return True
        return False

    def _collect(self) -> None:
        for result in self.tracker.process():
            if isinstance(result, Plan):
                self.plan = result
            elif isinstance(result, Verdict | Withdrawal):
                self.words.append(getattr(result, "word", ""))


def row(scene: Scene, episodes: int, loose: bool) -> list[str]:
    """Each part is carried quietly for 30 s, and then slips. One in three keeps its force closure."""
    settings = Settings(lift_margin=MARGINS.get(scene.name, 0.01), **{} if loose else FIXTURED)
    rng, quiet = np.random.default_rng(0), []
    ended: list[bool] = []
    lifts: dict[bool, list[bool]] = {False: [], True: []}
    for _ in range(10 * episodes):
        if len(lifts[False]) == episodes:
            break
        robot, holds = Robot(scene, settings, rng), 2 * len(lifts[True]) < len(lifts[False])
        if not robot.grasp_until_lift():
            continue
        robot.words.clear()
        robot.run(1 if holds else 30, robot.angles, SPEED / 5)
        quiet += [] if holds else [bool(robot.words)]
        if robot.slip(holds=holds):
            ended.append("" in robot.words)
            lifts[holds].append(robot.words[-1:] in ([], ["lift"]))
    counted = [f"{sum(flags)} of {len(flags)}" for flags in (quiet, lifts[False], lifts[True])]
    return [scene.name, counted[0], share(ended), *counted[1:]]


def main() -> None:
    args, scenes = parse_arguments(__doc__, 100, loose="default motion, in place of a fixture")
    header = [
        "Object",
        "Quiet: `lift` lost",
        "Slip: withdrawn",
        "Closure lost: `lift`",
        "Closure kept: `lift`",
    ]
    print_table(header, (row(scene, args.episodes, args.loose) for scene in scenes))


if __name__ == "__main__":
    main()
