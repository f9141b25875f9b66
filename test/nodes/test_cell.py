"""Teaching, touches, obstacles and the client's loop, of the live filter."""

import time

import numpy as np
import pytest
from support.ros import Peer

# isort: split
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import WrenchStamped
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState, PointCloud2
from std_srvs.srv import Trigger
from support.rig import Rig
from support.toy_cell import STANDING, ToyRobot, cell_model_bytes
from visualization_msgs.msg import Marker, MarkerArray

from grasp_models import geometry
from grasp_models.demo.processes import FILTER
from grasp_models.io.messages import header, pose_fields
from grasp_models.nodes.contents import PLAN
from grasp_models.ros.client import LATCHED, FilterClient, spinning_node
from grasp_models.ros.convert import build, cloud_values

NODE = "pose_filter"
NEST = geometry.perturb(STANDING, np.array([-0.2, 0.3, 0.01, 0, 0, 0.5]))
LOOSE = {"touch": False, "place_file": "", "tolerance_axes_mm": [0.0] * 3}
TIGHT = {"touch": True, "tolerance_axes_mm": [0.0, 1.0, 0.0]}
ROBOT = {"mount_mm": 0.1, "mount_deg": 0.02, "size_error": 0.001, "support_mm": 0.1, "overshoot_mm": 0.0}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    (model := tmp_path_factory.mktemp("cell") / "box.onnx").write_bytes(cell_model_bytes())
    with Peer() as peer, spinning_node("client") as node:
        cell = {"support_plane": [0.0, 0.0, 1.0, 0.0], "prior_mm": 3, "prior_deg": 1, "max_particles": 600}
        peer.start(FILTER, model=model, use_sim_time=True, teach_parts=1, **cell, **ROBOT)
        rig = Rig(peer)
        rig.client = FilterClient(node, f"{peer.namespace}/{NODE}", timeout=90)
        yield rig


@pytest.fixture
def rig(running):
    running.client.set_parameters(**LOOSE)
    return running


def run(robot, **options):
    return robot.rig.client.run(robot, reset=False, **options)


def test_one_call_teaches_the_nest_and_the_next_touches_and_places_a_part(rig, tmp_path):
    rig.client.set_parameters(**TIGHT, place_file=str(tmp_path / "nest.yaml"))
    calls = rig.peer.listen(DiagnosticArray, f"{NODE}/calls")
    teacher = ToyRobot(rig, 0.003)
    taught = run(teacher, jog=lambda: teacher.jog_to(NEST))
    assert taught.end == "taught" and "1 part" in taught.reason and (tmp_path / "nest.yaml").exists()
    robot = ToyRobot(rig, -0.004)
    assert run(robot).end == "placed" and "touch" in robot.calls
    assert geometry.distance(robot.part, NEST)[0] < 0.001 and robot.in_hand is None
    rig.peer.until(lambda: {each.status[0].name for each in calls} == {"reset", "touch", "teach_place"})


def test_a_part_that_disagrees_with_the_taught_place_is_reported_and_kept(rig, tmp_path):
    rig.client.set_parameters(place_file=str(tmp_path / "nest.yaml"))
    for nest, end in ((NEST, "taught"), (geometry.perturb(NEST, np.eye(6)[0] * 0.03), "held")):
        robot = ToyRobot(rig)
        report = run(robot, jog=lambda robot=robot, nest=nest: robot.jog_to(nest), teach=True)
        assert report.end == end
    assert "disagrees" in report.reason and robot.in_hand is not None
    calls = len(robot.calls)
    assert "open it first" in rig.client.run(robot).reason and len(robot.calls) == calls


@pytest.mark.parametrize(
    ("options", "cause"),
    [({}, "no place_pose"), ({"place": NEST * [1, 1, -1, 1, 1, 1, 1]}, "below support_plane")],
)
def test_a_part_that_cannot_be_placed_is_not_lifted(rig, options, cause):
    report = run(robot := ToyRobot(rig), **options)
    assert (report.end, bool(report)) == ("left", False) and cause in report.reason
    assert robot.in_hand is None and robot.gap() == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(
    ("fails", "last", "cause"),
    [("move", "move", "the move to"), ("close", "close", "to close"), ("fingers", "open", "did not reach")],
)
def test_nothing_moves_after_a_failure_or_while_the_fingers_stay_closed(rig, fails, last, cause):
    report = run(robot := ToyRobot(rig, fails=fails), place=NEST, finger_timeout=0.5)
    assert (report.end, robot.calls[-1]) == ("stopped", last) and cause in report.reason


