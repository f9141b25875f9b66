"""An object whose origin lies far away has the regions of the same object centred."""

import numpy as np
import pytest
import trimesh

from grasp_models import geometry
from grasp_models.errors import ConfigError
from grasp_models.io.regions import read_region, write_region
from grasp_models.region import Region, find_pivot
from grasp_models.simulation import GraspObject, sample_region
from grasp_models.training.features import locate

PIVOT = np.array([1.0, -2.0, 0.5])
ORIGIN_IN_PIVOT = np.array([*-PIVOT, 0, 0, 0, 1])
CENTRED = Region(geometry.as_poses([0.01, 0, 0.15, 1, 2, 3, 4]), np.array([0.04] * 3 + [0.5] * 3))
FAR = Region(geometry.compose(CENTRED.centre, ORIGIN_IN_PIVOT), CENTRED.half_widths, PIVOT)


def test_a_region_puts_the_object_in_the_same_places_wherever_its_origin_is():
    expected = geometry.compose(sample_region(CENTRED, 64), ORIGIN_IN_PIVOT)
    assert sample_region(FAR, 64) == pytest.approx(expected)
    assert FAR.to_unit(expected) == pytest.approx(CENTRED.to_unit(sample_region(CENTRED, 64)))


def test_a_model_sees_the_same_features_wherever_the_origin_is():
    unit = np.random.default_rng(0).uniform(-1.1, 1.1, (200, 6))
    features, _, inside = locate([FAR], [], FAR.from_unit(unit))
    assert features == pytest.approx(locate([CENTRED], [], CENTRED.from_unit(unit))[0], abs=1e-4)
    assert np.array_equal(inside, np.abs(unit).max(axis=1) < 1)


def test_the_pivot_of_a_bare_table_is_found_from_its_poses():
    assert not find_pivot(sample_region(CENTRED, 512)).any()
    region = Region.around(poses := sample_region(FAR, 512))
    assert region.pivot == pytest.approx(PIVOT, abs=0.005)
    assert region.half_widths == pytest.approx(FAR.half_widths, rel=0.15)
    assert region.contains(poses).all()


def test_turns_about_one_axis_give_a_pivot_near_the_palm():
    flat = Region(FAR.centre, np.array([0.03, 0.03, 0, 0, 0, 0.5]), PIVOT)
    assert Region.around(sample_region(flat, 512)).middle == pytest.approx([0.01, 0, 0], abs=0.005)


def test_a_region_file_keeps_its_pivot_or_takes_the_objects(tmp_path):
    write_region(path := tmp_path / "far.yaml", FAR)
    assert read_region(path).middle == pytest.approx(CENTRED.centre[:3], abs=1e-6)
    path.write_text(path.read_text().partition("pivot")[0])
    assert read_region(path, PIVOT).middle == pytest.approx(CENTRED.centre[:3], abs=1e-6)
    with pytest.raises(ConfigError, match="`pivot` must be a point of the object"):
        read_region(path)
    assert "pivot" not in CENTRED.to_dict()


@pytest.mark.parametrize(("shift", "pivot"), [([0, 0, 0.06], [0, 0, 0]), (PIVOT, PIVOT)])
def test_an_object_turns_about_its_origin_unless_that_is_far_off(shift, pivot):
    block = trimesh.creation.box([0.1, 0.1, 0.1]).apply_translation(shift)
    assert GraspObject.from_mesh(block).pivot == pytest.approx(pivot)
