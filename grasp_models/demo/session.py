"""One run of the demo, from starting the nodes to the picture."""

from contextlib import ExitStack

from grasp_models.demo.loop import PickLoop
from grasp_models.demo.picture import draw_belief
from grasp_models.demo.processes import FILTER, PREDICTOR, node_command, running
from grasp_models.demo.recorder import Recorder
from grasp_models.demo.robot import MODEL, SimulatedRobot
from grasp_models.ros.client import FilterClient, spinning_node

FILTER_SETTINGS = {
    "lift_margin": 0.01,  # good grasps of this mug have a stability of about 0.04
    "lift_probability": 0.95,
    "max_move_mm": 60.0,  # nothing else is in this scene
    "max_move_deg": 40.0,
}


def run_demo(
    *, grasps: int, fixture: bool, exact: bool, seed: int, attach: bool, picture: str, bag: str | None
) -> bool:
    """Returns whether the mug was lifted and held."""
    changes = {**FILTER_SETTINGS, **({"nudge_mm": 0.0, "nudge_deg": 0.0} if fixture else {})}
    stands = "is held in a fixture" if fixture else "stands free, so each grasp pushes it"
    print(f"A simulated BarrettHand feels for a mug that {stands}.")
    print("The first grasp is aimed by the camera; the next are planned to learn most, then to hold best.")
    print(f"It lifts at the first `lift` from grasp {grasps} on.")
    print("Starting the nodes and the simulator (its first start compiles)...\n", flush=True)
    with ExitStack() as stack:
        for module in () if attach else (PREDICTOR, FILTER):
            stack.enter_context(running(node_command(module, {"model": MODEL}, "--log-level", "error")))
        node = stack.enter_context(spinning_node("demo_robot"))
        robot = SimulatedRobot(node, seed, fixture=fixture, exact=exact)
        loop = PickLoop(node, robot)
        recorder = (
            Recorder(node, {name: each.msg_type for name, each in robot.publishers.items()}) if bag else None
        )
        client = FilterClient(node, timeout=60)
        client.set_parameters(**changes)
        lifted = loop.run(client, grasps)
    if not lifted:
        print("\nNo grasp was sure enough to lift.")
    elif robot.stability > 0:
        print(f"\nLifted: the grasp has force closure, with a true stability of {robot.stability:.3f}.")
    else:
        print("\nDropped: the verdict was wrong, and the grasp had no force closure.")
    draw_belief(picture, loop.steps)
    print(f"The belief, grasp by grasp: {picture}")
    if recorder and bag:
        recorder.write(bag)
        print(f"The recording: {bag}")
    return lifted and robot.stability > 0
