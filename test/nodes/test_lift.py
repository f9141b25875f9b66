"""A `lift` of the live filter ends the moment that anything it rests on changes or goes unknown."""

import numpy as np
import pytest
from support.ros import Peer

# isort: split
from geometry_msgs.msg import PoseWithCovarianceStamped
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger
from support.rig import Rig
from support.toy_model import CLOSED, palm_for, toy_angles

from grasp_models import geometry
from grasp_models.demo.processes import FILTER
from grasp_models.io.messages import header, pose_of

NODE = "pose_filter"
TRUTH = np.array([0.5, 0.1, 0.05, 0, 0, 0, 1])
PALM = palm_for(TRUTH)
RAISED = geometry.perturb(PALM, np.array([0, 0, 0.1, 0, 0, 0]))
ANGLES = toy_angles(geometry.relative(PALM, TRUTH))
LOAD = {"lift_margin": 0.05, "object_mass": 0.0, "grip_force": 0.0, "palm_timeout": 1.0}


@pytest.fixture(scope="module")
def running(toy):
    with Peer() as peer:
        settings = {"prior_deg": 1, "motion": "nudge", "max_particles": 300, "lift_probability": 0.6}
        peer.start(FILTER, model=toy, use_sim_time=True, **settings, **LOAD)
        yield Rig(peer, rate=25)


@pytest.fixture
def rig(running):
    running.move(PALM)
    running.reset()
    assert running.peer.set(NODE, **LOAD).successful
    running.see(TRUTH)
    return running


@pytest.fixture
def lifted(rig):
    assert rig.grasp(PALM, ANGLES)["verdict"] == "lift"
    rig.move(RAISED)
    rig.hold(ANGLES, 0.3)
    rig.peer.until(lambda: rig.poses and pose_of(rig.poses[-1].pose.pose)[2] > 0.14)
    return rig


def standing(rig):
    return rig.outcome()[0].id


@pytest.mark.parametrize("slip", [[0.4, 0, 0], [0.7, -0.7, 0], [0, 0, -0.07]])
def test_a_finger_that_moves_ends_the_verdict_and_the_grasp_is_judged_again(lifted, slip):
    start, before = lifted.now, pose_of(lifted.poses[-1].pose.pose)
    lifted.hold(ANGLES + slip, 0.6)
    withdrawn, again = lifted.verdict(start, withdrawn=True), lifted.verdict(start)
    assert withdrawn["stamp"] < again["stamp"] and again["grasp"] == "1"
    assert again["verdict"] != "lift" or not np.allclose(lifted.estimate(again)[0], before, atol=0.001)


def test_a_dropped_parts_pose_is_withdrawn_and_rides_no_further(lifted):
    start = lifted.now
    lifted.hold([CLOSED] * 3, 0.6)
    dropped = lifted.verdict(start)
    assert dropped["verdict"] == "empty"
    lifted.move(PALM)
    lifted.hold([CLOSED] * 3, 0.3)
    for topic in ("pose", "pose_in_hand"):
        assert not lifted.latched(PoseWithCovarianceStamped, topic)
    assert pose_of(lifted.poses[-1].pose.pose)[2] > 0.14 and not lifted.outcome()[1]["pose"]


@pytest.mark.parametrize("fault", ["nan", "inf", "empty", "frozen stamp", "one finger"])
def test_unusable_readings_do_not_keep_a_verdict_alive(lifted, fault):
    start = lifted.now
    positions, more = {
        "nan": ([np.nan, 1.4, 1.4], {}),
        "inf": ([np.inf] * 3, {}),
        "empty": ([], {}),
        "frozen stamp": (ANGLES, {"stamp": start}),
        "one finger": (ANGLES[:1], {"names": lifted.names[:1]}),
    }[fault]

    def pass_time():
        lifted.hold(positions, 0.6, **more)
        lifted.peer.send(Clock, "/clock", {"clock": header(lifted.now)["stamp"]})

    lifted.peer.until(lambda: lifted.said(lifted.verdicts[-1])["withdrawn"] == "true", repeat=pass_time)
    assert "no joint reading" in lifted.verdict(start, withdrawn=True)["reason"]
    start = lifted.now
    lifted.hold(ANGLES, 0.6)
    assert lifted.verdict(start)["verdict"] == "lift"


