"""A sensor of one's own, touches and teaching: each happens with the palm of its own stamp."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from support.toy_model import BOX, palm_for
from support.tracker_rig import GUESS, TRUE, Rig, script_plans, shifted, toy_with_hull

from grasp_models import geometry
from grasp_models.errors import ConfigError, GraspModelsError
from grasp_models.estimation import Estimate, FrameError, Measurement, Taught
from grasp_models.tracking.episode import Episode

LOOSE = {"nudge_mm": 1.5, "nudge_deg": 1, "max_particles": 300}
PALM, DOWN = palm_for(GUESS), [0, 0, -1.0]
DROP = 0.03  # from the grasp to the touch
FLOOR = geometry.transform(TRUE, np.array(BOX.vertices))[:, 2].min() - DROP


@dataclass
class LightBarrier(Measurement):
    """The part's origin crosses the plane at `y`."""

    y: float

    def residuals(self, poses):
        return (poses[:, 1] - self.y) / 0.0002


def test_a_light_barrier_locates_a_held_part_at_the_palm_of_its_stamp():
    rig = Rig(**LOOSE)
    rig.close()
    angles, start = rig.estimate.angles, rig.now
    assert rig.estimate.covariance[1, 1] > 0.002**2
    for step in range(1, 11):  # 250 mm/s
        rig.now = start + 0.02 * (step - 1)
        rig.move(shifted(PALM, y=0.005 * step))
        rig.tracker.on_joints(rig.now, rig.tracker.joints.names, angles)
        if step == 7:  # before the next pose has come
            rig.tracker.update(start + 0.15, LightBarrier(TRUE[1] + 0.0375))
    rig.rest(angles)
    assert "measurement" in [each.cause for each in rig.all(Estimate)]
    assert rig.estimate.pose[1] == pytest.approx(TRUE[1] + 0.05, abs=3e-4)
    assert rig.estimate.covariance[1, 1] < 0.0005**2
    assert rig.told() == ["lift", "lift"]


def test_a_measurement_of_the_untouched_part_outlasts_later_camera_poses():
    rig = Rig()
    rig.tracker.update(rig.now, LightBarrier(TRUE[1]))
    rig.see(GUESS)
    assert not rig.told()
    assert rig.grasp().pose[1] == pytest.approx(TRUE[1], abs=3e-4)


class Flat(Measurement):
    def residuals(self, poses):
        return poses[0]


@pytest.mark.parametrize(
    ("call", "arguments", "cause"),
    [
        ("update", [0.3], "a Measurement subclass, not float"),
        ("update", [Flat()], r"Flat.residuals must give \[N\] or \[M, N\]"),
        ("on_touch", [], "the setting touch"),
        ("teach_place", [], "the setting place_file"),
        ("on_wrench", ["wrist", [0, np.nan, 0], [0] * 3], "wrench force: a value is not finite"),
        ("on_wrench", ["wrist", [0] * 3, [0] * 2], r"wrench torque: expected the shape \[3\]"),
    ],
)
def test_what_can_never_be_used_is_refused_at_once(call, arguments, cause):
    rig = Rig(**LOOSE)
    rig.close()
    with pytest.raises(GraspModelsError, match=cause):
        getattr(rig.tracker, call)(rig.now, *arguments)
    assert not rig.tracker.has_work


@pytest.mark.parametrize("call", ["on_touch", "teach_place"])
@pytest.mark.parametrize("fingers", [[0, 0, 0], [1.6, 1.6, 1.6]])
def test_touching_and_teaching_need_a_part_that_is_held(call, fingers, tmp_path):
    rig = Rig(
        [toy_with_hull()], touch=True, touch_planes=(0, 0, 1, FLOOR), place_file=str(tmp_path / "a"), **LOOSE
    )
    rig.close()
    rig.rest(fingers, 0.04)
    with pytest.raises(GraspModelsError, match="no part is known to be held"):
        getattr(rig.tracker, call)(rig.now)


