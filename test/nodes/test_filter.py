from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.ros import Peer, fill_pose, stamped, values_of

# isort: split
from geometry_msgs.msg import PoseArray, PoseStamped, PoseWithCovarianceStamped
from sensor_msgs.msg import JointState, PointCloud2
from std_msgs.msg import Float64
from std_srvs.srv import Trigger
from support.rig import Rig
from support.toy_model import CLOSED, palm_for, toy_angles
from visualization_msgs.msg import Marker, MarkerArray

from grasp_models import geometry
from grasp_models.demo.processes import FILTER
from grasp_models.io.messages import header, pose_fields, pose_of
from grasp_models.ros.client import LATCHED, FilterClient, spinning_node
from grasp_models.ros.convert import build, cloud_values

NODE = "pose_filter"
TRUTH = np.array([0.5, 0.1, 0.05, 0, 0, 0, 1])
GUESS = geometry.perturb(TRUTH, np.array([0.01, 0, -0.008, 0, 0, 0]))
PALM = palm_for(GUESS)
ANGLES = toy_angles(geometry.relative(PALM, TRUTH))


@pytest.fixture(scope="module")
def running(toy):
    with Peer() as peer:
        peer.start(
            FILTER,
            model=toy,
            use_sim_time=True,  # a clock that stands still, so that the pauses of the script are no silence
            prior_deg=1,
            nudge_mm=1.5,
            nudge_deg=1,
            max_particles=600,
            update_timeout=600,
            max_move_mm=20,
            lift_probability=0.6,
            lift_margin=0.05,
        )
        yield Rig(peer)


@pytest.fixture
def rig(running):
    running.reset()
    return running


def send_guess(rig, covariance):
    message = build(PoseWithCovarianceStamped, {"header": header(rig.tick(), "world")})
    fill_pose(message.pose.pose, GUESS)
    message.pose.covariance = np.ravel(covariance).astype(float)
    rig.peer.publisher(PoseWithCovarianceStamped, "object_pose_with_covariance").publish(message)
    rig.peer.delivered()


def first_estimate(rig):
    rig.see(GUESS)
    return rig.estimate(rig.grasp(PALM, ANGLES))


def test_before_any_input_it_says_what_it_lacks(running):
    running.peer.diagnosis(NODE, "joint_states", "silent")
    running.peer.diagnosis(NODE, "belief", "no first guess")
    running.peer.diagnosis(NODE, "frames", "the palm's pose is unknown")


def test_unknown_joints_are_listed(running):
    running.joints([0.0, 0.0], ["shoulder", "elbow"])
    running.peer.diagnosis(NODE, "hand", "finger_3 (joints seen: elbow, shoulder)")


def test_a_grasp_gives_pose_stability_particles_verdict_and_next_grasps(rig):
    heard = {
        name: rig.peer.listen(kind, f"{NODE}/{name}")
        for name, kind in {
            "stability": Float64,
            "stable_probability": Float64,
            "particles": PointCloud2,
        }.items()
    }
    best, ranked = (
        rig.peer.listen(PoseStamped, f"{NODE}/next_grasp"),
        rig.peer.listen(PoseArray, f"{NODE}/next_grasps"),
    )
    rig.see(GUESS)
    verdict = rig.grasp(PALM, ANGLES)
    pose, covariance = rig.estimate(verdict)
    assert (verdict["grasp"], verdict["verdict"], rig.poses[-1].header.frame_id) == ("1", "lift", "world")
    assert np.abs(pose - TRUTH)[[0, 2]].max() < 0.002
    assert covariance[1, 1] > 4 * covariance[0, 0]  # these fingers hardly feel y
    rig.peer.until(lambda: heard["stability"] and heard["stable_probability"])
    assert heard["stability"][-1].data == pytest.approx(0.08, abs=0.004)
    assert heard["stable_probability"][-1].data > 0.95
    cloud = cloud_values(rig.peer.until(lambda: stamped(heard["particles"], verdict["stamp"])))
    assert cloud[:, :3].mean(axis=0) == pytest.approx(pose[:3], abs=0.002)
    first = rig.peer.until(lambda: stamped(best, verdict["stamp"]))
    assert first.pose == rig.peer.until(lambda: stamped(ranked, verdict["stamp"])).poses[0]
    assert geometry.distance(pose_of(first.pose), PALM)[0] <= 0.0201


def test_the_same_reading_a_thousand_times_counts_once_and_opening_withdraws_it(rig):
    rig.see(GUESS)
    rig.move(PALM)
    rig.close(ANGLES, seconds=20)
    rig.open()
    assert rig.verdict(0, withdrawn=True)["reason"] == "the hand opened"
    assert [rig.said(each)["verdict"] for each in rig.verdicts] == ["lift", "unknown"]
    assert len(rig.peer.until(lambda: rig.poses)) == 1


