"""One run of the demo, from starting the nodes to the pictures."""

from contextlib import ExitStack
from dataclasses import dataclass

from grasp_models import geometry
from grasp_models.demo.animation import Animation
from grasp_models.demo.blind import pick_blind, taught_pose
from grasp_models.demo.loop import PickLoop, print_row
from grasp_models.demo.picture import draw_belief
from grasp_models.demo.processes import FILTER, PREDICTOR, node_command, running
from grasp_models.demo.recorder import Recorder
from grasp_models.demo.robot import SimulatedRobot
from grasp_models.demo.scene import SCENES, TABLE
from grasp_models.model import GraspModel
from grasp_models.ros.client import FilterClient, spinning_node

# A fixed part is judged by its stability, which for good grasps of these parts is 0.04 or more.
_FIXTURE = {"motion": "fixed", "lift_margin": 0.01}
_ENDS = {True: "went in", False: "did not go in"}
_BASELINES = {
    "blind": "trusts the camera's pose, laid on the table",
    "taught": "assumes the push of a perfectly aimed one",
}


@dataclass(frozen=True)
class Options:
    """Those of `grasp-models demo`."""

    hand: str
    grasps: int
    fixture: bool
    exact: bool
    seed: int
    attach: bool
    picture: str
    animation: str | None
    record: str | None


def run_demo(options: Options) -> bool:
    """Returns whether the part ended in the nest."""
    scene = SCENES[options.hand]
    settings = {**TABLE, **scene.settings, **(_FIXTURE if options.fixture else {})}
    where = "out of a fixture" if options.fixture else "off a table"
    print(f"{scene.description} {where} and puts it in a nest with {1000 * scene.clearance:g} mm of play.")
    given = ", ".join(f"{name}={value}" for name, value in settings.items())
    print(f"The filter has its default settings, but for {given}.")
    print("Starting the nodes and the simulator (its first start compiles)...\n", flush=True)
    with ExitStack() as stack:
        for module in () if options.attach else (PREDICTOR, FILTER):
            stack.enter_context(running(node_command(module, {"model": scene.model}, "--log-level", "error")))
        node = stack.enter_context(spinning_node("demo_robot"))
        robot = SimulatedRobot(node, options.seed, fixture=options.fixture, exact=options.exact, scene=scene)
        camera, animation = robot.camera, Animation(scene, robot.cell)
        robot.watch = animation.record
        topics = {name: each.msg_type for name, each in robot.publishers.items()}
        recorder = Recorder(node, topics) if options.record else None
        client = FilterClient(node, timeout=60)
        client.set_parameters(**settings)
        loop = PickLoop(node, robot, client, animation.say)
        unsure = loop.pick(options.grasps)
        stopped = "" if unsure else loop.place()
    grasp = GraspModel(scene.model).info.regions[0].centre
    assumed = {} if options.fixture else {"blind": grasp, "taught": taught_pose(scene, grasp)}
    baselines = {name: pick_blind(scene, options.seed, camera, grasp, pose) for name, pose in assumed.items()}
    for name, each in baselines.items():
        print_row(name, each.believed, each.truth)
    seated = scene.is_seated(robot.truth)
    if unsure:
        print(f"\nNo grasp was sure enough to lift: {unsure}")
    elif stopped:
        print(f"\nLifted, but then stopped: {stopped}")
    else:
        off = f"{1000 * geometry.distance(robot.truth, scene.nest)[0]:.1f} mm from the middle"
        print(f"\nLifted and placed: the part {_ENDS[seated]}, {off} of the nest.")
        animation.say(f"It {_ENDS[seated]}, {off}")
    for name, each in baselines.items():
        print(f"A {name} grasp {_BASELINES[name]}: the part {_ENDS[each.seated]}.")
    draw_belief(options.picture, loop.steps)
    print(f"The belief, grasp by grasp: {options.picture}")
    if options.animation:
        animation.write(options.animation)
        print(f"The animation: {options.animation}")
    if recorder and options.record:
        recorder.write(options.record)
        print(f"The recording: {options.record}")
    return seated
