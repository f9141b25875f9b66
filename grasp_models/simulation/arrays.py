"""A hand and an object as the plain arrays that the kernels read.

A box is [5, 3]: its three axes, its centre and its half sizes.
"""

from typing import NamedTuple

import numpy as np

HALF = 4  # the row of a box that holds its half sizes
LANES = 8  # children of a node: one AVX-512 register of doubles, or two of AVX2
CELLS = 8
FIELDS = 16  # numbers of a node: its box, then its radius


class BoxTree(NamedTuple):
    """Nested boxes around a mesh. Node 0 is the root, and a box's last axis is its thinnest.

    Siblings form a group, and node `LANES * group + lane` is stored across it, so that one vector instruction
    handles them all.
    """

    boxes: np.ndarray  # [G, FIELDS, LANES], flattened
    sizes: np.ndarray  # [G] lanes in use
    below: np.ndarray  # [G * LANES] the group of a node's children, or for a leaf -1 - its triangle
    triangles: np.ndarray  # [T, 3, 3]


class Hulls(NamedTuple):
    """The vertices and edges of all parts that are not boxes."""

    vertices: np.ndarray  # [V, 3] in the frame of their box
    spans: np.ndarray  # [V, 2] the range of each vertex's neighbours in `edges`
    edges: np.ndarray
    starts: np.ndarray  # [H, CELLS, CELLS, CELLS] the furthest vertex in the direction of each cell of a cube


class HandArrays(NamedTuple):
    """J driven joints, each moving about or along its z; K jaws; L links; S shapes: links and their parts."""

    closed_angle: float
    breakaway: bool
    patches: bool  # whether a contact is a patch, in place of a point
    reading: np.ndarray  # [K] the finger that drives each jaw
    measured: np.ndarray  # [K] the joint of each jaw whose stop stalls the motor
    joints: np.ndarray  # [J, 4, 3] axes and origin, in the frame of the driven joint before it or the palm
    ratio: np.ndarray  # [J] of turning
    slide: np.ndarray  # [J] the ratio of sliding
    joint_jaw: np.ndarray  # [J]
    jaw: np.ndarray  # [L] -1 for a link that stays put
    path: np.ndarray  # [L, D] the driven joints from the palm to the link
    depth: np.ndarray  # [L] how many of those there are
    bounds: np.ndarray  # [L, 3] `Motion.swing`, `Motion.sway`, and 1 if the link moves in a plane
    pads: np.ndarray  # [L, 5, 3] the four corners of a link's pad in order, then its outward normal, or 0
    root: np.ndarray  # [L] the shape that holds the whole link
    link: np.ndarray  # [S]
    boxes: np.ndarray  # [S, 5, 3] in the frame of the link's last driven joint
    radius: np.ndarray  # [S]
    children: np.ndarray  # [S, 2] a range of shapes, empty for a part
    hull: np.ndarray  # [S] which of `hulls`, or -1 if the shape is its box
    hulls: Hulls
