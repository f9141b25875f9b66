"""A loaded skill file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from grasp_models.errors import ModelError
from grasp_models.geometry import Array
from grasp_models.io.files import PathArg
from grasp_models.model import open_session
from grasp_models.skill.rest import OpenHand

METADATA_KEY = "grasp_models_skill"
FORMAT_VERSION = 1
MAX_FILE_BYTES = 64 << 20


@dataclass(frozen=True)
class SkillInfo:
    """What a skill file says about itself: JSON under one key of the ONNX metadata."""

    joint_names: list[str]
    open_hand: OpenHand
    demonstrations: int
    errors: dict[str, float]  # held out

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, allow_nan=False)

    @classmethod
    def from_json(cls, text: str) -> "SkillInfo":
        try:
            fields = json.loads(text)
            if (version := fields.pop("format_version")) != FORMAT_VERSION:
                raise ModelError(f"format version {version} is not {FORMAT_VERSION}: upgrade grasp_models")
            return cls(**{**fields, "open_hand": OpenHand(**fields["open_hand"])})
        except (json.JSONDecodeError, AttributeError, KeyError, TypeError) as error:
            raise ModelError(f"its metadata is damaged ({type(error).__name__}: {error})") from None


class SkillModel:
    """Joint positions at 50 Hz to efforts, in the driver's own units. `source` is a file or its bytes."""

    def __init__(self, source: PathArg | bytes) -> None:
        try:
            self._session = open_session(source if isinstance(source, bytes) else _read(source))
            metadata = self._session.get_modelmeta().custom_metadata_map
            if METADATA_KEY not in metadata:
                raise ModelError("an ONNX file, but not a closing skill: make one with `grasp-models skill`")
            self.info = SkillInfo.from_json(metadata[METADATA_KEY])
        except ModelError as error:
            raise ModelError(f"{'skill' if isinstance(source, bytes) else source}: {error}") from None
        self._blank = np.zeros((1, self._session.get_inputs()[1].shape[1]), np.float32)

    def run(self, positions: ArrayLike, state: Array | None = None) -> tuple[Array, Array]:
        """Efforts [T, J] for positions [T, J], and the state from which a later call goes on."""
        sequence, joints = np.asarray(positions, np.float32), len(self.info.joint_names)
        if sequence.ndim != 2 or sequence.shape[1] != joints or not len(sequence):
            raise ModelError(f"positions must have the shape [T, {joints}], not {list(sequence.shape)}")
        inputs = {"positions": sequence, "state": self._blank if state is None else state}
        efforts, next_state = self._session.run(["efforts", "next_state"], inputs)
        return efforts, next_state


def _read(source: PathArg) -> bytes:
    path = Path(source).expanduser()
    if not path.is_file():
        raise ModelError("no such file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ModelError(f"larger than the limit of {MAX_FILE_BYTES >> 20} MB for a skill")
    return path.read_bytes()