def test_update_waits_for_the_fingers_and_counts_the_grasp_once(rig):
    rig.see(GUESS)
    rig.move(PALM)
    waiting = [rig.peer.call_async(Trigger, f"{NODE}/update") for _ in range(2)]
    assert rig.peer.state(NODE) == "active" and not any(each.done() for each in waiting)
    rig.close(ANGLES)
    assert all(rig.peer.until(each.result).success for each in waiting)
    assert rig.peer.call(Trigger, f"{NODE}/update").message.startswith("lift: ")
    assert rig.grasp(PALM, ANGLES)["grasp"] == "2"


def test_update_fails_on_an_empty_hand_and_on_one_that_never_closes(rig):
    rig.see(GUESS)
    assert rig.grasp(PALM, [CLOSED] * 3)["verdict"] == "empty"
    assert not rig.peer.call(Trigger, f"{NODE}/update").success
    rig.open()
    assert rig.peer.set(NODE, update_timeout=0).successful
    rig.verdict(0, withdrawn=True)
    reply = rig.peer.call(Trigger, f"{NODE}/update")
    assert not reply.success and reply.message.startswith("unknown: no grasp")
    assert rig.peer.set(NODE, update_timeout=600).successful


def test_the_pose_is_latched_until_a_reset(rig):
    pose, _ = first_estimate(rig)
    late = rig.peer.listen(PoseWithCovarianceStamped, f"{NODE}/pose", LATCHED)
    assert pose_of(rig.peer.until(lambda: late)[0].pose.pose) == pytest.approx(pose)
    rig.reset()
    later = rig.peer.listen(PoseWithCovarianceStamped, f"{NODE}/pose", LATCHED)
    rig.see(GUESS)
    stamp = rig.grasp(PALM, ANGLES)["stamp"]
    assert rig.peer.until(lambda: stamped(later, stamp)) is later[0]


def test_a_client_that_comes_after_the_grasp_gets_its_pose_and_plan(rig):
    pose, _ = first_estimate(rig)
    with spinning_node("late") as node:
        client = FilterClient(node, f"{rig.peer.namespace}/{NODE}")
        outcome = client.update()
        assert outcome.verdict == "lift" and outcome.pose == pytest.approx(pose)
        assert geometry.distance(outcome.next_grasp, PALM)[0] <= 0.0201

        client.set_parameters(plan_goal=False)  # as ROS reads `plan_goal:=off`
        rig.grasp(PALM, ANGLES)
        assert client.update().next_grasp is None
        client.set_parameters(plan_goal="hold")


def test_a_client_waits_for_no_pose_when_the_fingers_stall_on_something_larger(rig):
    stalled = [0.7, 0.2, 0.3]
    rig.see(GUESS)
    rig.close(stalled)
    with spinning_node("client") as node, ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(FilterClient(node, f"{rig.peer.namespace}/{NODE}").update)
        rig.peer.until(waiting.done, repeat=lambda: [rig.joints(stalled) for _ in range(rig.rate)])
    assert (waiting.result().verdict, waiting.result().pose) == ("lost", None)


def test_a_client_asks_again_when_a_reply_is_lost(peer):
    from rcl_interfaces.srv import SetParametersAtomically

    faults = [ConnectionError()]

    def answer_the_second(_, response):
        if faults:
            raise faults.pop()
        response.result.successful = True
        return response

    peer.node.create_service(SetParametersAtomically, "lossy/set_parameters_atomically", answer_the_second)
    with spinning_node("client") as node, ThreadPoolExecutor(1) as pool:
        asked = pool.submit(FilterClient(node, f"{peer.namespace}/lossy").set_parameters, seed=1)
        with pytest.raises(ConnectionError):
            peer.until(asked.done)
        peer.until(asked.done)
    assert asked.exception() is None


def test_a_carried_part_moves_with_the_palm_and_the_next_inherits_nothing(rig):
    pose, covariance = first_estimate(rig)
    shift = np.array([0, 0.3, 0.1, 0, 0, 0])
    rig.move(geometry.perturb(PALM, shift))
    for _ in range(20):
        rig.joints(ANGLES)
    rig.peer.until(lambda: np.allclose(pose_of(rig.poses[-1].pose.pose), geometry.perturb(pose, shift)))
    rig.open()
    assert "no first guess" in rig.grasp(PALM, ANGLES)["reason"]
    rig.open()
    assert np.array_equal(first_estimate(rig)[1], covariance)


