"""A run of the demo as a short GIF."""

import numpy as np
import trimesh
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from grasp_models import geometry
from grasp_models.demo.scene import DemoScene
from grasp_models.geometry import Array
from grasp_models.io.files import PathArg, atomic_path
from grasp_models.simulation.physics.picture import TABLE_COLOUR, Scenery, Snapshot, view
from grasp_models.simulation.physics.workcell import Workcell

_SPACING = 0.018  # m that the hand or the part moves from one frame to the next
_FRAME, _PAUSE = 80, 1200  # ms
_SIZE, _SMOOTHING = (520, 400), 2  # pixels, and how many times as large it is painted
_TABLE = np.array([[0.41, -0.08], [0.59, 0.25]])
_VIEW = view(-20, 28)


class Animation:
    """Call `record` whenever the cell changes, and `say` to pause on a new caption."""

    def __init__(self, scene: DemoScene, cell: Workcell) -> None:
        self._scene, self._cell, self._caption = scene, cell, ""
        self._frames: list[tuple[Snapshot, str, int]] = []

    def say(self, caption: str) -> None:
        self._caption = caption
        self._frames.append((Snapshot.of(self._cell), caption, _PAUSE))

    def record(self) -> None:
        if self._frames and self._change(self._frames[-1][0], shot := Snapshot.of(self._cell)) > _SPACING:
            self._frames.append((shot, self._caption, _FRAME))

    def write(self, path: PathArg) -> None:
        scenery = Scenery(self._scene.simulator, _TABLE, self._scene.walls)
        seen = [scenery.table, *(scenery.triangles(shot)[0].reshape(-1, 3) for shot, *_ in self._frames[::4])]
        points = np.vstack(seen) @ _VIEW.T
        images = [
            _paint(scenery, shot, words, points.min(axis=0), points.max(axis=0))
            for shot, words, _ in self._frames
        ]
        palette = Image.fromarray(np.vstack([np.asarray(each) for each in images[::8]])).quantize(96)
        first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
        with atomic_path(path) as scratch:
            durations = [duration for *_, duration in self._frames]
            first.save(scratch, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)

    def _change(self, old: Snapshot, new: Snapshot) -> float:
        """Roughly the furthest that anything moved, in metres."""
        metres, radians = geometry.distance(np.array([old.palm, old.part]), np.array([new.palm, new.part]))
        fingers = np.abs(old.stops - new.stops).max() * self._scene.simulator.lever
        return float(max(fingers, (metres + 0.05 * radians).max()))


def _paint(scenery: Scenery, shot: Snapshot, caption: str, low: Array, high: Array) -> Image.Image:
    """With the box from `low` to `high` [2] on the screen in view. Matplotlib is ten times slower."""
    width, height = _SMOOTHING * np.array(_SIZE)
    scale = 0.94 * min(np.array([width, 0.88 * height]) / (high - low))

    def pixels(points: Array) -> list:
        placed = (points @ _VIEW.T - (low + high) / 2) * [scale, -scale] + [width / 2, 0.45 * height]
        return placed.reshape(*points.shape[:-2], -1).tolist()

    triangles, colours = scenery.triangles(shot)
    toward, normals = np.cross(*_VIEW), trimesh.unitize(trimesh.triangles.cross(triangles))
    order = np.argsort(triangles.mean(axis=1) @ toward)
    order = order[normals[order] @ toward > 0]
    shade = 0.6 + 0.4 * np.abs(normals[order] @ trimesh.unitize(toward + [0.3, 0.5] @ _VIEW))
    draw = ImageDraw.Draw(image := Image.new("RGB", (width, height), "white"))
    draw.polygon(pixels(scenery.table), TABLE_COLOUR, "grey")
    fills = (255 * colours[order] * shade[:, None]).astype(int).tolist()
    for corners, fill in zip(pixels(triangles[order]), fills, strict=True):
        draw.polygon(corners, tuple(fill))
    font = ImageFont.truetype(findfont("DejaVu Sans"), 16 * _SMOOTHING)
    draw.text((width / 2, 0.94 * height), caption, "black", font, "mm")
    return image.reduce(_SMOOTHING)
