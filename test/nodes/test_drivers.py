"""The shipped parameter files, and each ROS 1 preset against what its driver really sends."""

import numpy as np
import pytest
import yaml
from support.ros import ROOT, Peer, values_of

# isort: split
from support.rig import Rig
from support.toy_model import palm_for, toy_angles

from grasp_models import geometry
from grasp_models.demo.processes import FILTER
from grasp_models.nodes.settings import FIELDS, split_settings

TRUTH = np.array([0.5, 0.1, 0.05, 0, 0, 0, 1])
GUESS = geometry.perturb(TRUTH, np.array([0.01, 0, -0.008, 0, 0, 0]))
ARM = {"shoulder": 1.0, "elbow": -2.0}
# preset: closing joints, rate, step, position when open, other joints in the same message, in another
DRIVERS = {
    "barrett_robotnik": ([f"bh_j{n}2_joint" for n in (1, 2, 3)], 250, 0.01, 0, {"bh_j11_joint": 0}, ARM),
    "barrett_jhu": (
        [f"wam/bhand/finger_{n}/med_joint" for n in (1, 2, 3)], 50, 1e-9, 0,
        {"wam/bhand/finger_1/prox_joint": 0}, {},
    ),
    "robotiq_3f": (["finger_1_joint_1", "finger_2_joint_1", "finger_middle_joint_1"], 20, 0.0083, 0, {}, {}),
    "kinova": ([f"j2n6s300_joint_finger_{n}" for n in (1, 2, 3)], 10, 0.0002, 0, ARM, {}),
    "schunk_sdh": (
        ["sdh_finger_12_joint", "sdh_finger_22_joint", "sdh_thumb_2_joint"], 5, 1e-9, -np.pi / 2,
        {"sdh_knuckle_joint": 0}, {"sdh_finger_21_joint": 0},
    ),
}  # fmt: skip
DEFAULTS = {"spread_joints": [], **{name: FIELDS[name].default for name in ("settle_time", "joint_noise")}}


def parameters(name):
    sections = yaml.safe_load((ROOT / "config" / f"{name}.yaml").read_text()).values()
    return {key: value for section in sections for key, value in section["ros__parameters"].items()}


@pytest.fixture(scope="module")
def rig(toy):
    with Peer() as peer:
        perfect = dict.fromkeys(["joint_bias", "mount_mm", "mount_deg", "size_error"], 0.0)
        peer.start(FILTER, model=toy, prior_deg=1, nudge_mm=1.5, nudge_deg=1, plan_goal="off", **perfect)
        yield Rig(peer)


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "config").glob("*.yaml")))
def test_every_shipped_file_holds_only_valid_parameters(name):
    assert parameters(name).keys() <= FIELDS.keys()
    split_settings(parameters(name))


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_preset_reads_its_drivers_messages(rig, driver):
    names, rig.rate, step, open_at, beside, apart = DRIVERS[driver]
    assert rig.peer.set("pose_filter", **{**DEFAULTS, **parameters(f"driver_{driver}")}).successful
    for _ in range(3):
        rig.joints([open_at] * 3, names)
    rig.see(GUESS)
    rig.move(palm := palm_for(GUESS))
    angles, rng = toy_angles(geometry.relative(palm, TRUTH)), np.random.default_rng(0)
    start = rig.now
    for share in np.minimum(np.maximum(np.arange(-0.5, 2.5, 1 / rig.rate), 0), 1):
        joints = {
            **dict(zip(names, np.round((open_at + share * angles) / step) * step, strict=True)),
            **beside,
        }
        order = rng.permutation(list(joints)).tolist()
        rig.joints([joints[name] for name in order], order)
        if apart:
            rig.now -= 1_000_000_000 // rig.rate
            rig.joints(apart.values(), list(apart))
    verdict = rig.verdict(start)
    assert verdict["grasp"] == "1"
    assert np.abs(rig.estimate(verdict)[0] - TRUTH)[[0, 2]].max() < 0.002


def test_a_palm_pose_stream_that_stops_is_called_stale(rig):
    def streaming():
        return float(values_of(rig.peer.diagnosis("pose_filter", "palm_pose"))["rate_hz"]) > 3

    rig.peer.until(streaming, repeat=lambda: [rig.move(palm_for(GUESS)) for _ in range(5)])
    status = rig.peer.diagnosis("pose_filter", "palm_pose", "stale")
    assert status.level == status.STALE
