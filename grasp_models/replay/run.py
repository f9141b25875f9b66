"""A bag through the nodes."""

from collections.abc import Mapping, Sequence
from typing import Any

from grasp_models.io.bags import BagWriter
from grasp_models.io.messages import JOINT_STATE
from grasp_models.nodes.settings import COMMON_PARAMETERS
from grasp_models.replay.node import ReplayedNode
from grasp_models.replay.nodes import ReplayedFilter, ReplayedPredictor
from grasp_models.replay.playback import Playback

NODES = {kind.name: kind for kind in (ReplayedFilter, ReplayedPredictor)}


def possible_nodes(playback: Playback) -> list[str]:
    """Both nodes, or only the predictor for a bag without any joint states."""
    topics = playback.bag.topics
    jointed = any(topics[name].type == JOINT_STATE and "/grasp_predictor/" not in name for name in topics)
    return list(NODES) if jointed else [ReplayedPredictor.name]


def replay(
    playback: Playback,
    parameters: Mapping[str, Mapping[str, Any]],
    writer: BagWriter | None = None,
) -> Sequence[ReplayedNode]:
    """Run the nodes that are named in `parameters`. Raises `BagError` if the first gives nothing."""
    nodes = [NODES[name](playback, _own(name, values), writer) for name, values in parameters.items()]
    first = nodes[0]
    if "joint_states" in first.inputs and not playback.has("joint_states"):
        raise playback.missing("joint_states", ", or use --node grasp_predictor")
    if not first.options.object_frame and not any(map(playback.has, first.sources)):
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


def _own(name: str, values: Mapping[str, Any]) -> Mapping[str, Any]:
    """The predictor node ignores the filter's parameters, such as its other models."""
    return values if name == ReplayedFilter.name else {key: values.get(key) for key in COMMON_PARAMETERS}
