"""A dozen machined parts, four to develop on and eight to report on. With a folder, writes them as OBJ.

Each mesh is in metres and lies as it would on a table, with z up and its origin at the centroid.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trimesh
from manifold3d import CrossSection, Manifold

from benchmarks.timing import print_table

STEEL, BRASS, ALUMINIUM, ACETAL = 7850.0, 8500.0, 2700.0, 1410.0  # kg/m³
_SEGMENTS = 64


@dataclass(frozen=True, eq=False)
class MachinedPart:
    solid: Manifold  # mm
    density: float  # kg/m³
    held_out: bool = True  # nothing may be tuned on it
    round_axis: str = ""  # of the mesh, about which any turn leaves the part unchanged
    fold: int = 1  # equal poses in one turn about z

    @property
    def mesh(self) -> trimesh.Trimesh:
        solid = self.solid.to_mesh()
        mesh = trimesh.Trimesh(np.array(solid.vert_properties, float) / 1000, solid.tri_verts, process=False)
        return mesh.apply_translation(-mesh.center_mass)

    @property
    def mass(self) -> float:
        """In kg."""
        return self.density * self.solid.volume() * 1e-9


def _box(length: float, width: float, height: float, x: float = 0, y: float = 0, z: float = 0) -> Manifold:
    """Standing on the point (x, y, z)."""
    return Manifold.cube((length, width, height), True).translate((x, y, z + height / 2))


def _disc(diameter: float, height: float, x: float = 0, y: float = 0, sides: int = _SEGMENTS) -> Manifold:
    return Manifold.cylinder(height, diameter / 2, diameter / 2, sides).translate((x, y, 0))


def _hole(diameter: float, x: float = 0, y: float = 0) -> Manifold:
    """Through everything, along z."""
    return Manifold.cylinder(200, diameter / 2, diameter / 2, 24, True).translate((x, y, 0))


def _profile(outline: Sequence[tuple[float, float]], width: float) -> Manifold:
    """An anticlockwise outline in x and z, given a width along y."""
    slab = Manifold.extrude(CrossSection([list(outline)]), width)
    return slab.translate((0, 0, -width / 2)).rotate((90, 0, 0))


def _tee() -> Manifold:
    return _box(16, 52, 18, x=-16) + _box(44, 18, 18, x=4) - _hole(8, x=16)


def _hex_nut() -> Manifold:
    """M8: 13 mm across its flats."""
    return _disc(13 / np.cos(np.pi / 6), 6.5, sides=6) - _hole(6.8)


def _d_cam() -> Manifold:
    return _disc(44, 14) - _box(20, 50, 16, x=24, z=-1) - _hole(10, x=-6)


def _link() -> Manifold:
    ends = _disc(24, 10, x=-48) + _disc(16, 10, x=52)
    return ends.hull() - _hole(12, x=-48) - _hole(8, x=52)


def _angle() -> Manifold:
    outline = [(0, 0), (45, 0), (45, 6), (6, 6), (6, 30), (0, 30)]
    return _profile(outline, 32) - _hole(6.6, 32, -8) - _hole(6.6, 32, 8)


def _channel() -> Manifold:
    """Open at the top."""
    return _box(56, 30, 22) - _box(60, 22, 22, z=4) - _hole(6.6, x=-16) - _hole(6.6, x=16)


def _plate() -> Manifold:
    """With one corner cut off."""
    outline = CrossSection([[(-30, -20), (30, -20), (30, 10), (20, 20), (-30, 20)]])
    return Manifold.extrude(outline, 4) - _hole(5.5, -20, -10) - _hole(5.5, -20, 10) - _hole(12, x=10)


def _spacer() -> Manifold:
    return _disc(28, 12) - _disc(16, 14).translate((0, 0, -1))


def _stepped_pin() -> Manifold:
    """Lying along x, on its thickest step."""
    steps = _disc(10, 62) + _disc(16, 36).translate((0, 0, 8))
    return steps.rotate((0, 90, 0))


def _wedge() -> Manifold:
    return _profile([(0, 0), (50, 0), (50, 6), (0, 24)], 26)


def _cross() -> Manifold:
    return _box(50, 14, 12) + _box(14, 50, 12) - _hole(6)


def _v_block() -> Manifold:
    """The groove runs along y, off the middle."""
    return _profile([(0, 0), (40, 0), (40, 34), (28, 34), (16, 22), (4, 34), (0, 34)], 48)


PARTS = {
    "tee": MachinedPart(_tee(), ALUMINIUM, held_out=False),
    "hex_nut": MachinedPart(_hex_nut(), STEEL, held_out=False, fold=6),
    "d_cam": MachinedPart(_d_cam(), STEEL, held_out=False),
    "link": MachinedPart(_link(), ALUMINIUM, held_out=False),
    "angle": MachinedPart(_angle(), STEEL),
    "channel": MachinedPart(_channel(), ALUMINIUM, fold=2),
    "plate": MachinedPart(_plate(), STEEL),
    "spacer": MachinedPart(_spacer(), BRASS, round_axis="z"),
    "stepped_pin": MachinedPart(_stepped_pin(), STEEL, round_axis="x"),
    "wedge": MachinedPart(_wedge(), ACETAL),
    "cross": MachinedPart(_cross(), ALUMINIUM, fold=4),
    "v_block": MachinedPart(_v_block(), STEEL),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="where to write NAME.obj")
    folder, rows = parser.parse_args().folder, []
    for name, part in PARTS.items():
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            part.mesh.export(folder / f"{name}.obj")
        size = " × ".join(f"{side:.3g}" for side in 1000 * part.mesh.extents)
        symmetry = f"round about {part.round_axis}" if part.round_axis else f"{part.fold}-fold about z"
        use = "held out" if part.held_out else "development"
        rows.append([name, size, f"{part.density:.0f}", part.mass, symmetry, use])
    print_table(["Part", "Size (mm)", "Density (kg/m³)", "Mass (kg)", "Symmetry", "Use"], rows)


if __name__ == "__main__":
    main()
