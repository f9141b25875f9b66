"""A picture of one grasp, for checking frames and units before a long run."""

import numpy as np
import trimesh
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.io.files import PathArg, save_figure
from grasp_models.region import Region
from grasp_models.simulation.simulator import Grasp, Simulator

_PALM, _OBJECT = (0.66, 0.68, 0.72), (0.96, 0.80, 0.48)
_FINGERS = ((0.35, 0.56, 0.86), (0.36, 0.72, 0.56), (0.68, 0.52, 0.82), (0.86, 0.45, 0.45), (0.3, 0.74, 0.8))
_VIEWS = ((1, 2), (0, 2), (0, 1))  # the palm's axes that point right and up
_MAX_FACES = 20_000
_PIECES = 40  # across the scene: triangles are painted far to near, which needs small ones


def draw_grasp(path: PathArg, simulator: Simulator, pose: Array, region: Region | None = None) -> None:
    """The closed hand, the object and the contacts, from three sides and at an angle, in the palm's frame."""
    grasp = simulator.grasp(pose)
    triangles, colours = _surfaces(simulator, grasp)
    figure = Figure(figsize=(10, 9), layout="constrained")
    *panels, oblique = figure.subplots(2, 2).flat
    for axes, view in zip(panels, _VIEWS, strict=True):
        _draw(axes, np.eye(3)[list(view)], triangles, colours, grasp)
        axes.set(xlabel=f"{'xyz'[view[0]]} (m)", ylabel=f"{'xyz'[view[1]]} (m)")
        if region is not None:
            middle, half = region.middle[list(view)], region.half_widths[list(view)]
            axes.add_patch(Rectangle(tuple(middle - half), *2 * half, fill=False, linestyle="--", zorder=3))
            axes.autoscale_view()
    _draw(
        oblique,
        geometry.to_matrix(geometry.from_rpy(np.array([1.1, 0, 2.2]))).T[:2],
        triangles,
        colours,
        grasp,
    )
    oblique.set_axis_off()
    outcome = "the open hand collides"
    if grasp.valid:
        angles = grasp.angles.round(3).tolist()
        outcome = f"angles {angles} rad, {len(grasp.points)} contacts, stability {grasp.stability:.3f}"
    figure.suptitle(
        f"{simulator.object.name} in the frame of {simulator.hand.palm}: {outcome}",
        parse_math=False,
    )
    key = "Fingers 1, 2, 3: blue, green, purple. Contacts: black. The object's x, y, z: red, green, blue."
    figure.supxlabel(key + " Dashed: the region." * (region is not None), fontsize="medium")
    save_figure(path, figure)


def _surfaces(simulator: Simulator, grasp: Grasp) -> tuple[Array, Array]:
    """Triangles [T, 3, 3] in the palm's frame, and their colours [T, 3]."""
    hand, mesh = simulator.hand, simulator.object.mesh
    if len(mesh.faces) > _MAX_FACES:
        mesh = mesh.simplify_quadric_decimation(face_count=_MAX_FACES)
    frames = hand.frames(grasp.stops)
    bodies = [(geometry.transform(grasp.pose, np.array(mesh.triangles)), _OBJECT)]
    for link in hand.links:
        frame, colour = (
            frames[link.joint],
            _FINGERS[hand.joints[link.joint].finger] if link.joint >= 0 else _PALM,
        )
        bodies += [(part.triangles @ frame[:3, :3].T + frame[:3, 3], colour) for part in link.parts]
    triangles = np.concatenate([body for body, _ in bodies])
    colours = np.concatenate([np.tile(colour, (len(body), 1)) for body, colour in bodies])
    longest = np.ptp(triangles.reshape(-1, 3), axis=0).max() / _PIECES
    while (sides := np.linalg.norm(triangles - np.roll(triangles, -1, axis=1), axis=2)).max() > longest:
        cut = sides.max(axis=1) > longest  # across its longest side, so that slivers do not multiply
        order = (sides[cut].argmax(axis=1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(triangles[cut], order[..., None], axis=1).transpose(1, 0, 2)
        halves = [np.stack(corners, axis=1) for corners in ((a, (a + b) / 2, c), ((a + b) / 2, b, c))]
        triangles = np.concatenate([triangles[~cut], *halves])
        colours = np.concatenate([colours[~cut], colours[cut], colours[cut]])
    return triangles, colours


def _draw(axes: Axes, screen: Array, triangles: Array, colours: Array, grasp: Grasp) -> None:
    """`screen` [2, 3] holds the directions of right and up."""
    toward = np.cross(*screen)
    light = trimesh.unitize(toward + 0.3 * screen[0] + 0.5 * screen[1])
    shade = 0.55 + 0.45 * np.abs(trimesh.unitize(trimesh.triangles.cross(triangles)) @ light)
    order = np.argsort(triangles.mean(axis=1) @ toward)
    faces = (colours * shade[:, None])[order]
    axes.add_collection(
        PolyCollection(
            list(triangles[order] @ screen.T),
            facecolors=faces,
            linewidths=0,
            antialiased=False,
            rasterized=True,
        )
    )
    for axis, colour in zip(np.eye(3), ("red", "green", "blue"), strict=True):
        axes.plot(*(geometry.transform(grasp.pose, np.outer([0, 0.025], axis)) @ screen.T).T, color=colour)
    for point, normal in zip(grasp.points, grasp.normals, strict=True):
        ends = geometry.transform(grasp.pose, np.array([point, point + 0.015 * normal]))
        axes.plot(*(ends @ screen.T).T, color="black", marker="o", markevery=[0], markersize=5)
    axes.set_aspect("equal", "datalim")
    axes.locator_params(nbins=6)
    axes.autoscale_view()
