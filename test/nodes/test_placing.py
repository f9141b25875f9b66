"""The part in the hand, where to put it, and the reply for behaviour trees, of the live filter."""

import numpy as np
import pytest
from support.ros import Peer, stamped

# isort: split
from diagnostic_msgs.srv import SelfTest
from geometry_msgs.msg import PoseArray, PoseStamped, PoseWithCovarianceStamped
from scipy.spatial.transform import Rotation
from support.rig import Rig
from support.toy_model import CENTRE, CLOSED, palm_for, toy_angles

from grasp_models import geometry
from grasp_models.demo.processes import FILTER
from grasp_models.io.messages import pose_of
from grasp_models.nodes.contents import COVARIANCE, POSE
from grasp_models.ros.client import LATCHED, FilterClient, spinning_node

NODE = "pose_filter"
TRUTH = geometry.as_poses([0.5, 0.1, 0.05, 0.1, 0.2, -0.3, 0.9])
NEST = geometry.as_poses([0.2, -0.4, 0.1, 0.5, 0, 0.3, 0.8])
PALM, ANGLES = palm_for(TRUTH), toy_angles(CENTRE)


@pytest.fixture(scope="module")
def running(toy):
    with Peer() as peer:
        settings = {"prior_deg": 1, "motion": "nudge", "max_particles": 300, "lift_probability": 0.6}
        peer.start(FILTER, model=toy, use_sim_time=True, lift_margin=0.05, update_timeout=600, **settings)
        rig = Rig(peer, rate=25)
        rig.in_hand = peer.listen(PoseWithCovarianceStamped, f"{NODE}/pose_in_hand", LATCHED)
        rig.place_palms = peer.listen(PoseStamped, f"{NODE}/place_palm", LATCHED)
        yield rig


@pytest.fixture
def rig(running):
    running.reset()
    running.see(TRUTH)
    return running


def matrix(pose):
    result = np.eye(4)
    result[:3, :3], result[:3, 3] = Rotation.from_quat(pose[3:]).as_matrix(), pose[:3]
    return result


def numbers(values, keys=POSE):
    return np.array([float(values[key]) for key in keys])


def test_the_pose_in_hand_is_the_estimate_in_the_palms_frame(rig):
    verdict = rig.grasp(PALM, ANGLES)
    pose, covariance = rig.estimate(verdict)
    held = rig.peer.until(lambda: stamped(rig.in_hand, verdict["stamp"]))
    assert held.header.frame_id == "palm"
    assert matrix(PALM) @ matrix(pose_of(held.pose.pose)) == pytest.approx(matrix(pose))
    turn = np.kron(np.eye(2), matrix(PALM)[:3, :3])
    assert turn @ np.reshape(held.pose.covariance, (6, 6)) @ turn.T == pytest.approx(covariance)


@pytest.mark.parametrize("place_first", [True, False])
def test_the_place_palm_puts_the_part_in_its_place_and_goes_when_the_hand_opens(rig, place_first):
    if place_first:
        rig.peer.send_pose("place_pose", rig.tick(), "world", NEST)
    verdict = rig.grasp(PALM, ANGLES)
    stamp, in_hand = verdict["stamp"], np.linalg.inv(matrix(PALM)) @ matrix(rig.estimate(verdict)[0])
    if not place_first:
        rig.peer.send_pose("place_pose", stamp := rig.tick(), "world", NEST)
    palm = rig.peer.until(lambda: stamped(rig.place_palms, stamp))
    assert palm.header.frame_id == "world"
    assert matrix(pose_of(palm.pose)) @ in_hand == pytest.approx(matrix(NEST))
    late = rig.latched(PoseStamped, "place_palm")
    assert rig.peer.until(lambda: late)[0].pose == palm.pose
    rig.open()
    rig.verdict(0, withdrawn=True)
    assert not rig.latched(PoseStamped, "place_palm")
    assert not rig.latched(PoseWithCovarianceStamped, "pose_in_hand")


