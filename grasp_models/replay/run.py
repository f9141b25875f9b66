"""A bag through the nodes."""

from collections.abc import Mapping, Sequence
from typing import Any

from grasp_models.io.bags import BagWriter
from grasp_models.io.messages import JOINT_STATE
from grasp_models.nodes.grasp_predictor import GraspPredictor
from grasp_models.nodes.pose_filter import PoseFilter
from grasp_models.replay.node import ReplayedNode
from grasp_models.replay.playback import Playback

NODES: dict[str, type[PoseFilter | GraspPredictor]] = {
    PoseFilter.name: PoseFilter,
    GraspPredictor.name: GraspPredictor,
}


def possible_nodes(playback: Playback) -> list[str]:
    """Both nodes, or only the predictor for a bag without any joint states."""
    topics = playback.bag.topics
    jointed = any(topics[name].type == JOINT_STATE and "/grasp_predictor/" not in name for name in topics)
    return list(NODES) if jointed else [GraspPredictor.name]


def replay(
    playback: Playback,
    parameters: Mapping[str, Mapping[str, Any]],
    writer: BagWriter | None = None,
) -> Sequence[ReplayedNode]:
    """Run the nodes that are named in `parameters`. Raises `BagError` if the first gives nothing."""
    nodes = [ReplayedNode(NODES[name], playback, values, writer) for name, values in parameters.items()]
    first = nodes[0]
    if "joint_states" in first.inputs and not playback.has("joint_states"):
        raise playback.missing("joint_states", ", or use --node grasp_predictor")
    if not first.logic.options.object_frame and not any(map(playback.has, first.sources)):
        raise playback.missing("object_pose", ", or a tf frame with -p object_frame:=FRAME")
    for name, message in playback.play(sorted(set().union(*(node.inputs for node in nodes)))):
        for node in nodes:
            node.take(name, message)
    for node in nodes:
        node.finish()
    if not len(first.table):
        causes = "; ".join([*first.problems(), *playback.refused.lines()]) or "no pose of the object came"
        raise playback.bag.error(f"{first.name} gives no result: {causes}")
    return nodes
