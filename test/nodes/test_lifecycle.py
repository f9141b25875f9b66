import signal
import sys
from dataclasses import fields

import pytest
from support.ros import ROOT, Peer, Process

# isort: split
from diagnostic_msgs.msg import DiagnosticArray
from diagnostic_msgs.srv import SelfTest
from lifecycle_msgs.msg import Transition
from rcl_interfaces.msg import ParameterType
from rcl_interfaces.srv import DescribeParameters, GetParameters
from rclpy.qos import ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger
from support.rig import Rig
from support.toy_model import palm_for

from grasp_models import geometry
from grasp_models.demo.processes import FILTER, PREDICTOR, node_command
from grasp_models.io.messages import header
from grasp_models.settings import Settings

NODE = "pose_filter"
PALM, ANGLES = palm_for(geometry.IDENTITY), [1.4] * 3
PARAMETERS = """
/**:
  ros__parameters:
    autostart: false
    prior_mm: 4
    joint_offsets: [0, 0, 0]
    spread_joints: []
    nudge_nm: 0.5
    qos_overrides:
      {namespace}/object_pose_with_covariance:
        subscription:
          reliability: best_effort
"""


@pytest.fixture(scope="module")
def managed(tmp_path_factory):
    with Peer() as peer:
        file = tmp_path_factory.mktemp("config") / "robot.yaml"
        file.write_text(PARAMETERS.format(namespace=peer.namespace))
        peer.start(FILTER, "--params-file", file, use_sim_time=True, plan_goal="off")
        yield Rig(peer)


def activate(rig, model):
    if rig.peer.state(NODE) == "unconfigured":
        assert rig.peer.set(NODE, model=model).successful
        assert rig.peer.change_state(NODE, label="configure") and rig.peer.change_state(
            NODE, label="activate"
        )


def test_without_a_model_it_fails_to_configure_and_says_why(managed):
    assert managed.peer.state(NODE) == "unconfigured"
    assert not managed.peer.change_state(NODE, label="configure")
    managed.peer.diagnosis(NODE, "node", "not configured: no model")


def test_a_transition_that_the_state_forbids_fails_without_ending_the_node(managed):
    assert not managed.peer.change_state(NODE, id=Transition.TRANSITION_DEACTIVATE)
    assert managed.peer.state(NODE) == "unconfigured"


def test_parameters_are_described_and_range_checked(managed):
    names = [item.name for item in fields(Settings)]
    request = DescribeParameters.Request(names=names)
    described = managed.peer.call(DescribeParameters, f"{NODE}/describe_parameters", request).descriptors
    assert all(each.description for each in described) and len(described) == len(names)
    assert described[names.index("prior_mm")].floating_point_range[0].to_value == 100
    for wrong in (-0.5, 1000, "wide", float("nan")):
        refusal = managed.peer.set(NODE, prior_mm=wrong)
        assert not refusal.successful and "prior_mm" in refusal.reason
    kept = managed.peer.call(
        GetParameters, f"{NODE}/get_parameters", GetParameters.Request(names=["prior_mm"])
    )
    assert kept.values[0].integer_value == 4


def test_a_deleted_parameter_and_an_empty_list_stand_for_the_default(managed):
    assert managed.peer.set(NODE, lift_probability=0.7).successful
    assert managed.peer.set(NODE, lift_probability=None).successful
    request = GetParameters.Request(names=["lift_probability", "spread_joints"])
    deleted, empty = managed.peer.call(GetParameters, f"{NODE}/get_parameters", request).values
    assert deleted.double_value == Settings().lift_probability
    assert empty.type != ParameterType.PARAMETER_NOT_SET  # which `ros2 param dump` would write as null


def test_qos_can_be_overridden(managed):
    topic = f"{managed.peer.namespace}/object_pose_with_covariance"
    (found,) = managed.peer.until(lambda: managed.peer.node.get_subscriptions_info_by_topic(topic))
    assert found.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT


