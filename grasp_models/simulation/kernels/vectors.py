"""Vectors and frames as tuples, which the compiler keeps in registers."""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Vector = tuple[float, float, float]
Frame = tuple[Vector, Vector, Vector, Vector]  # the x, y and z axes, then the origin
Function = TypeVar("Function", bound=Callable[..., Any])

# An unsigned index needs no test for being negative. A cast also stops numba from compiling a function anew
# for each literal that it is called with.
signed: Callable[[Any], int] = cast(Any, np.int64)
unsigned: Callable[[Any], int] = cast(Any, np.uint64)
ZERO = (0.0, 0.0, 0.0)
# Kernels allocate nothing, and without numba's runtime they count no references to their arrays.
OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract", "nsz"},
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
_INNER = {**OPTIONS, "no_cpython_wrapper": True}


def compiled(function: Function) -> Function:
    """For a function that only other kernels may call."""
    return cast(Function, numba.njit(**_INNER)(function))


def inlined(function: Function) -> Function:
    return cast(Function, numba.njit(forceinline=True, **_INNER)(function))


@inlined
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inlined
def sub(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def times(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def length(a: Vector) -> float:
    return math.sqrt(dot(a, a))


@inlined
def perpendicular(a: Vector, size: float) -> Vector:
    """Some vector of that size at right angles to `a`."""
    x, y, z = a
    if abs(x) <= min(abs(y), abs(z)):
        other = (0.0, z, -y)
    else:
        other = (-z, 0.0, x) if abs(y) <= abs(z) else (y, -x, 0.0)
    return times(other, size / length(other))


@inlined
def turn(frame: Frame, a: Vector) -> Vector:
    """A direction given along the frame's axes, in the frame's parent."""
    return add(add(times(frame[0], a[0]), times(frame[1], a[1])), times(frame[2], a[2]))


@inlined
def along(frame: Frame, a: Vector) -> Vector:
    """The inverse of `turn`."""
    return dot(frame[0], a), dot(frame[1], a), dot(frame[2], a)


@inlined
def place(frame: Frame, point: Vector) -> Vector:
    return add(frame[3], turn(frame, point))


@inlined
def compose(outer: Frame, inner: Frame) -> Frame:
    return turn(outer, inner[0]), turn(outer, inner[1]), turn(outer, inner[2]), place(outer, inner[3])


@inlined
def read(array: np.ndarray, index: int, row: int) -> Vector:
    """One vector of an array [N, rows, 3]."""
    at = unsigned(index)
    return array[at, row, 0], array[at, row, 1], array[at, row, 2]


@inlined
def read_three(array: np.ndarray, index: int) -> tuple[Vector, Vector, Vector]:
    return read(array, index, 0), read(array, index, 1), read(array, index, 2)


@inlined
def read_frame(array: np.ndarray, index: int) -> Frame:
    x, y, z = read_three(array, index)
    return x, y, z, read(array, index, 3)
