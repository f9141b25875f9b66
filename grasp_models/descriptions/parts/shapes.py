"""Mugs, bottles, hammers, toy cars and a machined part, as solids in millimetres."""

from collections.abc import Sequence
from itertools import product

from manifold3d import CrossSection, Manifold, OpType

Outline = Sequence[tuple[float, float]]
_SEGMENTS = 64


def _union(parts: Sequence[Manifold]) -> Manifold:
    return Manifold.batch_boolean(list(parts), OpType.Add)


def _turned(outline: Outline, segments: int = _SEGMENTS) -> Manifold:
    """A solid of revolution about z, from the bottom up as (radius, height)."""
    closed = [(0.0, outline[0][1]), *outline, (0.0, outline[-1][1])]
    return Manifold.revolve(CrossSection([closed]), segments)


def _slab(outline: Outline, width: float) -> Manifold:
    """An anticlockwise outline in x and z, given a width along y."""
    return (
        Manifold.extrude(CrossSection([list(outline)]), width)
        .translate((0, 0, -width / 2))
        .rotate((90, 0, 0))
    )


def mug(wall: Outline, handle_radius: float, handle_height: float) -> Manifold:
    """Upright along z, with its handle towards x."""
    hollow = _turned([(radius - 4, max(height, 6) + 1) for radius, height in wall])
    radius = min(wall, key=lambda point: abs(point[1] - handle_height))[0]
    ring = Manifold.revolve(CrossSection.circle(5, 12).translate((handle_radius, 0)), 32)
    return _turned(wall) + ring.rotate((90, 0, 0)).translate((radius, 0, handle_height)) - hollow


def bottle(outline: Outline, flatness: float = 1.0) -> Manifold:
    """Upright along z, and `flatness` times as deep in y as it is wide."""
    return _turned(outline).scale((1, flatness, 1))


def hammer(handle: Outline, face: Outline, peen: Outline, width: float) -> Manifold:
    """The handle runs up z to the head, whose `face` is turned about x and whose `peen` is a slab."""
    head = _turned(face, 32).rotate((0, 90, 0)) + _slab(peen, width)
    return _turned(handle, 32).scale((1, 0.8, 1)) + head.translate((0, 0, handle[-1][1]))


def car(blocks: Sequence[Outline], width: float, axles: Sequence[float], wheel_radius: float) -> Manifold:
    """Driving along x, with z up. The first block is the body, and the others are a little narrower."""
    body = [_slab(block, width - 8 * bool(index)) for index, block in enumerate(blocks)]
    wheel = Manifold.cylinder(10, wheel_radius, wheel_radius, 24, True).rotate((90, 0, 0))
    places = product(axles, (2 - width / 2, width / 2 - 2), [wheel_radius])
    return _union([*body, *(wheel.translate(place) for place in places)])


def flange() -> Manifold:
    """A machined block that lies along x, with a bored boss on top at one end and two bolt holes."""
    block = Manifold.cube((54, 38, 24), True).translate((0, 0, 12))
    boss = Manifold.cylinder(34, 13, 13, 32).translate((10, 0, 0))
    holes = [
        Manifold.cylinder(40, radius, radius, 24).translate((x, y, -1))
        for x, y, radius in ((10, 0, 7), (-17, -10, 3.3), (-17, 10, 3.3))
    ]
    return block + boss - _union(holes)
