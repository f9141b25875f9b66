import csv

import numpy as np
import pytest
from support.toy_model import palm_for, toy_angles, toy_model_bytes
from support.tracker_rig import AIMS, GUESS, TRUE, Rig

from grasp_models import geometry
from grasp_models.cli import main
from grasp_models.io.tables import POSE

HEADER = [
    "episode",
    *(f"{kind}_{n}" for kind in ("guess", "palm") for n in POSE),
    "finger_1",
    "finger_2",
    "finger_3",
]
COVARIANCE = [f"cov_{index}" for index in range(36)]


def row(episode, aim):
    palm = palm_for(GUESS, aim)
    return [episode, *GUESS, *palm, *toy_angles(geometry.relative(palm, TRUE))]


@pytest.fixture
def localize(tmp_path):
    (tmp_path / "box.onnx").write_bytes(toy_model_bytes())

    def run(rows, *options):
        with open(tmp_path / "log.csv", "w", newline="") as file:
            csv.writer(file).writerows([HEADER, *rows])
        paths = [str(tmp_path / name) for name in ("box.onnx", "log.csv", "out.csv")]
        fixtured = ["--nudge-mm", "0", "--nudge-deg", "0", "--max-particles", "600", "--lift-margin", "0.05"]
        if main(["localize", *paths[:2], "-o", paths[2], *fixtured, *options]):
            return None
        with open(paths[2], newline="") as file:
            return list(csv.DictReader(file))

    return run


def test_each_episode_ends_where_a_live_tracker_does_wherever_its_rows_stand(localize):
    rows = localize([row(episode, aim) for aim in AIMS[:3] for episode in ("b", "a")])
    live = Rig(plan_goal="hold").grasp(*AIMS[:3])
    assert list(rows[0])[:48] == [
        "episode",
        *POSE,
        *COVARIANCE,
        "stability",
        "stable_probability",
        "lost",
        "verdict",
    ]
    assert [result["episode"] for result in rows] == ["b", "a"] * 3
    for result in rows[-2:]:
        assert [float(result[name]) for name in POSE] == pytest.approx(live.pose, abs=1e-9)
        assert [float(result[name]) for name in COVARIANCE] == pytest.approx(
            live.covariance.ravel(), abs=1e-10
        )
        assert (result["lost"], result["verdict"]) == ("0", "lift")


def test_the_number_of_processes_changes_no_result(localize, monkeypatch):
    monkeypatch.setattr("grasp_models.tracking.localize._PART", 1)
    rows = [row(episode, AIMS[episode + turn]) for turn in (0, 1) for episode in range(4)]
    assert localize(rows, "--jobs", "2") == localize(rows, "--jobs", "1")


def test_the_log_is_not_overwritten_by_its_own_results(localize, tmp_path):
    assert localize([row(0, AIMS[0])], "-o", str(tmp_path / "log.csv")) is None
    assert (tmp_path / "log.csv").read_text().startswith("episode,guess_x")


def test_a_row_beyond_the_hands_travel_is_unknown_and_keeps_the_estimate(localize):
    first, second = localize([row(0, AIMS[0]), [*row(0, AIMS[1])[:-1], 3.5]])
    assert (second["verdict"], second["x"]) == ("unknown", first["x"])


def test_another_model_can_be_the_one_that_is_named(localize, tmp_path):
    (tmp_path / "small.onnx").write_bytes(toy_model_bytes("small", 1.9))
    rows = [[*row(0, aim)[:-3], *np.add(row(0, aim)[-3:], 0.5)] for aim in AIMS[:2]]
    assert localize(rows, "--or", str(tmp_path / "small.onnx"))[-1]["object"] == "small"


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        ([[*row(0, AIMS[0])[:-1], "?"]], [], "log.csv, line 2: finger_3"),
        ([row(0, AIMS[0])], ["--prior-mm", "-3"], "prior_mm must be from"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(localize, tmp_path, capsys, rows, options, cause):
    assert localize(rows, *options) is None
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "out.csv").exists()


def test_a_parameter_file_gives_the_settings_and_options_override_it(localize, tmp_path):
    (tmp_path / "robot.yaml").write_text("pose_filter:\n  ros__parameters:\n    object_mass: 5.0\n")
    params = ["--params", str(tmp_path / "robot.yaml")]
    assert "set grip_force" in localize([row(0, AIMS[0])], *params)[0]["reason"]
    assert (
        "margin of 0.0392"
        in localize([row(0, AIMS[0])], *params, "--object-mass", "0.2", "--grip-force", "100")[0]["reason"]
    )


def test_an_offset_over_successive_parts_is_printed(localize, capsys):
    rows = [row(episode, aim) for episode in range(3) for aim in AIMS[:3]]
    localize([[*each[:-1], each[-1] + 0.15] for each in rows])
    assert "warning: over the last 3 parts, finger_3" in capsys.readouterr().out
