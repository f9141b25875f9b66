import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grasp_models import geometry
from grasp_models.errors import ConfigError, TableError
from grasp_models.io.csv_file import write_csv
from grasp_models.io.files import atomic_path, check_writable
from grasp_models.io.regions import read_region
from grasp_models.io.tables import GraspTable, read_grasp_log, read_grasp_table, read_poses, write_grasp_table

CLEAN = """x,y,z,qx,qy,qz,qw,finger_1,finger_2,finger_3,stability,valid
0.01,-0.02,0.15,0,0,0,1,1.1,1.2,2.44,0.05,1
0.02,0.0,0.14,0,0,0.6,0.8,nan,nan,nan,nan,0
0.03,0.01,0.13,0,1,0,0,0.9,1.3,1.4,0,1
"""
REGION = """position: [0, 0, 0.15]
orientation: [0, 0, 0, 1]
half_extents: [0.03, 0.03, 0.02]
half_angles_deg: [20, 20, 10]
"""
HABITS = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "capitals and spaces": lambda text: text.upper().replace(",", " , ").replace("_", " "),
    "title": lambda text: "Mug grasps, March\n\n" + text,
    "blank rows": lambda text: text.replace("\n", "\n\n,,,,,,,,,,,\n \n"),
    "reordered": lambda text: "\n".join(",".join(line.split(",")[::-1]) for line in text.split()),
    "extra column": lambda text: "\n".join(f'"a, b",{line}' for line in text.split()),
    "empty cells and words": lambda text: text.replace("nan", "").replace(",1\n", ",TRUE\n"),
    "a total": lambda text: text + "Total,-0.01,0.42,0,1,0.6,1.8,2,2.5,3.84,0.05,2\n",
    "statistics": lambda text: text + "\nMean:,0,0.14\nStd. dev.,,,,,,,0.1,,,,\n,Count,3\n",
    "a mean labelled in another column": lambda text: (
        "\n".join(f",{line}" for line in text.split())
        + "\nAverage,0.02,0,0.14,0,0.3,0.2,0.6,1,1.2,1.9,0.02,1"
    ),
}


def saved(folder, text, name="t.csv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


@pytest.mark.parametrize("habit", HABITS)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, habit):
    table = read_grasp_table(saved(tmp_path, HABITS[habit](CLEAN)))
    expected = np.loadtxt(CLEAN.split()[1:], delimiter=",")
    found = np.column_stack([table.poses, table.angles, table.stability, table.valid])
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "file is empty"),
        (CLEAN.split()[0], "line 1: the table has a header but no rows"),
        (CLEAN.replace("finger_2", "thumb"), "line 1: no column finger_2"),
        (CLEAN.replace("valid", "X"), "column x appears twice"),
        (CLEAN.replace("1.3", "1.3o"), "line 4: finger_2 is '1.3o', which is not a number"),
        ("Title\n" + CLEAN.replace("0.03", "\n\n"), "line 7: x is empty"),
        (CLEAN.replace("0,1,0,0", "0,0,0,0"), "line 4: pose: the quaternion is zero"),
        (CLEAN.replace("1.2,", ""), "line 2: 11 cells, but the header has 12"),
        (CLEAN.replace("1.2", "68.8"), "line 2: finger_2 is beyond 2π: degrees"),
        (CLEAN.replace(",0.1", ",10"), "line 2: the object is .* millimetres"),
        (CLEAN.replace("1.2", "-1.2"), "line 2: finger_2 is negative"),
    ],
)
def test_a_bad_table_is_refused_by_file_line_and_cause(tmp_path, text, message):
    with pytest.raises(TableError, match=rf"t\.csv.*{message}"):
        read_grasp_table(saved(tmp_path, text))


def test_an_empty_stability_is_unknown(tmp_path):
    assert np.isnan(read_grasp_table(saved(tmp_path, CLEAN.replace("0.05", ""))).stability[0])


def test_roll_pitch_and_yaw_stand_for_a_quaternion(tmp_path):
    (pose,) = read_poses(saved(tmp_path, f"x,y,z,roll,pitch,yaw\n0,0,0.1,0,0,{np.pi / 3}\n"))
    assert pose == pytest.approx([0, 0, 0.1, 0, 0, 0.5, 0.75**0.5])