def test_a_part_is_taught_at_the_very_palm_however_small_the_last_move(tmp_path):
    rig = Rig(place_file=str(tmp_path / "nest.yaml"), **LOOSE)
    rig.close()
    angles = rig.estimate.angles
    for palm in (shifted(PALM, 0.2), shifted(PALM, 0.2003)):
        rig.move(palm)
        rig.rest(angles)
    rig.tracker.teach_place(rig.now)
    rig.run()
    assert [(each.accepted, each.parts) for each in rig.all(Taught)] == [(True, 1)]
    assert rig.estimate.palm == pytest.approx(shifted(PALM, 0.2003), abs=1e-9)


@pytest.mark.parametrize("reset", [False, True])
def test_a_teaching_whose_palm_never_comes_is_answered(reset, tmp_path):
    def lookup(target, source, stamp):
        if stamp > rig.now:
            raise FrameError("that is in the future")
        return PALM

    rig = Rig(lookup=lookup, place_file=str(tmp_path / "nest.yaml"), **LOOSE)
    rig.rest([1.4] * 3)
    rig.tracker.teach_place(rig.now + 60)
    if reset:
        rig.tracker.reset(rig.now)
    rig.rest([1.4] * 3, 0.6)
    assert [(each.accepted, each.message) for each in rig.all(Taught)] == [
        (False, "reset" if reset else "that is in the future")
    ]


def test_a_refused_place_file_leaves_the_old_settings_and_the_grasp(tmp_path):
    (bad := tmp_path / "nest.yaml").write_text("- not a place")
    rig = Rig(**LOOSE)
    rig.close()
    with pytest.raises(ConfigError):
        rig.tracker.configure(
            rig.tracker.models, replace(rig.tracker.settings, place_file=str(bad), joint_noise=1e-6)
        )
    rig.rest(rig.estimate.angles + 0.02)
    assert rig.told() == ["lift"]