def test_a_palm_that_stops_in_a_carry_takes_verdict_and_pose_until_it_returns(lifted):
    start, lifted.palm = lifted.now, None
    lifted.hold(ANGLES, 1.4)
    assert "palm_pose is stale" in lifted.verdict(start, withdrawn=True)["reason"]
    assert not lifted.latched(PoseWithCovarianceStamped, "pose") and standing(lifted) == "unknown"
    lifted.move(RAISED)
    lifted.hold(ANGLES, 0.3)
    assert lifted.verdict(start)["verdict"] == "lift" and lifted.outcome()[1]["pose_in_hand"]


def test_an_old_palm_is_named_before_a_grasp_and_earns_no_verdict_unless_it_is_meant(rig):
    def close():
        rig.open()
        start = rig.now
        rig.close(ANGLES)
        return rig.verdict(start)

    rig.palm = None
    rig.hold(rig.opened, 1.4)
    status = rig.peer.diagnosis(NODE, "frames", "palm_pose is stale")
    assert status.level == status.ERROR
    verdict = close()
    assert verdict["verdict"] == "unknown" and "palm_timeout" in verdict["reason"]
    assert rig.peer.set(NODE, palm_timeout=0).successful
    rig.reset()
    rig.see(TRUTH)
    assert close()["verdict"] == "lift"


@pytest.mark.parametrize(
    "change", [{"lift_margin": 0.0999}, {"object_mass": 5.0, "grip_force": 60.0}, {"object_mass": 5.0}]
)
def test_a_standing_lift_is_judged_again_when_the_load_changes(lifted, change):
    assert lifted.peer.set(NODE, **change).successful
    assert not lifted.peer.call(Trigger, f"{NODE}/update").success
    lifted.peer.until(lambda: lifted.said(lifted.verdicts[-1])["verdict"] != "lift")
    assert lifted.peer.set(NODE, **LOAD).successful
    assert standing(lifted) == "lift"


def test_a_spread_that_moves_ends_the_verdict(rig):
    rig.joints([0.0], ["spread"])
    assert rig.grasp(PALM, ANGLES)["verdict"] == "lift"
    start = rig.now
    rig.joints([0.5], ["spread"])
    rig.hold(ANGLES, 0.6)
    verdict = rig.verdict(start)
    rig.joints([0.0], ["spread"])
    assert verdict["verdict"] == "unknown" and "spread is at 0.5" in verdict["reason"]


@pytest.mark.parametrize(
    ("load", "to_set"), [({"object_mass": 5.0}, "grip_force"), ({"lift_margin": 0.0}, "object_mass")]
)
def test_an_unknown_load_gives_unknown_with_what_to_set_and_still_the_pose(rig, load, to_set):
    assert rig.peer.set(NODE, **load).successful
    verdict = rig.grasp(PALM, ANGLES)
    assert verdict["verdict"] == "unknown" and to_set in verdict["reason"]
    assert rig.estimate(verdict)[0][:3] == pytest.approx(TRUTH[:3], abs=0.004)
    assert rig.outcome()[1]["pose"] and rig.peer.diagnosis(NODE, "load", to_set)


def test_a_load_that_no_grasp_can_bear_names_the_force_and_ends_the_proposals(rig):
    assert rig.peer.set(NODE, object_mass=5.0, grip_force=60.0).successful
    assert rig.grasp(PALM, ANGLES)["verdict"] != "lift"
    reply, values = rig.outcome("outcome")
    assert not values["next_grasp"] and " N" in reply.status[2].message


def test_readings_that_pile_up_short_of_the_closed_angle_are_named(rig, toy):
    assert rig.peer.set(NODE, model=toy).successful  # as if it had never seen the hand fully closed
    for _ in range(3):
        rig.grasp(PALM, [0.92 * CLOSED] * 3)
    status = rig.peer.diagnosis(NODE, "hand", "readings pile up at 2.24")
    assert status.level == status.WARN