@given(st.integers(0, 2**31), st.integers(1, 30))
def test_a_written_table_reads_back(tmp_path_factory, seed, rows):
    rng = np.random.default_rng(seed)
    valid = rng.random(rows) < 0.7
    values = np.where(valid[:, None], rng.uniform(0, 2, (rows, 4)), np.nan)
    table = GraspTable(geometry.as_poses(rng.normal(0, 0.1, (rows, 7))), values[:, :3], values[:, 3], valid)
    write_grasp_table(path := tmp_path_factory.getbasetemp() / "round_trip.csv", table)
    for name in ("poses", "angles", "stability", "valid"):
        np.testing.assert_allclose(getattr(read_grasp_table(path), name), getattr(table, name), atol=1e-6)


def test_text_that_a_spreadsheet_would_run_stays_text(tmp_path):
    write_csv(tmp_path / "t.csv", {"episode": ["=1+1", "-3", "a"]})
    assert (tmp_path / "t.csv").read_text().split() == ["episode", '"\'=1+1"', '"-3"', '"a"']


def test_an_interrupted_write_leaves_the_old_file_alone(tmp_path):
    path = saved(tmp_path, "old")
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_an_input_is_not_taken_as_the_output(tmp_path):
    with pytest.raises(ConfigError, match="also an input"):
        check_writable(saved(tmp_path, "old"), inputs=[tmp_path / "." / "t.csv"])


def test_a_region_reads_the_same_in_other_spellings(tmp_path):
    text = "\ufeff" + REGION.replace("half_extents", "Half Extents").replace("0.02", "2e-2").replace(
        "\n", "\r\n"
    )
    region = read_region(saved(tmp_path, text, "r.yaml"))
    assert region.half_widths == pytest.approx([0.03, 0.03, 0.02, *np.radians([20, 20, 10])])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.15", "150", "millimetres"),
        ("20, 20, 10", "0.3, 0.3, 0.2", "radians"),
        ("0.15", "0,15", "list of 3 numbers"),
        ("half_extents", "extents", "unknown key extents"),
        ("half_extents", "position", "line 3: position is given twice"),
        ("0, 1]", "0, 0]", "quaternion is zero"),
    ],
)
def test_a_bad_region_is_refused_by_its_cause(tmp_path, old, new, cause):
    with pytest.raises(ConfigError, match=cause):
        read_region(saved(tmp_path, REGION.replace(old, new), "r.yaml"))


def log_of(folder, episodes):
    poses = [f"{who}_{name}" for who in ("guess", "palm") for name in ("x", "y", "z", "qx", "qy", "qz", "qw")]
    rows = [f"{episode},0,0,0.1,0,0,0,1,0,0,0,0,0,0,1,1.2" for episode in episodes]
    return saved(folder, "\n".join([",".join(["episode", *poses, "finger_1"]), *rows]))


@pytest.mark.parametrize(
    ("episodes", "kept"),
    [
        (["1", "2", "Total"], ["1", "2"]),
        (["a", "a Total", "b", "b Average", "Subtotal", "c", "GRAND TOTAL"], ["a", "b", "c"]),
        (["1", "Sum", "Mean", "Maximum", '"Total\n(3 rows)"'], ["1"]),
        (["Max", "Ann"], ["Max", "Ann"]),
        (["Ann", "Max", "Max"], ["Ann", "Max", "Max"]),
        (["total_1", "summer"], ["total_1", "summer"]),
    ],
)
def test_a_summary_row_is_no_episode_and_is_named(tmp_path, caplog, episodes, kept):
    assert read_grasp_log(log_of(tmp_path, episodes)).episodes.tolist() == kept
    assert ("left out as a summary" in caplog.text) == (kept != episodes)


def test_a_fault_below_a_summary_row_has_its_own_line(tmp_path):
    with pytest.raises(TableError, match="line 4: episode is empty"):
        read_grasp_log(log_of(tmp_path, ["1", "Subtotal", ""]))


def test_a_total_alone_is_no_table(tmp_path):
    with pytest.raises(TableError, match="a header but no rows"):
        read_grasp_log(log_of(tmp_path, ["Total"]))