class Toucher(Rig):
    """Its grasp is told to touch the floor, from 15 mm above where that happens and for at most 25 mm."""

    START = shifted(PALM, z=0.015 - DROP)

    def __init__(self, monkeypatch, word="touch", **settings):
        update = Episode.update

        def asking(episode, stamp, evidence, *arguments, **options):
            for result in update(episode, stamp, evidence, *arguments, **options):
                ask = hasattr(result, "word") and evidence.cause == "grasp"
                yield replace(result, word=word) if ask else result

        monkeypatch.setattr(Episode, "update", asking)
        script_plans(monkeypatch, [self.START], directions=[DOWN], travels=[0.025])
        super().__init__([toy_with_hull()], touch=True, touch_planes=(0, 0, 1, FLOOR), **LOOSE | settings)
        self.close()
        self.angles = self.estimate.angles
        self.go(self.START)

    def go(self, palm, seconds=0.2):
        self.move(palm)
        self.rest(self.angles, seconds)

    def feel(self, palm, force, seconds, rate=500, noise=0.5, seed=0):
        """`palm(time)` is sent at 50 Hz, and `force(time)` with a bias of 4 N that drifts by 0.5 N/s."""
        rng, start = np.random.default_rng(seed), self.now
        for step in range(1, round(seconds * rate)):
            time = step / rate
            self.now = start + time
            if not step % (rate // 50):
                self.tracker.on_palm_pose(self.now, "world", palm(time))
                self.tracker.on_joints(self.now, self.tracker.joints.names, self.angles)
            bias = (4 + 0.5 * time) * np.array([0.6, 0, 0.8])
            self.tracker.on_wrench(
                self.now, "wrist", bias + force(time) + noise * rng.normal(size=3), [0, 0, 0]
            )
        self.palm = palm(seconds)
        self.run()

    def lower(self, stiffness, stop=8.0, axis=(0, 0, 1.0), **options):
        """At 10 mm/s, until the force reaches `stop`."""

        def depth(time):
            return min(0.01 * time - 0.015, stop / stiffness)

        def force(time):
            return np.array(axis) * stiffness * max(depth(time), 0)

        self.feel(lambda time: shifted(self.START, z=-0.015 - depth(time)), force, 2.2, **options)

    @property
    def touches(self):
        return [each for each in self.all(Estimate) if each.cause == "touch"]


def test_a_touch_locates_the_part_along_its_direction_and_counts_once(monkeypatch):
    rig = Toucher(monkeypatch, overshoot_mm=0, support_mm=0.05)
    for _ in range(2):
        rig.go(shifted(PALM, z=-DROP))
        rig.tracker.on_touch(rig.now)
        rig.run()
    (touch,) = rig.touches
    lowest = geometry.transform(touch.pose, np.array(BOX.vertices))[:, 2].min()
    assert lowest == pytest.approx(FLOOR, abs=5e-4)
    rig.go(rig.START)
    rig.go(shifted(PALM, z=-DROP))
    rig.tracker.on_touch(rig.now)
    rig.run()
    assert len(rig.touches) == 2


def test_a_slip_ends_the_word_touch(monkeypatch):
    rig = Toucher(monkeypatch)
    rig.rest(rig.angles + np.array([0.1, 0, 0]), 0.04)
    assert rig.told() == ["touch", "withdrawn"]


@pytest.mark.parametrize(
    "sensor",
    [
        {"stiffness": 5e3},
        {"stiffness": 2e4, "axis": (0, 0, -1)},
        {"stiffness": 1e6, "axis": (0.6, -0.8, 0)},
        {"stiffness": 1e4, "stop": 3.5},
        {"stiffness": 1e4, "rate": 1000},
        {"stiffness": 1e4, "rate": 100, "noise": 0.1},
        {"stiffness": 1e4, "noise": 0},
    ],
)
def test_a_wrench_gives_the_first_contact_to_a_tenth_of_a_millimetre(monkeypatch, sensor):
    rig = Toucher(monkeypatch)
    rig.lower(**sensor)
    (touch,) = rig.touches
    assert touch.palm == pytest.approx(shifted(PALM, z=-DROP), abs=1e-4)


def test_a_wrench_is_dated_through_a_lagging_tf_too(monkeypatch):
    def lookup(target, source, stamp):
        if stamp > rig.now - 0.04:
            raise FrameError("not yet")
        return shifted(rig.START, z=-np.clip(0.01 * (stamp - start), 0, 0.0158))

    rig = Toucher(monkeypatch, lookup=lookup)
    start, rig.tracker.on_palm_pose = rig.now, lambda *_: None
    rig.tracker.frames.clear()
    rig.lower(1e4)
    assert [touch.stamp - start for touch in rig.touches] == pytest.approx([1.5], abs=0.01)


def test_a_wrench_is_ignored_unless_a_touch_is_wanted(monkeypatch):
    rig = Toucher(monkeypatch, word="lift")
    rig.lower(1e4)
    assert not rig.touches


def test_leaning_accelerating_and_a_push_on_a_still_arm_are_no_touch(monkeypatch):
    rig = Toucher(monkeypatch)
    high = shifted(rig.START, z=0.2)

    def lean(time):  # while it sinks, with 30 N of weight
        return geometry.perturb(shifted(high, z=0.02 - 0.02 * time), np.r_[0, 0, 0, 0.5 * (time - 1), 0, 0])

    rig.feel(lean, lambda time: 30 * np.array([0, np.sin(0.5 * time), np.cos(0.5 * time)]), 1)

    def surge(time):  # from rest to 300 mm/s and back, twice
        return shifted(high, z=-0.15 * (time - np.sin(4 * np.pi * time) / (4 * np.pi)))

    rig.feel(surge, lambda time: np.array([0, 0, 5 * 0.15 * 4 * np.pi * np.sin(4 * np.pi * time)]), 1)
    rig.feel(lambda time: shifted(high, z=-0.15), lambda time: np.array([0, 0, 10.0 * (time > 0.5)]), 1)
    assert (rig.touches, rig.told()) == ([], ["touch"])


@pytest.mark.parametrize(
    ("travel", "seconds", "lost"),
    [(0.022, 1, False), (0.025, 0.3, False), (0.025, 1, True), (0.032, 0.2, True)],
)
def test_a_touch_that_does_not_come_is_lost(monkeypatch, travel, seconds, lost):
    rig = Toucher(monkeypatch)
    rig.go(shifted(rig.START, z=-travel), seconds)
    assert rig.told() == ["touch", *["forgotten", "lost"] * lost]