def test_bad_input_is_refused_by_name_and_the_belief_is_kept(rig):
    def two_grasps(between):
        rig.reset()
        first_estimate(rig)
        rig.open()
        between()
        return rig.estimate(rig.grasp(PALM, ANGLES))[0]

    def garbage():
        rig.see([1e256, 0, 0, 0, 0, 0, 1])
        rig.see([0, 0, 0, 0, 0, 0, 0])
        rig.move([np.nan, 0, 0, 0, 0, 0, 1])
        send_guess(rig, np.diag([-1e-4, 1, 1, 1, 1, 1]) / 100)
        rig.joints([0.0], rig.names)
        nan = JointState(name=rig.names, position=[np.nan, 0.0, 0.0])
        rig.peer.publisher(JointState, "joint_states").publish(nan)

    assert np.array_equal(two_grasps(garbage), two_grasps(lambda: None))
    for cause in (
        "beyond",
        "is zero",
        "palm_pose: a value",
        "semi-definite",
        "3 names but 1",
        "finger_1 is nan",
    ):
        rig.peer.logged(cause)


def test_a_guess_brings_its_own_spread_and_a_huge_variance_means_unknown(rig):
    send_guess(rig, np.diag([1e308, 1e-8, 1e-4, 1e-6, 1e-6, 1e-6]))
    pose, covariance = rig.estimate(rig.grasp(PALM, ANGLES))
    assert abs(pose[0] - TRUTH[0]) < 0.002 and np.sqrt(covariance[1, 1]) < 0.006


def test_a_reading_out_of_range_or_another_spread_gives_unknown(rig):
    rig.see(GUESS)
    verdict = rig.grasp(PALM, [1.4, 1.4, 3.5])
    assert verdict["verdict"] == "unknown" and "finger_3 is at a closing angle of 3.5" in verdict["reason"]
    rig.joints([0.8], ["spread"])
    verdict = rig.grasp(PALM, ANGLES)
    assert verdict["verdict"] == "unknown" and "spread is at 0.8" in verdict["reason"]
    assert not rig.poses
    rig.joints([0.0], ["spread"])


def test_readings_that_cannot_fit_raise_lost_in_the_diagnostics(rig):
    first_estimate(rig)
    assert rig.grasp(PALM, ANGLES + np.array([0.6, -0.5, 0.3]))["verdict"] == "lost"
    status = rig.peer.diagnosis(NODE, "belief", "lost")
    assert status.level == status.ERROR and values_of(status)["lost"] == "true"


def test_plans_keep_to_the_users_reachable_candidates(rig):
    best = rig.peer.listen(PoseStamped, f"{NODE}/next_grasp")
    reachable = [palm_for(TRUTH, [0, y, 0, 0, 0, 0]) for y in (0.004, 0.5)]
    rig.peer.send(
        PoseArray, f"{NODE}/candidates", {"header": header(0, "world"), "poses": map(pose_fields, reachable)}
    )
    rig.see(GUESS)
    stamp = rig.grasp(PALM, ANGLES)["stamp"]
    assert pose_of(rig.peer.until(lambda: stamped(best, stamp)).pose) == pytest.approx(reachable[0])
    rig.peer.send(PoseArray, f"{NODE}/candidates", {})


def test_markers_show_the_belief_and_go_with_it(rig):
    def shown():
        return {each.ns for each in drawn[-1].markers if each.action == Marker.ADD} if drawn else None

    drawn = rig.peer.listen(MarkerArray, f"{NODE}/markers")
    first_estimate(rig)
    belief = {"object", "particles", "uncertainty", "label"}
    rig.peer.until(lambda: shown() == {*belief, "hand"})
    rig.open()
    rig.peer.until(lambda: shown() == {*belief, "next_grasp"})
    rig.reset()
    rig.peer.until(lambda: shown() == set())


def test_time_going_back_starts_afresh(rig):
    start = rig.now
    pose, _ = first_estimate(rig)
    rig.grasp(PALM, ANGLES)
    rig.open()
    rig.now = start - 30_000_000_000
    rig.open()
    rig.peer.until(lambda: rig.said(rig.verdicts[-1])["reason"] == "time jumped back")
    rig.verdicts.clear()
    assert np.array_equal(first_estimate(rig)[0], pose)


def test_no_grasp_is_missed_while_it_updates_and_plans(rig):
    rig.see(GUESS)
    rig.move(PALM)
    for _ in range(10):
        rig.close(ANGLES)
        rig.open()
    rig.peer.until(lambda: len(rig.verdicts) == 20)
    assert [rig.said(each)["grasp"] for each in rig.verdicts[::2]] == [str(n) for n in range(1, 11)]


def test_a_swap_ends_the_episode_and_a_failed_one_does_not(rig, toy, wider_toy):
    first_estimate(rig)
    assert not rig.peer.set(NODE, model="missing.onnx").successful
    assert rig.peer.set(NODE, plan_goal="learn").successful
    assert rig.grasp(PALM, ANGLES)["grasp"] == "2"
    rig.open()
    assert rig.peer.set(NODE, other_models=[str(wider_toy)], plan_goal="hold").successful
    rig.see(GUESS)
    verdict = rig.grasp(PALM, ANGLES - 0.4)
    assert (verdict["grasp"], verdict["object"]) == ("1", "crate")
    assert rig.peer.set(NODE, other_models=[]).successful
