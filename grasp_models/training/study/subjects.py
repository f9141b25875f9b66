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
        even, odd = self.table.valid[::2].sum(), self.table.valid[1::2].sum()
        if min(even, odd) < LEAST_VALID_ROWS:
            raise TableError(
                f"{self.name}: {even} even and {odd} odd rows are valid; "
                f"a study needs {LEAST_VALID_ROWS} of each"
            )

    def sample(self, rows: int | None, seed: int) -> "Subject":
        """At most that many random rows, in their order."""
        kept = np.sort(np.random.default_rng(seed).permutation(len(self.table))[:rows])
        return Subject(self.name, self.table[kept], self.region, self.closed_angle)

    def test_fold(self, index: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows to fit, in random order, and valid rows to test on. Folds alternate between the two halves."""
        rows = np.random.default_rng(seed).permutation(np.arange(index % 2, len(self.table), 2))
        tested = rows[self.table.valid[rows]][index // 2 :: TEST_FOLDS // 2]
        colliding = rows[~self.table.valid[rows]][index // 2 :: TEST_FOLDS // 2]
        return rows[~np.isin(rows, [*tested, *colliding])], tested


def built_in_subjects(names: Sequence[str] | None = None) -> list[Subject]:
    """The built-in hand on built-in objects (by default all), each at its grid of 9,075 poses."""
    from grasp_models import simulation

    regions = {name: simulation.built_in_region(name) for name in names or simulation.BUILT_IN_OBJECTS}
    hand, subjects = simulation.load_hand("barrett"), []
    for name, region in regions.items():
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
