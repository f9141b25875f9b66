"""The tables that a study compares methods on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from grasp_models.errors import TableError
from grasp_models.io.tables import GraspTable, read_grasp_table
from grasp_models.region import Region
from grasp_models.training.study import TEST_FOLDS
from grasp_models.training.train import infer_closed_angle

LEAST_VALID_ROWS = 40  # in each half


@dataclass(frozen=True, eq=False)
class Subject:
    name: str
    table: GraspTable
    region: Region
    closed_angle: float

    def __post_init__(self) -> None:
        poses, valid = self.table.poses, self.table.valid
        even, odd = (len(np.unique(poses[half::2][valid[half::2]], axis=0)) for half in (0, 1))
        if min(even, odd) < LEAST_VALID_ROWS:
            raise TableError(
                f"{self.name}: {even} even and {odd} odd rows are valid and differ in pose; "
                f"a study needs {LEAST_VALID_ROWS} of each"
            )
        if unknown := np.isnan(self.table.stability[valid]).sum():
            raise TableError(f"{self.name}: {unknown:,} valid rows have no stability, which a study needs")

    def sample(self, rows: int | None, seed: int) -> "Subject":
        """At most that many random rows, in their order."""
        kept = np.sort(np.random.default_rng(seed).permutation(len(self.table))[:rows])
        return Subject(self.name, self.table[kept], self.region, self.closed_angle)

    def test_fold(self, index: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows to fit, in random order, and valid rows to test on.

        Folds alternate between the two halves. Repeats of a pose stay together.
        """
        rows = np.random.default_rng(seed).permutation(np.arange(index % 2, len(self.table), 2))
        _, first, pose = np.unique(self.table.poses[rows], axis=0, return_index=True, return_inverse=True)
        first, pose, valid = np.sort(first), pose.ravel(), self.table.valid[rows]
        chosen = [first[valid[first] == kind][index // 2 :: TEST_FOLDS // 2] for kind in (True, False)]
        left_out = np.isin(pose, pose[np.concatenate(chosen)])
        return rows[~left_out], rows[left_out & valid]


def built_in_subjects(names: Sequence[str] | None = None) -> list[Subject]:
    """Built-in objects (by default the BarrettHand's twelve), each at its grid of 9,075 poses."""
    from grasp_models import simulation
    from grasp_models.descriptions.parts.built_in import BUILT_IN_HAND_FOR

    names = names or [name for name, hand in BUILT_IN_HAND_FOR.items() if hand == "barrett"]
    regions, subjects = {name: simulation.built_in_region(name) for name in names}, []
    for name, region in regions.items():
        hand = simulation.load_hand(BUILT_IN_HAND_FOR[name])
        table = simulation.Simulator(hand, simulation.load_object(name)).run(simulation.grid_region(region))
        subjects.append(Subject(name, table, region, hand.info.closed_angle))
    return subjects


def table_subjects(paths: Sequence[str]) -> list[Subject]:
    """One subject for each file, with its region and closed angle inferred as `train` does."""
    stems, subjects = [Path(path).stem for path in paths], []
    for path, stem in dict(zip(paths, stems, strict=True)).items():
        table = read_grasp_table(path)
        if not table.valid.any():
            raise TableError(f"{path}: no row is valid")
        name = stem if stems.count(stem) == 1 else path
        subjects.append(Subject(name, table, Region.around(table.poses), infer_closed_angle(table)))
    return subjects
