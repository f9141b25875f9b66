"""No hand in the table, and no place pose that is wrong, with the shipped flange and two jaws."""

from dataclasses import replace

import numpy as np
import pytest
from support.toy_line import NEST, Line
from support.toy_model import toy_model, toy_model_bytes
from support.toy_motion import with_info
from support.tracker_rig import TRUE, Rig, shifted

from grasp_models import GraspModel, geometry
from grasp_models.estimation import Estimate, Plan, Settings, Tracker, Verdict
from grasp_models.filter.motion.choice import resting_face
from grasp_models.filter.table import rocking
from grasp_models.metadata import ObjectInfo, Shape
from grasp_models.planning.limits import why_not_placed
from grasp_models.settings import per_axis
from grasp_models.symmetry import parse_symmetries

FLANGE = GraspModel("parallel_flange")
RESTING = shifted(geometry.IDENTITY, 0.5, z=-FLANGE.info.motion.support_plane[3])
TABLE = {"support_plane": (0, 0, 1, 0)}


def latest(tracker):
    return {type(result): result for result in tracker.process()}


def first(seen=RESTING, **settings):
    tracker = Tracker([FLANGE], Settings(**settings))
    tracker.on_object_pose(0.0, "world", seen)
    return tracker, latest(tracker)


def test_a_loose_part_gets_no_plan_without_its_table():
    plan = first()[1][Plan]
    assert not len(plan.palms) and "set support_plane" in plan.reason


def test_given_a_table_a_loose_part_rests_on_it():
    estimate = first(shifted(RESTING, z=-0.009), **TABLE)[1][Estimate]
    assert estimate.pose[2] == pytest.approx(RESTING[2], abs=0.001)


@pytest.mark.parametrize("height", [0.75, 0.06, -0.06])
def test_a_part_far_from_the_table_gets_no_plan(height):
    plan = first(shifted(RESTING, z=height), **TABLE)[1][Plan]
    assert not len(plan.palms) and "support_plane" in plan.reason


@pytest.mark.parametrize(("table", "noticed"), [(0.0, False), (0.007, True)])
def test_a_table_that_the_camera_keeps_contradicting_is_reported_and_widens_the_height(table, noticed):
    line, rng = Line(table=table), np.random.default_rng(0)
    for _ in range(8):
        line.start(rng.normal(0, 0.003, 3))
        line.squeeze(line.plan.palms[0])
    assert ("the camera shows them" in line.tracker.problems().get("table", "")) == noticed
    assert (line.estimate.covariance[2, 2] > 0.005**2) == noticed


def test_jaws_that_pause_short_of_the_part_get_no_lift():
    tracker, found = first(**TABLE, flip_probability=0, plan_goal="learn")
    grasp = geometry.relative(found[Plan].palms[0], RESTING)
    tracker.on_palm_pose(1.0, "world", found[Plan].palms[0])
    tracker.on_grasp(1.0, FLANGE.predict(grasp).contact_angles[0] - 0.003)  # 6 mm wider than the part
    assert latest(tracker)[Verdict].probability < 0.9


@pytest.mark.parametrize("symmetry", [["x:2"], ["y:round"]])
def test_the_place_palm_is_the_same_whichever_equivalent_pose_a_detector_names(symmetry):
    part = ObjectInfo(symmetries=parse_symmetries(symmetry))
    model, palm = with_info(toy_model_bytes(), object=part), shifted(NEST, z=0.15)
    for twin in [geometry.IDENTITY, *part.symmetries[::5]]:
        pose = geometry.compose(NEST, np.array(twin))
        estimate = Estimate(0.0, "grasp", 1, model, pose, np.eye(6), 1.0, 0.0, (1.0,), pose[None], palm)
        assert geometry.deviation(estimate.palm_to_place(shifted(NEST, 0.1)), palm) == pytest.approx(
            0.1 * np.eye(6)[0], abs=1e-9
        )


@pytest.mark.parametrize(("down", "cause"), [(0, ""), (0.01, "the part 10 mm below"), (0.3, "the hand")])
def test_a_place_in_the_table_is_refused(down, cause):
    line = Line()
    assert line.pick()
    found = why_not_placed(line.estimate, shifted(line.palm, z=-down), line.tracker.settings)
    assert cause in found and bool(found) == bool(cause)


def test_a_view_without_a_class_does_not_choose_between_identical_models():
    rig = Rig([toy_model(), GraspModel(toy_model_bytes())])
    rig.close()
    rig.see(TRUE, np.diag(per_axis(0.5, 0.5) ** 2))
    assert rig.estimate.cause == "view"
    assert rig.estimate.objects == pytest.approx((0.5, 0.5), abs=0.2)


def test_an_explicit_error_of_sliding_jaws_is_kept():
    assert Tracker([FLANGE], Settings(joint_bias=0.01)).settings.joint_bias == 0.01
    assert Tracker([FLANGE]).settings.joint_bias == 0.0005


@pytest.mark.parametrize(("centre", "stands"), [([0.005, 0, 0.02], True), ([0.025, 0, 0.09], False)])
def test_resting_faces_follow_the_centre_of_mass(centre, stands):
    """A leaning prism, whose foot spans x from 0 to 20 mm."""
    corners = [[x + 0.02 * z / 0.1, y, z] for x in (0, 0.02) for y in (-0.02, 0.02) for z in (0, 0.1)]
    part = ObjectInfo(shape=Shape(corners, toy_model().info.object.shape.faces), centre=centre)
    face = resting_face(
        geometry.IDENTITY, with_info(toy_model_bytes(), object=part), Settings(on_table=True, **TABLE)
    )[1]
    assert (face[2] > 0.999) == stands


def test_an_uneven_foot_widens_the_tilt_and_a_machined_one_does_not():
    flat, up = GraspModel("parallel_flange"), np.array([0, 0, 1.0])
    assert rocking(flat, flat.info.motion, up)[3, 3] < np.radians(0.01) ** 2
    askew = geometry.rotate(geometry.from_rotvec(np.radians([0.3, 0, 0])), up)
    face = replace(flat.info.motion, support_plane=[*askew, (flat.info.object.corners @ askew).min()])
    assert 0.1 < np.degrees(rocking(flat, face, up)[3, 3] ** 0.5) < 0.6