def test_a_misspelt_parameter_and_a_missing_clock_are_reported(managed, toy):
    activate(managed, toy)
    status = managed.peer.diagnosis(NODE, "node", "no parameter nudge_nm; did you mean nudge_mm?")
    assert "nothing has come on /clock" in status.message


def test_a_verdict_outlasts_a_paused_clock_but_not_silent_joints_or_a_jump_back(managed, toy):
    def set_clock(seconds_ahead):
        stamp = header(managed.now + seconds_ahead * 1_000_000_000)["stamp"]
        managed.peer.send(Clock, "/clock", {"clock": stamp})

    def said():
        return managed.said(managed.verdicts[-1])

    activate(managed, toy)
    peer = managed.peer
    peer.diagnosis(NODE, "hand", "no grasp", repeat=lambda: (set_clock(0), managed.open()))
    managed.see(geometry.IDENTITY)
    first = managed.grasp(PALM, ANGLES)
    peer.diagnosis(NODE, "joint_states", "stale")  # by the wall clock
    assert said() == first

    peer.until(lambda: "no joint reading" in said()["reason"], repeat=lambda: set_clock(3))
    peer.until(lambda: said()["withdrawn"] == "false", repeat=lambda: managed.joints(ANGLES))
    assert (said()["grasp"], said()["verdict"]) == (first["grasp"], first["verdict"])
    peer.until(lambda: said()["reason"] == "time jumped back", repeat=lambda: set_clock(-60))


def test_it_goes_through_the_whole_lifecycle_and_works_only_while_active(managed, toy):
    activate(managed, toy)
    peer = managed.peer
    for _ in range(2):
        managed.reset()
        managed.see(geometry.IDENTITY)
        assert managed.grasp(PALM, ANGLES)["grasp"] == "1"
        assert peer.change_state(NODE, label="deactivate")
        managed.verdict(0, withdrawn=True)
        managed.open()
        managed.close(ANGLES)
        assert "not active" in peer.call(Trigger, f"{NODE}/update").message
        assert peer.call(SelfTest, f"{NODE}/current_outcome").id == "unknown"
        assert peer.change_state(NODE, label="cleanup")
        activate(managed, toy)
        assert len(managed.verdicts) == 2
    assert peer.change_state(NODE, label="shutdown") and peer.state(NODE) == "finalized"


def test_a_caller_that_still_waits_is_answered_before_the_node_ends(peer, toy):
    process = peer.start(FILTER, model=toy, update_timeout=0)
    assert "no grasp" in peer.call(Trigger, f"{NODE}/update").message
    assert peer.set(NODE, update_timeout=600).successful
    waiting = peer.call_async(Trigger, f"{NODE}/update")
    reports = peer.listen(DiagnosticArray, "/diagnostics")
    peer.until(lambda: len(reports) > 1)  # a second apart: far longer than the request takes
    assert not waiting.done() and process.stop() == 0
    assert "unknown: reset" in peer.until(waiting.result).message


def test_sigterm_ends_a_node_with_status_0(peer, toy):
    process = peer.start(PREDICTOR, model=toy)
    assert peer.state("grasp_predictor") == "active"
    assert process.stop(signal.SIGTERM) == 0


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"model": str(ROOT / "LICENSE")}, "LICENSE: not a whole ONNX file"),
        ({"model": "barrett_mug1", "nudge_mm": -2.0}, "nudge_mm"),
        ({"model": "barrett_mug1", "use_sim_time": 1}, "use_sim_time"),
    ],
)
def test_a_node_that_cannot_start_says_why_in_one_line(parameters, cause):
    process = Process(node_command(FILTER, parameters, "--log-level", "warn"))
    assert process.wait() == 1
    (line,) = process.log.splitlines()
    assert cause in line


def test_under_a_ros_without_the_events_executor_a_node_names_the_releases_that_serve():
    hidden = "import sys; sys.modules['rclpy.experimental'] = None"
    process = Process([sys.executable, "-c", f"{hidden}; from {FILTER} import main; sys.exit(main())"])
    assert process.wait() == 1
    (line,) = process.log.splitlines()
    assert "Humble and Iron are not supported" in line
