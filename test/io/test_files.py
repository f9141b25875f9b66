import shutil
import tracemalloc
from pathlib import Path

import pytest

import grasp_models
from grasp_models.cli import COMMANDS, main
from grasp_models.errors import ConfigError
from grasp_models.io.csv_file import CsvFile, write_csv
from grasp_models.io.files import keeping_earlier, write_atomically
from grasp_models.io.kinds import Kind, kind_of
from grasp_models.io.tables import RPY_POSE

DATA, TEST = Path(grasp_models.__file__).parent / "data", Path(__file__).parents[1]
FILES = {
    Kind.HAND: DATA / "hands/barrett.yaml",
    Kind.REGION: DATA / "regions/mug1.yaml",
    Kind.MODEL: TEST / "data/model_v1.onnx",
    Kind.CALIBRATION: TEST / "data/calibration_v1.yaml",
    Kind.PARAMETERS: TEST.parent / "config/robot.yaml",
    Kind.PICTURE: TEST.parent / "docs/images/skill.png",
    Kind.OTHER: TEST.parent / "package.xml",
}
SCENE = "--hand barrett --object mug1"
INPUTS = {"simulate": SCENE, "build": SCENE, "train": "a", "dataset": "a", "skill": "a", "hand": "a"}


@pytest.mark.parametrize("kind", FILES)
def test_a_file_is_replaced_only_by_its_own_kind(tmp_path, kind):
    old = FILES[kind].read_bytes()
    (path := tmp_path / "file").write_bytes(old)
    for other in FILES.keys() - {kind}:
        with pytest.raises(ConfigError, match=f"is {kind.value}, which would be lost"):
            write_atomically(path, FILES[other].read_bytes())
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [old]
    write_atomically(path, old + b"\n")
    assert path.read_bytes() == old + b"\n"


@pytest.mark.parametrize("command", [name for name, each in COMMANDS.items() if each.output])
def test_a_command_refuses_another_kind_of_file_before_it_starts_work(tmp_path, command, capsys):
    path = shutil.copy(FILES[Kind.PARAMETERS], tmp_path)
    assert main([command, *INPUTS.get(command, "a b").split(), "-o", str(path)]) == 1
    assert "is a parameter file, which would be lost" in capsys.readouterr().err


def test_a_command_replaces_an_empty_file_and_its_own_output_but_no_other_table(tmp_path):
    poses, table, output = (tmp_path / f"{name}.csv" for name in "abc")
    poses.write_text("x,y,z,roll,pitch,yaw\n0,0,0.1,0,0,0\n")
    table.write_text("x,y,z,roll,pitch,yaw,finger_1\n0,0,0.1,0,0,0,1\n")
    output.touch()
    statuses = [main(["predict", "barrett_mug1", str(poses), "-o", str(o)]) for o in (output, output, table)]
    assert statuses == [0, 0, 1]
    assert [kind_of(each) for each in (poses, table, output)] == [
        Kind.POSES,
        Kind.GRASP_TABLE,
        Kind.PREDICTIONS,
    ]


def test_every_earlier_version_of_an_edited_file_is_kept_once(tmp_path):
    for text in ("made", "edited", "made", "made", "edited again", "edited", "made"):
        with keeping_earlier(tmp_path / "r"):
            write_atomically(tmp_path / "r", text)
    found = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert found == {"r": "made", "r.old": "made", "r.old2": "edited", "r.old3": "edited again"}


def test_one_long_name_does_not_widen_every_row(tmp_path):
    (path := tmp_path / "log.csv").write_text("episode,x\n" + "e" * 100_000 + ",1\n" + "a,1\n" * 500)
    tracemalloc.start()
    columns = CsvFile(path, ["episode"]).read(["x"], ["episode"])
    write_csv(tmp_path / "out.csv", columns)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(columns["episode"][0]) == 100_000 and peak < 100e6  # at equal widths, 200 MB


@pytest.mark.parametrize(
    "line",
    [
        "replay barrett_mug1 {bag}",
        "replay barrett_mug1 {bag} --node grasp_predictor",
        "dataset {bag} --model barrett_mug1",
        "localize barrett_mug1 {log}",
    ],
)
def test_a_commands_output_is_of_the_kind_that_it_may_replace(tmp_path, line):
    poses = ",".join(f"{whose}_{axis}" for whose in ("guess", "palm") for axis in RPY_POSE)
    (log := tmp_path / "log.csv").write_text(
        f"episode,{poses},finger_1,finger_2,finger_3\na,0,0,0.15,0,0,0,0,0,0,0,0,0,1,1,1\n"
    )
    words = [word.format(bag=TEST / "data/bags/json_channel.mcap", log=log) for word in line.split()]
    assert main([*words, "-o", str(tmp_path / "out.csv")]) == 0
    assert kind_of(tmp_path / "out.csv") == COMMANDS[words[0]].output
