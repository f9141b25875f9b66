"""Which motion models the settings ask for."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from grasp_models import geometry
from grasp_models.errors import ConfigError
from grasp_models.filter.body import Body
from grasp_models.filter.motion.learned import LearnedMotion
from grasp_models.filter.motion.model import FIXED, MotionModel
from grasp_models.filter.motion.nudge import Nudge, Shove, planar, region_std
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.settings import GENTLE_NUDGE, Settings, per_axis
from grasp_models.twins import Twins


def check_motion(models: Sequence[GraspModel], settings: Settings) -> None:
    """Raises `ConfigError` if a model lacks the motion that is asked for."""
    for model in models:
        if settings.motion == "learned" and not model.info.motion:
            raise ConfigError(f"motion is learned, but {model.name} has none: build it with --support-plane")


def uses_learned(model: GraspModel, settings: Settings) -> bool:
    return settings.nudge is None and model.info.motion is not None


def lacks_table(model: GraspModel, settings: Settings) -> str:
    """Why no grasp may be planned for want of a table, or ''."""
    if settings.support_plane or not uses_learned(model, settings):
        return ""
    return f"{model.name} is a model of a loose part on a table: set support_plane, or the hand may hit it"


def resting_face(pose: Array, model: GraspModel, settings: Settings) -> tuple[Body, Array | None, str]:
    """Of a part that is seen at `pose` [7]: its body, and the plane [4] of the model that it rests on.

    The plane is None if the part need not rest on the table. The text names the faces that were tried.
    """
    body, info, plane = Body(model, geometry.IDENTITY), model.info, settings.plane
    if plane is None:
        return body, None, ""
    up = plane[:3] @ geometry.to_matrix(pose[3:])
    if uses_learned(model, settings):
        faces, twins = np.array([face.support_plane for face in info.faces]), Twins.of(info.object)
        turns = np.array([twins.upright(face[:3], up) for face in faces])
        index = int(np.argmax(geometry.rotate(turns[:, 3:], faces[:, :3]) @ up))
        name = "the face" if len(faces) == 1 else "every face"
        return Body(model, turns[index], index), faces[index], f"{name} that the model was built for"
    if not (settings.on_table and info.object.shape.faces):
        return body, None, ""
    faces = _stable_faces(model)
    return body, faces[np.argmax(faces[:, :3] @ up)], "any face that it can rest on"


def motion_models(body: Body, settings: Settings) -> list[MotionModel]:
    """The one that is set. With `auto` and nothing learned, a gentle nudge and a shove: readings decide."""
    info, free = body.model.info, _freedom(settings)
    if uses_learned(body.model, settings):
        return [LearnedMotion(body, settings.object_mass or info.object.mass)]
    if settings.fixtured:
        return [FIXED]
    if settings.nudge is not None:
        return [Nudge(free * settings.nudge**2)]
    tipping = per_axis(settings.prior_mm, settings.prior_deg)
    return [Shove(info, tipping, free), Nudge(free * per_axis(*GENTLE_NUDGE) ** 2)]


def push_covariance(model: GraspModel, settings: Settings) -> Array:
    """Roughly how far one grasp may leave the part from where it stood, [6, 6], without running a model."""
    if uses_learned(model, settings):  # to the hand's middle, which was aimed with the camera's error
        return np.diag(
            np.minimum(region_std(model.info), per_axis(settings.prior_mm, settings.prior_deg)) ** 2
        )
    return _freedom(settings) * (per_axis(*GENTLE_NUDGE) if settings.nudge is None else settings.nudge) ** 2


def _freedom(settings: Settings) -> Array:
    """The projection [6, 6] onto the ways that a nudged part can move."""
    if not settings.on_table or (plane := settings.plane) is None:
        return np.eye(6)
    return planar(np.outer(plane[:3], plane[:3]))


@lru_cache(maxsize=32)
def _stable_faces(model: GraspModel) -> Array:
    """The planes [K, 4], with their normals up, of the hull's faces that lie under the centre of mass."""
    from scipy.spatial import ConvexHull  # slow to import, and only `on_table` needs it

    part = model.info.object
    corners = part.shape.triangles()
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    centre = np.array(part.centre or np.average(corners.mean(axis=1), axis=0, weights=areas))
    planes = ConvexHull(part.corners, qhull_options="QJ").equations
    normals = planes[:, :3]
    feet = centre - normals * (normals @ centre + planes[:, 3])[:, None]
    below = (feet @ normals.T + planes[:, 3]).max(axis=1) < 1e-6
    return planes[below] * [-1, -1, -1, 1]
