import numpy as np
import pytest

from grasp_models import Region, geometry
from grasp_models.model import open_session
from grasp_models.training.features import FEATURES, add_front
from grasp_models.training.graph import GraphBuilder, to_model
from grasp_models.training.routing import add_heads

REGIONS = [Region(geometry.as_poses([0.1 * n, 0, 0.15, 0, 0, 0, 1]), np.full(6, 0.02)) for n in range(11)]


def head(number):
    """Gives its own number, and the first two features."""
    g = GraphBuilder({"features": FEATURES})
    own = g.op("Gemm", "features", np.zeros((FEATURES, 1)), [float(number)])
    return g.graph({"number": (own, 1), "place": (g.op("MatMul", "features", np.eye(FEATURES, 2)), 2)})


@pytest.mark.parametrize("used", [[], [0], [10], [3, 3, 3], [9, 2, 9, 5], [*range(11), *range(11)]])
def test_each_pose_gets_the_outputs_of_its_own_regions_head(used):
    g = GraphBuilder({"pose": 7})
    outputs = add_heads(g, add_front(g, REGIONS, []), [head(n) for n in range(11)])
    graph = g.graph({"number": (outputs["number"], 1), "place": (outputs["place"], 2)})
    unit = np.random.default_rng(0).uniform(-1, 1, (len(used), 6))
    poses = np.array([REGIONS[n].from_unit(u) for n, u in zip(used, unit, strict=True)], np.float32)
    number, place = open_session(to_model(graph).SerializeToString()).run(
        None, {"pose": poses.reshape(-1, 7)}
    )
    assert number[:, 0].tolist() == used
    assert place == pytest.approx(unit[:, :2], abs=1e-4)
