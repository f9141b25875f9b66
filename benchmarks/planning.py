"""The first plan of a loose part with a place to teach, among ever more obstacles."""

import argparse
import tempfile
import time

import numpy as np

from benchmarks.timing import print_table
from grasp_models import GraspModel, geometry
from grasp_models.demo.scene import SCENES, TABLE, DemoScene
from grasp_models.estimation import Plan, Settings, Tracker

_COUNTS = (0, 20, 200)
_SIZE = 0.03  # m of a box
_PITCH = 3.5  # of the tray's cells, in the part's radii


def plan_time(scene: DemoScene, model: GraspModel, settings: Settings, count: int, seed: int) -> float:
    """CPU seconds, with boxes in the cells nearest to the part."""
    rng, part = np.random.default_rng(seed), scene.set_up(seed).part
    cells = np.mgrid[-8:9, -8:9].reshape(2, -1).T
    cells = cells[np.argsort(np.linalg.norm(cells, axis=1))[1 : count + 1]]
    offsets = _PITCH * model.info.object.radius * (cells + rng.uniform(-0.1, 0.1, cells.shape))
    places = np.c_[part[:2] + offsets, np.full(count, _SIZE / 2)]
    boxes = geometry.join(places, geometry.from_rotvec(np.outer(rng.uniform(0, np.pi, count), [0, 0, 1])))
    tracker, start = Tracker([model], settings), time.process_time()
    tracker.on_obstacles(0.0, "world", boxes, np.full((count, 3), _SIZE))
    tracker.on_object_pose(0.0, "world", part)
    *_, plan = tracker.process()
    assert isinstance(plan, Plan) and len(plan.palms), plan
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=7)
    episodes, rows = parser.parse_args().episodes, []
    with tempfile.TemporaryDirectory() as folder:
        for scene in SCENES.values():
            for touch in (False, True):
                given = {"tolerance_mm": 3.0, "touch": touch, "place_file": f"{folder}/place.yaml"}
                model, settings = GraspModel(scene.model), Settings(**TABLE | given)
                times = [
                    [plan_time(scene, model, settings, n, seed) for n in _COUNTS] for seed in range(episodes)
                ]
                rows.append([scene.model + ", touch" * touch, *(1000 * np.median(times, axis=0)).tolist()])
    print_table(["Median CPU time, ms", *(f"{count} obstacles" for count in _COUNTS)], rows)


if __name__ == "__main__":
    main()
