import numpy as np
import pytest

from grasp_models import GraspModel, geometry
from grasp_models.estimation import Settings
from grasp_models.filter.pushes import shove_covariance
from grasp_models.metadata import HandInfo

TURNED = geometry.join(np.zeros(3), geometry.from_rotvec(np.array([0, np.pi / 2, 0])))


@pytest.mark.parametrize(("palm", "free"), [(geometry.IDENTITY, [1, 2, 3]), (TURNED, [0, 1, 5])])
def test_a_shove_lies_in_the_plane_in_which_the_fingers_close(palm, free):
    """A BarrettHand's fingers hinge about its palm's x axis."""
    shove = shove_covariance(GraspModel("barrett_mug1").info.hand, palm, Settings())
    assert np.flatnonzero(np.diag(shove) > 1e-9).tolist() == free


def test_a_hand_without_a_shape_may_shove_any_way():
    variances = np.diag(shove_covariance(HandInfo(2.44), TURNED, Settings()))
    assert variances.min() > 0
    assert variances == pytest.approx(np.repeat(variances[[0, 3]], 3))


def test_a_part_on_a_table_is_shoved_only_along_it():
    settings = Settings(on_table=True, support_plane=[0, 0, 1, 0])
    assert not shove_covariance(HandInfo(2.44), TURNED, settings)[2:5].any()
