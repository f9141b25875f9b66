import pytest
import trimesh

from grasp_models import GraspModel
from grasp_models.cli import main

SCENE = ["build", "--hand", "parallel", "--grasp", "0", "0", "0.134", "1", "0", "0", "0", "--jobs", "1"]


@pytest.fixture
def box(tmp_path):
    trimesh.creation.box([0.05, 0.03, 0.04]).apply_translation([0, 0, 0.004]).export(tmp_path / "box.stl")
    return [
        *SCENE,
        "--object",
        str(tmp_path / "box.stl"),
        "-o",
        str(tmp_path / "m.onnx"),
        "--effort",
        "0.001",
    ]


def test_a_loose_part_s_model_holds_its_mass_motion_symmetries_and_accuracy(box, tmp_path, capsys):
    assert (
        main(
            [
                *box,
                "--support-plane",
                "0",
                "0",
                "1",
                "--density",
                "1000",
                "--camera-mm",
                "3",
                "--camera-deg",
                "2",
            ]
        )
        == 0
    )
    info, printed = GraspModel(tmp_path / "m.onnx").info, capsys.readouterr().out
    assert info.object.mass == pytest.approx(0.06)
    assert info.motion.support_plane == pytest.approx([0, 0, 1, -0.016], abs=1e-6)
    assert info.motion.mass_range[0] < 0.06 / 2 and info.motion.mass_range[1] > 1
    assert (len(info.object.symmetries), len(info.motion.symmetries)) == (3, 1)
    assert info.grasps == [[0, 0, 0.134, 1, 0, 0, 0]]
    assert [row.case for row in info.prospects[:2]] == ["untaught", "taught"]
    assert (info.camera_mm, info.camera_deg, info.clearance_mm) == (3, 2, 4)
    assert "place_file" in (tmp_path / "m.params.yaml").read_text()
    assert "Tolerance to expect" in printed and "FoundationPose 4.4 is off by twice that, 8.0 mm" in printed


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--symmetry", "z:4"], "lacks the declared symmetry"),
        (["--mass", "60"], "a mass of 60 kg is impossible"),
        (["--mass", "nan"], "a mass of nan kg"),
        (["--density", "2.7"], "a density of 2.7 is impossible"),
    ],
)
def test_what_cannot_be_true_of_the_part_is_refused_by_name(box, tmp_path, capsys, options, cause):
    assert main([*box, *options]) == 1
    assert cause in capsys.readouterr().err and not (tmp_path / "m.onnx").exists()
