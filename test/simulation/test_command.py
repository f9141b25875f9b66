import numpy as np
import pytest
from matplotlib.image import imread

from grasp_models.cli import main
from grasp_models.io.regions import read_region, write_region
from grasp_models.io.tables import read_grasp_table
from grasp_models.simulation import Simulator, built_in_region, region_around


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: main(["simulate", "--hand", "barrett", "--object", "mug1", *line.split()])


def test_a_table_is_written_with_its_region_and_can_be_rerun_from_its_poses(simulate):
    assert simulate("-n 300 -o a.csv") == simulate("--poses a.csv -o b.csv") == 0
    first, second = read_grasp_table("a.csv"), read_grasp_table("b.csv")
    assert len(first) == 300 and read_region("a.region.yaml").contains(first.poses).all()
    np.testing.assert_allclose(second.angles, first.angles, atol=1e-4)


def test_several_regions_share_the_rows(simulate):
    regions = built_in_region("mug1"), region_around([0, 0, 0.17, 1, 0, 0, 0])
    for name, region in zip("ab", regions, strict=True):
        write_region(f"{name}.yaml", region)
    assert simulate("--region a.yaml --region b.yaml -n 101 --angles-only -o t.csv") == 0
    poses = read_grasp_table("t.csv", need_stability=False).poses
    assert [region.contains(poses).sum() for region in regions] == [51, 50]


def test_a_region_is_made_around_a_given_grasp(simulate):
    assert simulate(f"--grasp -0.01 0 0.17 {np.pi} 0 0 -n 10 -o t.csv") == 0
    assert read_region("t.region.yaml").centre == pytest.approx([-0.01, 0, 0.17, 1, 0, 0, 0])


def test_an_edited_region_file_is_not_lost(simulate, tmp_path):
    (tmp_path / "t.region.yaml").write_text("half_extents: edited")
    assert simulate("-n 10 -o t.csv") == simulate("-n 10 -o t.csv") == 0
    assert (tmp_path / "t.region.yaml.old").read_text() == "half_extents: edited"


def test_the_picture_is_drawn_even_when_the_region_is_refused(simulate, capsys):
    assert simulate("--grasp 0 0 0.5 0 0 0 --picture p.png") == 1
    assert "no finger ever touches" in capsys.readouterr().err
    red, _, blue = imread("p.png")[..., :3].reshape(-1, 3).T
    assert (red > blue + 0.2).mean() > 0.002 and (blue > red + 0.2).mean() > 0.002  # the object, and finger 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "nothing to write"),
        ("-o gone/t.csv", "does not exist"),
        ("--grasp 0 0 170 0 0 0 -o t.csv", "millimetres"),
        ("--grasp 0 0 0.17 90 0 0 -o t.csv", "degrees"),
        ("--grasp 0 0 0.17 -o t.csv", "got 3 numbers"),
        ("--poses p.csv -n 5 -o t.csv", "leave out -n"),
        ("--picture p.txt", "must end in"),
    ],
)
def test_bad_arguments_get_one_line_and_write_nothing(simulate, tmp_path, capsys, line, message):
    assert simulate(line) == 1
    (error,) = capsys.readouterr().err.splitlines()
    assert message in error and not list(tmp_path.iterdir())


def test_an_interruption_leaves_the_old_output(simulate, tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    run = Simulator.run
    monkeypatch.setattr(
        Simulator,
        "run",
        lambda self, poses, progress=None, **options: run(
            self, poses, progress=progress and interrupt, **options
        ),
    )
    (tmp_path / "t.csv").write_text("x,finger_1")
    assert simulate("-n 1000 --jobs 1 -o t.csv") == 130
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"t.csv": "x,finger_1"}


def test_a_dask_cluster_gives_the_same_file(simulate, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "n_workers": 1,
        "threads_per_worker": 2,
    }
    assert simulate("-n 1500 --jobs 1 -o local.csv") == 0
    with distributed.LocalCluster(**options) as cluster:
        assert simulate(f"-n 1500 --dask {cluster.scheduler_address} -o dask.csv") == 0
        assert cluster.scheduler.n_tasks > 0
    assert (tmp_path / "dask.csv").read_bytes() == (tmp_path / "local.csv").read_bytes()


def test_physics_writes_where_a_loose_part_went_and_draws_its_table(simulate, capsys):
    scene = "--hand parallel --object flange --support-plane 0 0 1 --grasp 0 0 0.135 1 0 0 0 --physics"
    assert simulate(f"{scene} -o t.csv") == 1 and "--mass or --density" in capsys.readouterr().err
    assert simulate(f"{scene} --mass 130 -o t.csv") == 1 and "kilograms" in capsys.readouterr().err
    assert simulate(f"{scene} --density 2700 -n 60 --jobs 1 -o t.csv --picture t.png") == 0
    rows = np.genfromtxt("t.csv", delimiter=",", names=True)
    held = rows[rows["held"] == 1]
    assert len(rows) == 60 and len(held) and held["valid"].all() and imread("t.png").std() > 0.05
    assert np.median(np.abs(held["gripped_y"])) < np.median(np.abs(held["y"])) / 3