def test_an_empty_hand_holds_nothing_to_place(rig):
    rig.peer.send_pose("place_pose", rig.tick(), "world", NEST)
    stamp = rig.grasp(PALM, [CLOSED] * 3)["stamp"]
    reply, values = rig.outcome()
    assert (reply.id, values["pose_in_hand"], values["place_palm"]) == ("empty", {}, {})
    assert not stamped(rig.in_hand, stamp) and not stamped(rig.place_palms, stamp)


@pytest.mark.parametrize(
    ("frame", "pose", "cause"), [("world", [0] * 7, "quaternion is zero"), ("nest", NEST, "from 'nest'")]
)
def test_a_place_that_is_refused_ends_the_one_before(rig, frame, pose, cause):
    rig.peer.send_pose("place_pose", rig.tick(), "world", NEST)
    rig.grasp(PALM, ANGLES)
    assert rig.outcome()[1]["place_palm"]
    rig.peer.send_pose("place_pose", rig.tick(), frame, pose)
    rig.peer.logged(cause)
    assert not rig.outcome()[1]["place_palm"]


def test_the_old_place_is_not_served_while_a_new_one_waits_for_its_transform(rig):
    assert rig.peer.set(NODE, transform_timeout=60).successful
    rig.peer.send_pose("place_pose", rig.tick(), "world", NEST)
    rig.grasp(PALM, ANGLES)
    rig.peer.send_pose("place_pose", rig.tick(), "tray", NEST)
    rig.peer.diagnosis(NODE, "place", "waits for the transform of 'tray'")
    assert not rig.outcome()[1]["place_palm"] and not rig.latched(PoseStamped, "place_palm")
    assert rig.peer.set(NODE, transform_timeout=0.5).successful


def test_one_reply_has_the_verdict_the_pose_and_the_next_grasp_of_the_topics(rig):
    plans = rig.peer.listen(PoseArray, f"{NODE}/next_grasps", LATCHED)
    rig.peer.send_pose("place_pose", rig.tick(), "world", NEST)
    rig.move(PALM)
    waiting = rig.peer.call_async(SelfTest, f"{NODE}/outcome")
    assert rig.outcome()[0].id == "unknown" and not waiting.done()
    rig.close(ANGLES)
    verdict, (reply, values) = rig.verdict(0), rig.outcome("outcome")
    assert rig.peer.until(waiting.result) == reply
    assert (reply.id, reply.passed) == ("lift", b"\1")
    assert list(values) == ["verdict", "pose", "next_grasp", "pose_in_hand", "place_palm"]
    stamp = verdict.pop("stamp")
    assert values["verdict"].pop("stamp_ns") == str(stamp)
    assert values["verdict"] == verdict and {"probability", "tolerance_probability"} < set(verdict)
    pose, covariance = rig.estimate({"stamp": stamp})
    assert np.array_equal(numbers(values["pose"]), pose)
    assert np.array_equal(numbers(values["pose"], COVARIANCE), covariance.ravel())
    best = rig.peer.until(lambda: stamped(plans, stamp)).poses[0]
    assert np.array_equal(numbers(values["next_grasp"]), pose_of(best))
    placed = matrix(numbers(values["place_palm"])) @ matrix(numbers(values["pose_in_hand"]))
    assert placed == pytest.approx(matrix(NEST))


def test_the_client_goes_from_the_cameras_pose_to_the_place(running):
    running.reset()
    with spinning_node("client") as node:
        name = f"{running.peer.namespace}/{NODE}"
        client, hasty = FilterClient(node, name), FilterClient(node, name, timeout=0.3)
        assert client.current().reason == "reset"
        with pytest.raises(TimeoutError):
            hasty.first_grasp()
        running.see(TRUTH)
        palm = client.first_grasp()
        assert client.palm_to_place(NEST) is None
        running.grasp(palm, toy_angles(geometry.relative(palm, TRUTH)))
        outcome = client.update()
        assert (outcome.verdict, outcome.object) == ("lift", "box")
        placed = matrix(client.palm_to_place(NEST)) @ np.linalg.inv(matrix(palm)) @ matrix(outcome.pose)
    assert placed == pytest.approx(matrix(NEST))