@pytest.mark.parametrize(("service", "cause"), [("touch", "touch"), ("teach_place", "place_file")])
def test_a_call_that_is_not_set_up_is_refused_by_name(rig, service, cause):
    ToyRobot(rig)
    reply = rig.peer.call(Trigger, f"{NODE}/{service}")
    assert not reply.success and f"setting {cause}" in reply.message


def test_a_touch_is_found_in_a_noisy_best_effort_wrench_to_a_tenth_of_a_millimetre(rig):
    rig.client.set_parameters(**TIGHT)
    qos = QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)
    wrench = rig.peer.publisher(WrenchStamped, "wrench", qos)
    drawn = rig.peer.listen(MarkerArray, f"{NODE}/markers")
    robot, rng = ToyRobot(rig, 0.002), np.random.default_rng(0)
    robot.go(rig.client.first_grasp())
    robot.close()
    asked = rig.client.update()
    assert asked.verdict == "touch" and asked.direction == pytest.approx([0, 0, -1])
    rig.peer.until(lambda: any(each.ns == "touch_path" for sent in drawn for each in sent.markers))
    robot.go(asked.next_grasp)
    began, gap, stiffness = rig.now, robot.gap(), 2e4
    for step in range(1, int(500 * (gap / 0.01 + 0.3))):
        way = min(0.01 * step / 500, gap + 8 / stiffness)  # at 10 mm/s, until it presses with 8 N
        force = np.array([2.4, 0, 3.2 + stiffness * max(way - gap, 0)]) + rng.normal(0, 0.5, 3)
        stamp = began + step * 2_000_000
        fields = {"header": header(stamp, "wrist"), "wrench": {"force": dict(zip("xyz", force, strict=True))}}
        wrench.publish(build(WrenchStamped, fields))
        if step % 10 == 0:
            rig.palm = geometry.perturb(asked.next_grasp, np.eye(6)[2] * -way)
            rig.peer.send_pose("palm_pose", stamp, "world", rig.palm)
            rig.joints(robot.angles)
        time.sleep(0.002)
    found = rig.verdict(began + 1)
    assert found["verdict"] == "lift"
    assert 0.01 * (found["stamp"] - began) / 1e9 == pytest.approx(gap, abs=1e-4)


def box(number, pose, size, frame="world", **more):
    fields = {"header": header(0, frame), "id": number, "type": Marker.CUBE, "pose": pose_fields(pose)}
    return fields | {"scale": dict(zip("xyz", size, strict=True))} | more


def test_messages_that_cannot_be_real_are_refused_by_name_and_the_part_is_still_placed(rig):
    robot, wrench = ToyRobot(rig), build(WrenchStamped, {"header": header(rig.now, "wrist")})
    markers = build(MarkerArray, {"markers": [box(3, STANDING, [0.1] * 3)]})
    wrench.wrench.force.x = markers.markers[0].scale.y = float("nan")
    for topic, message, cause in (("wrench", wrench, "not finite"), ("obstacles", markers, "marker '' 3")):
        rig.peer.publisher(type(message), topic).publish(message)
        rig.peer.logged(cause)
    answers = rig.peer.listen(DiagnosticArray, f"{NODE}/place_answer")
    rig.peer.send_pose(f"{NODE}/place_query", 7, "", [1e256, 0, 0, 0, 0, 0, 0])
    assert rig.peer.until(lambda: answers)[0].status[0].level == DiagnosticStatus.ERROR
    assert run(robot, place=NEST).end == "placed"
    assert geometry.distance(robot.part, NEST)[0] < 0.005


def test_plans_keep_clear_of_latched_obstacles_and_wait_for_one_that_cannot_be_found(rig):
    plans = rig.peer.listen(PointCloud2, f"{NODE}/plan", LATCHED)
    openings = rig.peer.listen(JointState, f"{NODE}/next_opening")
    ToyRobot(rig)
    first = rig.client.first_outcome()
    rig.peer.until(lambda: openings and plans and plans[-1].width)
    assert [each.name for each in plans[-1].fields] == list(PLAN)
    assert cloud_values(plans[-1])[0, :7] == pytest.approx(first.next_grasp, abs=1e-6)
    assert list(openings[-1].position) == pytest.approx([first.opening] * 3)

    def shown(*markers):
        publisher.publish(build(MarkerArray, {"markers": markers}))

    def reason(words):
        rig.peer.until(lambda: words(rig.client.current().no_grasp_reason))

    publisher = rig.peer.node.create_publisher(MarkerArray, "obstacles", LATCHED)
    shown(box(0, first.next_grasp, [0.5, 0.5, 0.1]))
    reason(lambda said: "obstacle" in said)
    shown(box(0, STANDING, [0.1] * 3, "shelf"))
    reason(lambda said: "no transform from 'shelf'" in said)
    shown({"action": Marker.DELETEALL})
    reason(lambda said: not said)
