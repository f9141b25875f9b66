"""Whatever the order of events, `lift` stands only while the hand rests on the reading that earned it."""

from dataclasses import replace

import numpy as np
import pytest
from support.toy_model import CLOSED, palm_for
from support.tracker_rig import GUESS, Rig, shifted

from grasp_models.estimation import Estimate, FrameError, Verdict, Withdrawal

READINGS = [
    [0.0] * 3,
    [0.0] * 3,
    [1.4] * 3,
    [1.4] * 3,
    [1.5, 1.4, 1.4],
    [1.6] * 3,
    [CLOSED] * 3,
    [0.7, 0.7, 0.4],
]


class Agreeable:
    """An episode that lifts anything and costs nothing, so that only the tracker's rules are tried."""

    def __init__(self, models, guess, cell=None, calibrated=None):
        self.guess = guess
        self.last = Estimate(0, "guess", 0, models[0], guess.pose, guess.covariance, 1, 0, (1,), GUESS[None])

    def __getattr__(self, name):
        return lambda *_, **__: iter(())

    def seen_again(self, guess, settings):
        return Agreeable([self.last.model], guess)

    def is_beyond(self, palm):
        return False

    def separation(self, guess, grasps, settings):
        return np.linalg.norm(guess.pose[:3] - self.guess.pose[:3]) / 0.008

    def update(self, stamp, evidence, situation):
        if evidence.cause == "grasp":
            self.last = replace(self.last, grasp=evidence.number, palm=evidence.palm, angles=evidence.angles)
            yield self.last
            yield from self.judge(stamp, situation)

    def judge(self, stamp, situation):
        yield Verdict(stamp, self.last.grasp, "lift" if self.last.angles.min() < CLOSED else "empty", "")

    def carry(self, stamp, palm, motion):
        yield replace(self.last, palm=palm)


@pytest.mark.parametrize("seed", range(10))
def test_no_sequence_of_events_leaves_a_false_promise(seed, monkeypatch):
    for module in ("pick", "camera"):
        monkeypatch.setattr(f"grasp_models.tracking.{module}.Episode", Agreeable)

    def lookup(*_):
        raise FrameError("unknown")

    rng = np.random.default_rng(seed)
    rig = Rig(lookup=lookup, nudge_mm=seed % 2, nudge_deg=0)
    tracker, fingers, lifts = rig.tracker, READINGS[0], 0
    rig.move(palm_for(GUESS))
    actions = [
        lambda: rig.see(GUESS, np.eye(6) * 1e-6 * rng.integers(2), age=rng.uniform(-0.1, 0.5)),
        lambda: rig.see(GUESS),
        lambda: rig.see(shifted(GUESS, 0.2), frame=rng.choice(["world", "nowhere"])),
        lambda: rig.move(shifted(rig.palm, z=rng.choice([0.001, 0.05]))),
        lambda: setattr(rig, "sends_palm", rng.random() < 0.7),
        lambda: rig.silence(3),
        lambda: tracker.on_obstacles(rig.now, "world", [shifted(GUESS, rng.random())], [[0.01] * 3]),
        lambda: tracker.request_update(rig.now),
        lambda: tracker.reset(rig.now) if rng.random() < 0.3 else None,
        lambda: tracker.configure(tracker.models, replace(tracker.settings, lift_margin=rng.random())),
    ]
    for _ in range(100):
        rng.choice(actions)()
        fingers = READINGS[rng.integers(len(READINGS))] if rng.random() < 0.5 else fingers
        rig.rest(fingers, rng.choice([0.04, 0.4, 0.8]))
        last = [result for result in rig.results if isinstance(result, Verdict | Withdrawal)][-1:]
        if last and getattr(last[0], "word", "") == "lift":
            lifts += 1
            assert rig.estimate.angles == pytest.approx(fingers)
            assert rig.now - rig.palm_sent < 1.15
        shown = rig.all(Estimate | Withdrawal)[-1:]
        if shown and getattr(shown[0], "palm", None) is not None:
            assert shown[0].angles == pytest.approx(fingers)
    rig.rest(READINGS[0], 6)
    assert lifts
    assert not tracker.waiting
