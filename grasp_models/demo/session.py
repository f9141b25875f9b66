"""One run of the demo, from starting the nodes to the pictures."""

from contextlib import ExitStack
from dataclasses import dataclass
from tempfile import TemporaryDirectory

from grasp_models.demo.animation import Animation
from grasp_models.demo.commentary import Commentary
from grasp_models.demo.picture import draw_belief
from grasp_models.demo.processes import FILTER, PREDICTOR, node_command, running
from grasp_models.demo.recorder import Recorder
from grasp_models.demo.robot import SimulatedRobot
from grasp_models.demo.scene import SCENES, TABLE, DemoScene
from grasp_models.demo.script import run_script
from grasp_models.demo.station import Station
from grasp_models.model import GraspModel
from grasp_models.ros.client import FilterClient, spinning_node
from grasp_models.ros.cycle import Report
from grasp_models.ros.outcome import Outcome

# A fixed part is judged by its stability, which for good grasps of these parts is 0.04 or more.
_FIXTURE = {"motion": "fixed", "lift_margin": 0.01}
_ENDS = {True: "went in", False: "did not go in"}
_MOST_LEFT = 2  # parts that the filter may leave lying before the demo gives up


@dataclass(frozen=True)
class Options:
    """Those of `grasp-models demo`."""

    hand: str
    grasps: int
    touch: bool
    fixture: bool
    exact: bool
    seed: int
    attach: bool
    picture: str
    animation: str | None
    record: str | None

    @property
    def mounted_badly(self) -> bool:
        """A fixture's recording serves as training data, so its palm is the true one."""
        return not (self.exact or self.fixture)


def run_demo(options: Options) -> bool:
    """Returns whether a part that the filter placed ended in the nest."""
    scene = SCENES[options.hand]
    settings = {**TABLE, **scene.settings, **(_FIXTURE if options.fixture else {})}
    settings |= {"touch": True} if options.touch else {}
    where = "out of a fixture" if options.fixture else "off a table"
    print(f"{scene.description} {where} and puts it in a nest with {1000 * scene.clearance:g} mm of play.")
    given = ", ".join(f"{name}={value}" for name, value in settings.items())
    print(f"The filter has its default settings, but for a new place_file and {given}.")
    print("Starting the nodes and the simulator (its first start compiles)...\n", flush=True)
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory())
        for module in () if options.attach else (PREDICTOR, FILTER):
            stack.enter_context(running(node_command(module, {"model": scene.model}, "--log-level", "error")))
        node = stack.enter_context(spinning_node("demo_robot"))
        flaws = {"fixture": options.fixture, "exact": options.exact, "mounted_badly": options.mounted_badly}
        robot = SimulatedRobot(node, options.seed, scene=scene, **flaws)
        animation = Animation(scene, robot.cell)
        robot.watch = animation.record
        topics = {name: each.msg_type for name, each in robot.publishers.items()}
        recorder = Recorder(node, topics) if options.record else None
        client, commentary = FilterClient(node, timeout=60), Commentary(node, robot, animation.say)
        client.set_parameters(**settings, place_file=f"{folder}/nest.yaml")
        stack.callback(client.set_parameters, place_file="")  # attached nodes outlive the folder
        robot.start()
        report = _work(client, robot, commentary, animation, options.grasps)
    seated = report.end == "placed" and scene.is_seated(robot.truth)
    if report.end == "placed":
        off = f"{1000 * scene.miss(robot.truth):.2f} mm from the middle"
        print(f"\nLifted and placed: the part {_ENDS[seated]}, {off} of the nest.")
        animation.say(f"It {_ENDS[seated]}, {off}")
    elif report.end == "left":
        print(f"\nNo grasp was sure enough to lift: {report.reason}")
    else:
        print(f"\nStopped: {report.reason}")
    if not options.fixture:
        print(_baseline(scene, options, robot.parts))
    draw_belief(options.picture, commentary.steps)
    print(f"The belief, action by action: {options.picture}")
    if options.animation:
        animation.write(options.animation)
        print(f"The animation: {options.animation}")
    if recorder and options.record:
        recorder.write(options.record)
        print(f"The recording: {options.record}")
    return seated


def _work(
    client: FilterClient, robot: SimulatedRobot, commentary: Commentary, animation: Animation, grasps: int
) -> Report:
    """Parts go through the cell until one is placed without an operator."""

    def jog() -> bool:
        animation.say("An operator jogs it into the nest")
        return robot.jog()

    def watch(outcome: Outcome) -> None:
        commentary.report(outcome)
        if commentary.actions == grasps - 2:
            client.set_parameters(plan_goal="hold")

    commentary.heading()
    left = 0
    while True:
        if grasps > 2:  # all but the last two grasps are only to learn from
            client.set_parameters(plan_goal="learn")
        client.reset()
        client.first_outcome()
        commentary.begin()
        report = client.run(robot, jog=jog, reset=False, min_actions=grasps, watch=watch)
        left += report.end == "left"
        if report.end not in ("taught", "left") or left > _MOST_LEFT:
            return report
        if report:
            animation.say("The place is taught")
        print(f"Part {robot.parts + 1} was {report}\n", flush=True)
        robot.next_part()


def _baseline(scene: DemoScene, options: Options, part: int) -> str:
    station = Station(scene, options.seed, mounted_badly=options.mounted_badly)
    result = run_script(station, GraspModel(scene.model).info.regions[0].centre, part)
    squeezes = "one grasp" if len(scene.script) == 1 else f"{len(scene.script)} squeezes"
    start = f"A taught script of {squeezes}, with the same robot, part and camera pose:"
    if result.collided:
        return f"{start} the open hand hit the part."
    return f"{start} it {_ENDS[result.seated]}, {1000 * scene.miss(result.pose):.2f} mm from the middle."
