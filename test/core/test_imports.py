import ast
import subprocess
import sys
from pathlib import Path

import pytest

import grasp_models

PACKAGE = Path(grasp_models.__file__).parent
# What each subpackage may import, besides the top-level modules. `demo` and `cli` may import anything.
ALLOWED = {
    "": set(),
    "io": set(),
    "regressors": set(),
    "descriptions": {"io"},
    "simulation": {"io", "descriptions"},
    "training": {
        "io",
        "regressors",
        "descriptions",
        "simulation",
        "estimation",
        "filter",
        "placing",
        "planning",
        "tracking",
    },
    "calibration": {"io"},
    "filter": {"calibration"},
    "placing": {"io", "calibration", "filter"},
    "planning": {"filter", "placing"},
    "tracking": {"io", "calibration", "filter", "placing", "planning"},
    "estimation": set(),
    "nodes": {"io", "calibration", "planning", "tracking", "skill"},
    "replay": {"io", "calibration", "tracking", "nodes"},
    "skill": {"io", "training"},
    "ros": {"io", "tracking", "nodes"},
}
EXTRAS = {
    "sklearn",
    "numba",
    "jax",
    "trimesh",
    "yourdfpy",
    "matplotlib",
    "onnx",
    "joblib",
    "rosbags",
    "mujoco",
}


def imports(layer):
    for path in (PACKAGE / layer).rglob("*.py") if layer else PACKAGE.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())) if path.name != "__main__.py" else ():
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def loaded_by(code):
    script = f"import sys\n{code}\nprint(*{{name.split('.')[0] for name in sys.modules}})"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True, cwd=PACKAGE.parent).split())


@pytest.mark.parametrize("layer", ALLOWED)
def test_imports_go_one_way(layer):
    used = {name.split(".")[1] for name in imports(layer) if name.startswith("grasp_models.")}
    assert {name for name in used if (PACKAGE / name).is_dir()} <= {layer, *ALLOWED[layer]}


@pytest.mark.parametrize("layer", sorted(set(ALLOWED) - {"ros"}))
def test_only_the_nodes_and_the_demo_import_rclpy(layer):
    assert "rclpy" not in {name.split(".")[0] for name in imports(layer)}


def test_the_nodes_load_no_extra():
    pytest.importorskip("rclpy")
    modules = "grasp_models.ros.base, grasp_models.nodes.pose_filter, grasp_models.nodes.grasp_predictor"
    assert not EXTRAS & loaded_by(f"import {modules}")


def test_the_command_line_starts_without_numpy():
    assert "numpy" not in loaded_by("import grasp_models.cli")


def test_hands_and_parts_are_read_through_the_simulation_package_without_a_simulator():
    code = "from grasp_models.simulation import BUILT_IN_OBJECTS, GraspObject, Hand, load_hand, load_object"
    assert not {"numba", "mujoco"} & loaded_by(code)
