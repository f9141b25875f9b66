"""A grasp as the motion networks see it, as the ONNX nodes that training and the model file both run.

A resting part says where the table is. Its move is given in the table frame, whose z is up and whose x is a
fixed direction of the palm, laid on the table. There a slide has no z and no tilt, a squeeze always acts
along the same axis, and symmetric twins make the same move. A move is six numbers: the shift of the part's
centre, and the turn about it as 2 tan(angle / 2) times the axis.

Tensors here are [channels, N], with one column for each pose, as the runtime is slow along short rows.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.model import open_session
from grasp_models.training.graph import GraphBuilder, to_model

_TINY = 1e-10
_CHUNK = 4096
_UNITS = np.eye(4)
_PRODUCT = geometry.quaternion_product(_UNITS[:, None], _UNITS[None]).transpose(2, 0, 1)  # [out, a, b]
_MATRIX = geometry.MATRIX_TABLE.T.reshape(3, 3, 4, 4)  # [row, column, q, q]
_INTO = np.kron(np.eye(2), np.eye(9).reshape(3, 3, 9).transpose(2, 0, 1)).transpose(1, 0, 2)  # [6, 9, 6]
_COMPLEX = np.array([[[1.0, 0], [0, -1]], [[0, 1], [1, 0]]])


class TableView(NamedTuple):
    """The tensors of resting poses."""

    quaternion: str  # [4, N] unit
    centre: str  # [3, N] the part's, in the palm
    axes: str  # [9, N] the table frame's x, y and z, in the palm
    features: str  # [9 or 11, N] the centre in both frames, up, and the part's heading unless it is round


@dataclass(frozen=True, eq=False)
class TableFrames:
    """The constants that define the table frame."""

    centre: Array  # [3] in the object's frame, on the axis of its symmetries
    up: Array  # [3] in the object's frame
    forward: Array  # [3] in the palm's frame, far from the vertical in every grasp
    folds: int  # turns about the vertical that leave the part unchanged, the identity included; 0: any

    @classmethod
    def for_grasps(cls, centre: Array, up: Array, folds: int, grasps: Array) -> "TableFrames":
        """`forward` is the palm's axis or diagonal that stays the most level in `grasps` [N, 7]."""
        diagonals = np.indices((3, 3, 3)).reshape(3, -1).T[14:] - 1.0
        choices = diagonals / np.linalg.norm(diagonals, axis=1, keepdims=True)
        slopes = np.abs(choices @ geometry.rotate(grasps[:, 3:], up).T).max(axis=1)
        return cls(centre, up, choices[np.argmin(slopes + 0.1 * np.abs(choices).sum(axis=1))], folds)

    def measure(self, before: Array, after: Array) -> tuple[Array, Array]:
        """The features [N, F] of poses `before`, and the moves [N, 6] that take them to `after`."""
        g = GraphBuilder({"before": 7, "after": 7})
        view = self.add_view(g, "before")
        tensors = {"features": (view.features, self.width), "move": (self.add_move(g, view, "after"), 6)}
        graph = g.graph({name: (g.op("Transpose", x), width) for name, (x, width) in tensors.items()})
        session = open_session(to_model(graph).SerializeToString())
        parts = [
            session.run(None, {"before": b.astype(np.float32), "after": a.astype(np.float32)})
            for b, a in zip(*(np.array_split(x, 1 + len(x) // _CHUNK) for x in (before, after)), strict=True)
        ]
        features, moves = map(np.concatenate, zip(*parts, strict=True))
        return features, moves

    @property
    def width(self) -> int:
        """The number of features."""
        return 11 if self.folds else 9

    def add_view(self, g: GraphBuilder, poses: str) -> TableView:
        """Append the nodes that read resting poses [N, 7]."""
        across = np.cross(self.up, np.eye(3)[np.abs(self.up).argmin()])
        across /= np.linalg.norm(across)
        level = np.array([across, np.cross(self.up, across)])
        up = np.einsum("rcab,c->rab", _MATRIX, self.up)
        left = np.einsum("ir,rab->iab", np.cross(np.eye(3), self.forward).T, up)
        heading = np.einsum("r,rcab,ic->iab", self.forward, _MATRIX, level)
        quaternion, centre = self._add_pose(g, poses)
        vectors = _add_bilinear(g, quaternion, quaternion, np.concatenate([up, left, heading]))
        up, left, heading = g.ops("Split", 3, vectors, [3, 3, 2], axis=0)
        left, heading = _add_unit(g, left, 3), _add_unit(g, heading, 2)
        forward = _add_bilinear(g, left, up, np.cross(np.eye(3)[:, None], np.eye(3)).transpose(2, 0, 1))
        axes = g.op("Concat", forward, left, up, axis=0)
        features = [centre, _add_bilinear(g, axes, centre, _INTO[:3, :, :3]), up]
        if self.folds:
            features.append(_add_power(g, heading, self.folds))
        return TableView(quaternion, centre, axes, g.op("Concat", *features, axis=0))

    def add_move(self, g: GraphBuilder, view: TableView, poses: str) -> str:
        """The moves [6, N] from the view's poses to `poses` [N, 7]."""
        quaternion, centre = self._add_pose(g, poses)
        turn = _add_bilinear(g, quaternion, view.quaternion, _PRODUCT * [-1, -1, -1, 1])
        axis, cosine = g.ops("Split", 2, turn, [3, 1], axis=0)
        secants = g.op("Div", g.op("Add", cosine, cosine), g.op("Add", g.op("Mul", cosine, cosine), _TINY))
        in_palm = g.op("Concat", g.op("Sub", centre, view.centre), g.op("Mul", axis, secants), axis=0)
        return _add_bilinear(g, view.axes, in_palm, _INTO)

    def add_moved(self, g: GraphBuilder, view: TableView, moves: str) -> str:
        """The view's poses after `moves` [6, N], as [N, 7]. The inverse of `add_move`."""
        in_palm = _add_bilinear(g, view.axes, moves, _INTO.transpose(2, 1, 0))
        shift, turn = g.ops("Split", 2, in_palm, [3, 3], axis=0)
        turned = g.op("Add", view.quaternion, _add_bilinear(g, turn, view.quaternion, _PRODUCT[:, :3] / 2))
        quaternion = _add_unit(g, turned, 4)
        position = g.op("Sub", g.op("Add", view.centre, shift), self._add_arm(g, quaternion))
        return g.op("Transpose", g.op("Concat", position, quaternion, axis=0))

    def _add_pose(self, g: GraphBuilder, poses: str) -> tuple[str, str]:
        position, quaternion = g.ops("Split", 2, g.op("Transpose", poses), [3, 4], axis=0)
        quaternion = _add_unit(g, quaternion, 4)
        return quaternion, g.op("Add", position, self._add_arm(g, quaternion))

    def _add_arm(self, g: GraphBuilder, quaternion: str) -> str:
        """From the object's origin to its centre, in the palm."""
        return _add_bilinear(g, quaternion, quaternion, np.einsum("rcab,c->rab", _MATRIX, self.centre))


def _add_bilinear(g: GraphBuilder, x: str, y: str, table: Array) -> str:
    """Row o of the result is the sum of table[o, i, j] x[i] y[j]."""
    used = np.abs(table).sum(axis=0) > 0
    used[0, 0] = True  # the runtime refuses an empty product
    i, j = np.nonzero(used)
    return g.op("MatMul", table[:, i, j], g.op("Mul", g.op("Gather", x, i), g.op("Gather", y, j)))


def _add_unit(g: GraphBuilder, vectors: str, size: int) -> str:
    squared = g.op("Gemm", np.ones((1, size)), g.op("Mul", vectors, vectors), [[_TINY**2]])
    return g.op("Div", vectors, g.op("Sqrt", squared))


def _add_power(g: GraphBuilder, number: str, exponent: int) -> str:
    """Of complex numbers [2, N]."""
    if exponent == 1:
        return number
    half = _add_power(g, number, exponent // 2)
    square = _add_bilinear(g, half, half, _COMPLEX)
    return _add_bilinear(g, square, number, _COMPLEX) if exponent % 2 else square
