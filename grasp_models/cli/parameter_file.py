"""The parameter file that `build` writes beside a loose part's model."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from grasp_models.metadata import ModelInfo

_TEMPLATE = """\
# Set the two frames and the table, and start both nodes with
#   ros2 launch grasp_models robot.launch.py params_file:=THIS_FILE driver:=YOUR_PRESET
/**:
  ros__parameters:
    model: {model}
    fixed_frame: world  # the table stands still in it
    palm_frame: {palm}  # the tf frame of the link that the hand file calls `palm`

/**/pose_filter:
  ros__parameters:
    support_plane: [0.0, 0.0, 1.0, 0.0]  # the table: its upward normal, and its height in fixed_frame
    place_file: {place}  # ~/teach_place keeps the place here
    tolerance_mm: {tolerance}  # your nest's; this is the least that `build` expects to meet
    size_error: 0.001  # of a machined part, as a share of its size
"""
_TOUCH = "    # touch: true  # if the arm can stop on contact; `build` then expects {tolerance} mm\n"
_MASS = "    # object_mass: 0.1  # kg: `lift` needs it\n"


def write_parameters(model: Path, info: "ModelInfo") -> str:
    """Write it unless one is there, which the user has edited. Returns a line that says which."""
    from grasp_models.io.files import write_atomically

    path, tolerances = (
        model.with_suffix(".params.yaml"),
        {each.case: each.tolerance_mm for each in info.prospects},
    )
    if path.exists():
        return f"{path}: kept as it is"
    names = {
        "model": model.resolve(),
        "palm": info.hand.palm_link,
        "place": model.resolve().with_suffix(".place.yaml"),
    }
    text = _TEMPLATE.format(
        **{key: json.dumps(str(name), ensure_ascii=False) for key, name in names.items()},
        tolerance=tolerances["taught"],
    )
    text += _TOUCH.format(tolerance=tolerances["touch"]) if "touch" in tolerances else ""
    write_atomically(path, text + _MASS * (not info.object.mass))
    return f"{path}: the nodes' parameters; set the frames and the table there"
