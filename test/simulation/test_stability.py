import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull
from support.hands import at, simulator_for, write_hand

from grasp_models.io.tables import read_grasp_table
from grasp_models.simulation import Simulator, load_hand, load_object
from grasp_models.simulation.scene import epsilons


def scipy_epsilon(levers, normals, friction):
    wrenches = []
    for lever, normal in zip(levers, normals, strict=True):
        tangent = trimesh.unitize(np.cross(normal, np.eye(3)[np.abs(normal).argmin()]))
        for phase in np.arange(8) * np.pi / 4:
            force = normal + friction * (np.cos(phase) * tangent + np.sin(phase) * np.cross(normal, tangent))
            wrenches.append([*force, *np.cross(lever, force)])
    return max(0.0, -ConvexHull(wrenches, qhull_options="QJ").equations[:, 6].max())


@pytest.mark.parametrize("friction", [0.4, 1.0])
@pytest.mark.parametrize("count", [3, 4, 7, 10])
def test_epsilon_equals_scipys_convex_hull(count, friction):
    rng = np.random.default_rng(count)
    levers = rng.normal(size=(16, count, 3))
    levers = (levers - levers.mean(axis=1, keepdims=True)) / 3
    normals = -levers + 0.1 * rng.normal(size=levers.shape)
    normals /= np.linalg.norm(normals, axis=2, keepdims=True)
    expected = [scipy_epsilon(*grasp, friction) for grasp in zip(levers, normals, strict=True)]
    assert max(expected) > 0.01
    found = epsilons(np.concatenate([levers, normals], axis=2), np.full(16, count), friction)
    assert found == pytest.approx(expected, abs=1e-6)


def test_epsilon_of_a_perfectly_symmetric_grasp_equals_scipys():
    levers = np.vstack([np.eye(3), -np.eye(3)])
    found = epsilons(np.hstack([levers, -levers])[None], np.array([6]), 0.5)
    assert found[0] == pytest.approx(scipy_epsilon(levers, -levers, 0.5), abs=1e-6)


@pytest.mark.parametrize(
    ("levers", "friction"),
    [
        ([[1, 0, 0], [-1, 0, 0]], 1.0),
        ([[1, 0, 0], [-1, 0, 0], [0.5, 0, 0]], 1.0),
        (np.vstack([np.eye(3), -np.eye(3)]), 0.0),
    ],
    ids=["two contacts", "in one line", "a sphere without friction"],
)
def test_a_grasp_that_lets_the_object_spin_has_no_stability(levers, friction):
    contacts = np.hstack([levers, -trimesh.unitize(levers)])[None]
    assert epsilons(contacts, np.array([len(levers)]), friction)[0] == 0


@pytest.mark.parametrize("centre", [None, [0.03, 0.01, 0.0]])
def test_torques_are_taken_about_the_centroid_or_the_given_centre_of_mass(tmp_path, centre):
    ball = trimesh.creation.icosphere(3, 0.05).apply_translation([0.02, 0, 0])
    grasp = simulator_for(write_hand(tmp_path), ball, centre_of_mass=centre).grasp(at(-0.02, 0, 0.06))
    centre = np.array(centre or [0.02, 0, 0])
    levers = (grasp.points - centre) / np.linalg.norm(ball.vertices - centre, axis=1).max()
    assert grasp.stability == pytest.approx(scipy_epsilon(levers, grasp.normals, 0.4), abs=1e-6)
    assert grasp.stability > 0


@pytest.mark.parametrize(
    ("hand", "name"),
    [
        ("barrett", "mug"),
        ("barrett", "mustard_bottle"),
        ("barrett", "hammer"),
        ("robotiq_3f", "mustard_bottle"),
    ],
)
def test_the_reference_tables_are_reproduced(shared, hand, name):
    truth = read_grasp_table(shared / f"reference/grasps/{hand}_{name}.csv")
    obj = load_object(shared / f"assets/objects/{name}.obj")
    ours = Simulator(load_hand(shared / f"reference/hands/{hand}.yaml"), obj).run(truth.poses)
    both = ours.valid & truth.valid
    assert (ours.valid == truth.valid).mean() >= 0.999
    assert np.quantile(np.abs(ours.angles - truth.angles)[both], 0.99) < 5e-4
    assert ((ours.stability > 0) == (truth.stability > 0))[both].mean() >= 0.99
    assert np.median(np.abs(ours.stability - truth.stability)[both & (truth.stability > 0)]) < 5e-4
