"""A hand of three straight bars, simple enough for closed forms.

Each bar starts REACH from the z axis, points outwards along its own x when open, and rises towards z.
"""

import numpy as np
import trimesh
import yaml

from grasp_models.simulation import GraspObject, Simulator, load_hand

REACH, LENGTH, HALF_THICKNESS, HALF_WIDTH = 0.05, 0.1, 0.005, 0.01
GAP = 1e-4
CLOSED = 2.0
BAR = (
    f'<collision><origin xyz="{LENGTH / 2} 0 0"/>'
    f'<geometry><box size="{LENGTH} {2 * HALF_WIDTH} {2 * HALF_THICKNESS}"/></geometry></collision>'
)
PALM = '<collision><geometry><box size="0.04 0.04 0.01"/></geometry></collision>'


def joint(name, parent, child, xyz="0 0 0", rpy="0 0 0", axis="0 -1 0", kind="revolute", extra=""):
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{xyz}" rpy="{rpy}"/><axis xyz="{axis}"/>{extra}</joint>\n'
    )


def bar_urdf(bar=BAR, tip=None, tip_axis="0 -1 0", mimic="", extra=""):
    """With `tip`, each finger has a second link of that geometry."""
    text = f'<link name="palm">{PALM}</link>\n'
    for n in (1, 2, 3):
        yaw = (n - 1) * 2 * np.pi / 3
        text += f'<link name="bar{n}">{bar}</link>\n'
        text += joint(
            f"j{n}", "palm", f"bar{n}", f"{REACH * np.cos(yaw)} {REACH * np.sin(yaw)} 0", f"0 0 {yaw}"
        )
        if tip:
            text += f'<link name="tip{n}">{tip}</link>\n'
            text += joint(
                f"t{n}", f"bar{n}", f"tip{n}", f"{LENGTH} 0 0", axis=tip_axis, extra=mimic.format(n=n)
            )
    return f'<robot name="bars" xmlns:xacro="http://www.ros.org/wiki/xacro">\n{text}{extra}</robot>\n'


def write_hand(folder, urdf=None, tip_ratio=None, **keys):
    (folder / "bars.urdf").write_text(urdf or bar_urdf())
    fingers = {
        f"finger_{n}": {f"j{n}": 1.0, **({f"t{n}": tip_ratio} if tip_ratio else {})} for n in (1, 2, 3)
    }
    keys = {"urdf": "bars.urdf", "palm": "palm", "closed_angle": CLOSED, "fingers": fingers, **keys}
    (folder / "bars.yaml").write_text(yaml.safe_dump(keys, sort_keys=False))
    return folder / "bars.yaml"


def simulator_for(hand_file, mesh, **options):
    return Simulator(load_hand(hand_file), GraspObject.from_mesh(mesh, **options))


def soup(triangles):
    points = np.reshape(triangles, (-1, 3))
    return trimesh.Trimesh(points, np.arange(len(points)).reshape(-1, 3), process=False)


def at(x, y, z):
    return np.array([x, y, z, 0, 0, 0, 1.0])
