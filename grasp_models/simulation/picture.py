"""Pictures of a hand and of one grasp, for checking frames and units before a long run."""

from typing import TYPE_CHECKING, Literal

import numpy as np
import trimesh
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from grasp_models import geometry
from grasp_models.descriptions.hands.hand import Hand
from grasp_models.geometry import Array
from grasp_models.io.files import PathArg, save_figure
from grasp_models.region import Region

if TYPE_CHECKING:  # drawing a hand does without the compiler
    from grasp_models.simulation.simulator import Grasp, Simulator

_PALM, OBJECT_COLOUR = (0.66, 0.68, 0.72), (0.96, 0.80, 0.48)
_FINGERS = ((0.35, 0.56, 0.86), (0.36, 0.72, 0.56), (0.68, 0.52, 0.82), (0.86, 0.45, 0.45), (0.3, 0.74, 0.8))
_VIEWS = ((1, 2), (0, 2), (0, 1))  # the palm's axes that point right and up
_OBLIQUE = geometry.to_matrix(geometry.from_rpy(np.array([1.1, 0, 2.2]))).T[:2]
_NAMES = ("blue", "green", "purple", "red", "cyan")
_MAX_FACES = 20_000
_PIECES = 40  # across the scene: triangles are painted far to near, which needs small ones

Body = tuple[Array, tuple[float, float, float]]  # triangles [T, 3, 3] in the palm's frame, and a colour


def draw_hand(path: PathArg, hand: Hand) -> None:
    """The hand open and closed, from three sides and at an angle, in the palm's frame."""
    figure = Figure(figsize=(14, 8.4), layout="constrained")
    rows = figure.subplots(2, 4, sharex="col", sharey="col")
    for (*panels, oblique), angle, state in zip(
        rows, (0, hand.closed_angle), ("open", "closed"), strict=True
    ):
        triangles, colours = cut_small(hand_bodies(hand, np.full(len(hand.joints), angle)))
        for axes, view in zip(panels, _VIEWS, strict=True):
            draw_triangles(axes, np.eye(3)[list(view)], triangles, colours, "box")
            axes.set(xlabel=f"{'xyz'[view[0]]} (m)", ylabel=f"{'xyz'[view[1]]} (m)", title=state)
        draw_triangles(oblique, _OBLIQUE, triangles, colours, "box")
        oblique.set_axis_off()
    span = max(np.ptp(limits) for axes in rows.flat for limits in (axes.get_xlim(), axes.get_ylim()))
    for axes in rows[0]:  # one scale for all
        x, y = np.mean([axes.get_xlim(), axes.get_ylim()], axis=1)
        axes.set(xlim=(x - span / 2, x + span / 2), ylim=(y - span / 2, y + span / 2))
    closed = f"closed_angle {hand.closed_angle:g} {'m' if hand.sliding else 'rad'}"
    figure.suptitle(f"{hand.name} in the frame of {hand.palm}: {closed}", parse_math=False)
    figure.supxlabel(_finger_key(hand), fontsize="medium")
    save_figure(path, figure)


def draw_grasp(path: PathArg, simulator: "Simulator", pose: Array, region: Region | None = None) -> None:
    """The closed hand, the object and the contacts, from three sides and at an angle, in the palm's frame."""
    grasp, hand, mesh = simulator.grasp(pose), simulator.hand, simulator.object.mesh
    if len(mesh.faces) > _MAX_FACES:
        mesh = mesh.simplify_quadric_decimation(face_count=_MAX_FACES)
    placed = geometry.transform(grasp.pose, np.array(mesh.triangles))
    triangles, colours = cut_small([(placed, OBJECT_COLOUR), *hand_bodies(hand, grasp.stops)])
    figure = Figure(figsize=(10, 9), layout="constrained")
    *panels, oblique = figure.subplots(2, 2).flat
    screens = [*(np.eye(3)[list(view)] for view in _VIEWS), _OBLIQUE]
    for axes, screen in zip([*panels, oblique], screens, strict=True):
        draw_triangles(axes, screen, triangles, colours, "datalim")
        _mark(axes, screen, grasp, simulator.object.pivot)
    for axes, view in zip(panels, _VIEWS, strict=True):
        axes.set(xlabel=f"{'xyz'[view[0]]} (m)", ylabel=f"{'xyz'[view[1]]} (m)")
        if region is not None:
            middle, half = region.middle[list(view)], region.half_widths[list(view)]
            axes.add_patch(Rectangle(tuple(middle - half), *2 * half, fill=False, linestyle="--", zorder=3))
            axes.autoscale_view()
    oblique.set_axis_off()
    outcome = "the open hand collides"
    if grasp.valid:
        angles = (
            f"{grasp.angles.round(4).tolist()} m" if hand.sliding else f"{grasp.angles.round(3).tolist()} rad"
        )
        outcome = f"angles {angles}, {len(grasp.points)} contacts, stability {grasp.stability:.3f}"
    figure.suptitle(f"{simulator.object.name} in the frame of {hand.palm}: {outcome}", parse_math=False)
    key = f"{_finger_key(hand)} Contacts: black. The object's x, y, z: red, green, blue."
    figure.supxlabel(key + " Dashed: the region." * (region is not None), fontsize="medium")
    save_figure(path, figure)


def _finger_key(hand: Hand) -> str:
    numbers = ", ".join(str(index + 1) for index in range(len(hand.measured)))
    return f"Finger{'s' * (len(hand.measured) > 1)} {numbers}: {', '.join(_NAMES[: len(hand.measured)])}."


def hand_bodies(hand: Hand, stops: Array) -> list[Body]:
    """With each joint at its closing angle [J]."""
    frames, bodies = hand.frames(stops), []
    for link in hand.links:
        frame = frames[link.joint]
        colour = _FINGERS[hand.joints[link.joint].finger] if link.joint >= 0 else _PALM
        bodies += [(part.triangles @ frame[:3, :3].T + frame[:3, 3], colour) for part in link.parts]
    return bodies


def cut_small(bodies: list[Body]) -> tuple[Array, Array]:
    """Triangles [T, 3, 3] and their colours [T, 3]."""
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


def draw_triangles(
    axes: Axes, screen: Array, triangles: Array, colours: Array, adjustable: Literal["box", "datalim"]
) -> None:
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
    axes.set_aspect("equal", adjustable)
    axes.locator_params(nbins=5)
    axes.autoscale_view()


def _mark(axes: Axes, screen: Array, grasp: "Grasp", pivot: Array) -> None:
    """The contacts, and the object's axes: at its origin, or on it if that is far away."""
    for axis, colour in zip(np.eye(3), ("red", "green", "blue"), strict=True):
        ends = geometry.transform(grasp.pose, pivot + np.outer([0, 0.025], axis))
        axes.plot(*(ends @ screen.T).T, color=colour)
    for point, normal in zip(grasp.points, grasp.normals, strict=True):
        ends = geometry.transform(grasp.pose, np.array([point, point + 0.015 * normal]))
        axes.plot(*(ends @ screen.T).T, color="black", marker="o", markevery=[0], markersize=5)
