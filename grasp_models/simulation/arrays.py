"""A hand and an object as the plain arrays that the kernels read.

A box is [5, 3]: its three axes, its centre and its half sizes.
"""

from typing import NamedTuple

import numpy as np

HALF = 4  # the row of a box that holds its half sizes


class BoxTree(NamedTuple):
    """Nested boxes around a mesh. Node 0 is the root, and a box's last axis is its thinnest."""

    boxes: np.ndarray  # [M, 5, 3]
    radius: np.ndarray  # [M]
    children: np.ndarray  # [M, 2] a range of nodes, or for a leaf its triangle and -1
    triangles: np.ndarray  # [T, 3, 3]


class HandArrays(NamedTuple):
    """J driven joints, each turning about its own z; L links; S shapes, each a whole link or a convex part."""

    closed_angle: float
    breakaway: bool
    measured: np.ndarray  # [3] each finger's measured joint
    joints: np.ndarray  # [J, 4, 3] axes and origin, in the frame of the driven joint before it or the palm
    ratio: np.ndarray  # [J]
    joint_finger: np.ndarray  # [J]
    finger: np.ndarray  # [L] -1 for a link that stays put
    path: np.ndarray  # [L, D] the driven joints from the palm to the link
    depth: np.ndarray  # [L] how many of those there are
    bounds: np.ndarray  # [L, 3] `Motion.swing`, `Motion.sway`, and 1 if the link moves in a plane
    root: np.ndarray  # [L] the shape that holds the whole link
    link: np.ndarray  # [S]
    boxes: np.ndarray  # [S, 5, 3] in the frame of the link's last driven joint
    radius: np.ndarray  # [S]
    children: np.ndarray  # [S, 2] a range of shapes, empty for a part
    hull: np.ndarray  # [S] one of the part's vertices, or -1 if the shape is its box
    vertices: np.ndarray  # [V, 3] in the frame of their box
    first_edge: np.ndarray  # [V + 1] where each vertex's neighbours start in `edges`
    edges: np.ndarray
