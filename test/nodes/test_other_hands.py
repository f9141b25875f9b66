"""Hands with one to five readings, and sliding jaws, through both live nodes."""

import numpy as np
import pytest
from support.ros import Peer, stamped, values_of

# isort: split
from geometry_msgs.msg import PoseArray, PoseStamped
from sensor_msgs.msg import JointState, PointCloud2
from support.rig import Rig
from support.toy_gripper import picking, toy_gripper_bytes
from support.toy_model import CENTRE, palm_for, toy_angles
from visualization_msgs.msg import MarkerArray

from grasp_models import geometry
from grasp_models.demo.processes import FILTER, PREDICTOR
from grasp_models.io.messages import header, pose_fields
from grasp_models.ros.convert import cloud_values

TRUTH = np.array([0.5, 0.1, 0.05, 0, 0, 0, 1])
IN_PALM = geometry.perturb(CENTRE, np.array([0.004, 0, 0, 0, 0, 0]))
# readings, travel, sliding, ratio, open position
HANDS = [(1, 0.04, True, -1.0, 0.04), (5, 2.44, False, 1.0, -1.2)]


@pytest.fixture(scope="module")
def both(toy):
    with Peer() as peer:
        peer.start(PREDICTOR, model=toy)
        settings = {"prior_mm": 3, "prior_deg": 1, "motion": "fixed", "max_particles": 300}
        peer.start(FILTER, model=toy, use_sim_time=True, lift_margin=0.05, **settings)
        for topic in ("object_pose", "palm_pose"):
            peer.publisher(PoseStamped, topic, listeners=2)
        yield peer


@pytest.fixture(scope="module", params=HANDS)
def rig(request, both, tmp_path_factory):
    count, travel, _, ratio, open_at = request.param
    (path := tmp_path_factory.mktemp("models") / "hand.onnx").write_bytes(toy_gripper_bytes(*request.param))
    for node in ("grasp_predictor", "pose_filter"):
        assert both.set(node, model=path).successful
    made = Rig(both, [f"jaw_{index}" for index in range(count)], opened=open_at)
    made.now += 100_000_000_000 * count
    made.positions = open_at + ratio * toy_angles(IN_PALM) @ picking(count, travel)
    return made


def test_the_predictor_gives_a_position_for_each_reading(rig):
    joints = rig.peer.listen(JointState, "grasp_predictor/joint_states")
    scores = rig.peer.listen(PointCloud2, "grasp_predictor/scores")
    rig.see(IN_PALM, "palm")
    answer = rig.peer.until(lambda: stamped(joints, rig.now))
    assert (answer.name, list(answer.position)) == (rig.names, pytest.approx(rig.positions, abs=1e-6))
    fields = {"header": header(rig.tick(), "palm"), "poses": [pose_fields(IN_PALM)]}
    rig.peer.send(PoseArray, "grasp_predictor/candidates", fields)
    cloud = rig.peer.until(lambda: stamped(scores, rig.now))
    fingers = [f"finger_{number + 1}" for number in range(len(rig.names))]
    assert [field.name for field in cloud.fields][3:-3] == [*fingers, "stability"]
    assert cloud_values(cloud)[0, 3:-4] == pytest.approx(rig.positions, abs=1e-6)


def test_the_filter_lifts_and_shows_each_reading(rig):
    drawn = rig.peer.listen(MarkerArray, "pose_filter/markers")
    rig.reset()
    rig.see(TRUTH)
    assert rig.grasp(palm_for(TRUTH, [0.004, 0, 0, 0, 0, 0]), rig.positions)["verdict"] == "lift"
    rig.peer.until(lambda: set(rig.names) < set(values_of(rig.peer.diagnosis("pose_filter", "hand"))))
    rig.open()
    rig.peer.until(lambda: drawn and "next_grasp" in {each.ns for each in drawn[-1].markers})


def test_names_for_another_number_of_readings_are_refused(rig):
    for node in ("grasp_predictor", "pose_filter"):
        refusal = rig.peer.set(node, joint_names=list("abc"))
        assert not refusal.successful and f"joint_names must have {len(rig.names)} values" in refusal.reason
