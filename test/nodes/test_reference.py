"""The nodes on the reference data: each classic method, and an episode against `localize`."""

import numpy as np
import pytest
from support.ros import Peer, stamped

# isort: split
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState
from support.rig import Rig

from grasp_models import GraspModel
from grasp_models.demo.processes import FILTER, PREDICTOR
from grasp_models.io.tables import read_grasp_log, read_grasp_table
from grasp_models.settings import Settings
from grasp_models.tracking.localize import localize
from grasp_models.training.train import train

METHODS = ("svr", "rvr", "mlp", "rbfn", "ls2svm")
FIXTURED = {"nudge_mm": 0, "nudge_deg": 0}


@pytest.fixture(scope="module")
def table(shared):
    return read_grasp_table(shared / "reference" / "grasps" / "barrett_mug.csv")


@pytest.fixture(scope="module")
def models(table, tmp_path_factory):
    """From a few rows, to be quick."""
    paths = {method: tmp_path_factory.mktemp("models") / f"{method}.onnx" for method in METHODS}
    for method, path in paths.items():
        path.write_bytes(train(table[:150], method))
    return paths


@pytest.fixture(scope="module")
def both(models):
    with Peer() as peer:
        peer.start(PREDICTOR, model=models["svr"])
        peer.start(FILTER, model=models["svr"], **FIXTURED)
        yield peer


@pytest.mark.parametrize("method", METHODS)
def test_each_method_is_served(both, models, table, method):
    heard = both.listen(JointState, "grasp_predictor/joint_states")
    assert both.set("grasp_predictor", model=models[method]).successful
    rows = table[table.valid][-40:]
    for stamp, pose in enumerate(rows.poses, 1):
        both.send_pose("object_pose", stamp, "palm", pose)
    served = np.array([both.until(lambda n=n: stamped(heard, n + 1)).position for n in range(len(rows))])
    assert served == pytest.approx(GraspModel(models[method]).predict(rows.poses).joint_angles, abs=1e-4)
    assert np.mean((served - rows.angles) ** 2) < rows.angles.var(axis=0).mean()


def test_an_episode_over_dds_ends_where_localize_does(both, models, shared):
    log = read_grasp_log(shared / "reference" / "episodes" / "barrett_mug.csv")
    first = type(log)(*(column[:6] for column in vars(log).values()))
    expected, _ = localize([GraspModel(models["svr"])], first, Settings(**FIXTURED))[-1]
    rig = Rig(both)
    rig.reset()
    both.publisher(PoseStamped, "object_pose", listeners=2)
    rig.see(first.guesses[0])
    verdicts = [rig.grasp(palm, angles) for palm, angles in zip(first.palms, first.angles, strict=True)]
    pose, covariance = rig.estimate(verdicts[-1])
    assert verdicts[-1]["grasp"] == "6"
    assert pose == pytest.approx(expected.pose, abs=1e-9)
    assert covariance == pytest.approx(expected.covariance, abs=1e-12)
