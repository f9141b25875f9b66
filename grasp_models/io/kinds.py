"""What kind of file a path holds, told from its content: a name such as `hand.yaml` does not say."""

import mmap
import re
from enum import Enum
from pathlib import Path

_HEAD_BYTES = 1 << 16


class Kind(Enum):
    """Each value is the kind's name in a message."""

    MODEL = "a grasp model"
    SKILL = "a skill"
    PICTURE = "a picture"
    HAND = "a hand file"
    REGION = "a region"
    CALIBRATION = "a calibration"
    PARAMETERS = "a parameter file"
    GRASP_LOG = "a grasp log"
    REPLAYED = "a table of replayed results"
    ESTIMATES = "a table of estimates"
    PREDICTIONS = "a table of predictions"
    GRASP_TABLE = "a grasp table"
    POSES = "a list of poses"
    OTHER = "a file of another kind"


# The metadata keys of ONNX files, as protobuf writes them: tag, length, key, and the tag of the value.
_ONNX_KEYS = {b"\n\x0cgrasp_models\x12": Kind.MODEL, b"\n\x12grasp_models_skill\x12": Kind.SKILL}
_PICTURE = re.compile(rb"\x89PNG|%PDF|%!PS|\xff\xd8\xff|II\*\0|RIFF.{4}WEBP|<\?xml.{,300}<svg", re.DOTALL)
# The first entry wins whose names are all among a YAML file's keys, or among a CSV file's columns.
_KEYS = {
    ("ros__parameters",): Kind.PARAMETERS,
    ("urdf",): Kind.HAND,
    ("half_extents",): Kind.REGION,
    ("format_version", "gaps"): Kind.CALIBRATION,
}
_COLUMNS = {
    ("episode", "guess_x"): Kind.GRASP_LOG,
    ("stamp", "verdict"): Kind.REPLAYED,
    ("stamp", "in_region"): Kind.REPLAYED,
    ("episode", "verdict"): Kind.ESTIMATES,
    ("finger_1", "in_region"): Kind.PREDICTIONS,
    ("x", "finger_1"): Kind.GRASP_TABLE,
    ("x", "y", "z"): Kind.POSES,
}


def kind_of(path: Path) -> Kind:
    """The kind of a regular file."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        if head.startswith(b"\x08"):  # ONNX begins with its IR version
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as whole:
                return next((kind for key, kind in _ONNX_KEYS.items() if whole.rfind(key) > 0), Kind.OTHER)
    if _PICTURE.match(head):
        return Kind.PICTURE
    text = head.decode("utf-8-sig", errors="replace").lower()
    keys = set(re.findall(r"^ *(\w+):", text, re.MULTILINE))
    columns = {cell.strip(' "\r') for cell in re.split("[,;\t]", text.partition("\n")[0])}
    for found, kinds in ((keys, _KEYS), (columns, _COLUMNS)):
        for names, kind in kinds.items():
            if found.issuperset(names):
                return kind
    return Kind.OTHER
