"""The one Python entry to a model file."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike

from grasp_models.errors import ModelError
from grasp_models.geometry import Array, check_poses
from grasp_models.metadata import METADATA_KEY, ModelInfo

SHIPPED_MODELS = Path(__file__).parent / "data" / "models"
MAX_FILE_BYTES = 1 << 30
CPU = ("CPUExecutionProvider",)
_CACHE_FLOATS = 1 << 17  # half a megabyte: the widest layer of one chunk stays in the L2 cache


class Prediction(NamedTuple):
    """A model's outputs for N poses, in float32."""

    joint_angles: Array  # [N, 3] rad, the best single prediction
    contact_angles: Array  # [N, 3] rad, given that the finger touches
    contact_std: Array  # [N, 3] rad; ±1.645 of it holds 90% of contact angles, and the tails are heavy
    miss_probability: Array  # [N, 3]
    stability: Array  # [N]
    stable_probability: Array  # [N], of force closure
    collision_probability: Array  # [N], that the open hand touches the object
    in_region: Array  # [N], 1 or 0


OUTPUTS = Prediction._fields


class GraspModel:
    """A loaded model: object-in-palm poses to finger angles and stability. Safe to share among threads.

    `source` is an ONNX file, the name of a shipped model, or a file's bytes.
    """

    def __init__(
        self,
        source: str | PathLike[str] | bytes,
        *,
        threads: int = 1,
        providers: Sequence[str] = CPU,
    ) -> None:
        label = "model" if isinstance(source, bytes) else str(source)
        try:
            self._session = open_session(
                source if isinstance(source, bytes) else _read(label), threads, providers
            )
            metadata = self._session.get_modelmeta().custom_metadata_map
            outputs = {output.name for output in self._session.get_outputs()}
            if METADATA_KEY not in metadata or not outputs.issuperset(OUTPUTS):
                raise ModelError("an ONNX file, but not a grasp model: make one with `grasp-models train`")
            self.info = ModelInfo.from_json(metadata[METADATA_KEY])
        except ModelError as error:
            raise ModelError(f"{label}: {error}") from None
        self.name = self.info.object.name or Path(label).stem
        self._chunk = int(np.clip(threads * _CACHE_FLOATS // self.info.settings.get("width", 256), 32, 4096))

    def predict(self, object_in_palm: ArrayLike, *, check: bool = True) -> Prediction:
        """All outputs for poses [N, 7]; a single pose [7] counts as N = 1.

        `check=False` skips the test for impossible poses, for callers that made the poses themselves.
        """
        outputs = self.run(object_in_palm, OUTPUTS, check=check)
        return Prediction(*outputs[:4], *(output[:, 0] for output in outputs[4:]))

    def run(self, object_in_palm: ArrayLike, names: Sequence[str], *, check: bool = True) -> list[Array]:
        """The named outputs only, in the graph's own shapes: [N, 3] or [N, 1]."""
        poses = np.asarray(check_poses(object_in_palm) if check else object_in_palm, np.float32)
        return run_in_chunks(self._session, names, "pose", poses.reshape(-1, 7), self._chunk)


def run_in_chunks(
    session: onnxruntime.InferenceSession, outputs: Sequence[str], name: str, rows: Array, chunk: int = 1024
) -> list[Array]:
    """The outputs for `rows` as the input `name`, taken few enough at a time to stay in the cache."""
    if len(rows) <= chunk:
        return session.run(outputs, {name: rows})
    chunks = [
        session.run(outputs, {name: rows[start : start + chunk]}) for start in range(0, len(rows), chunk)
    ]
    return [np.concatenate(parts) for parts in zip(*chunks, strict=True)]


def _read(name: str) -> bytes:
    shipped = {path.stem: path for path in SHIPPED_MODELS.glob("*.onnx")}
    path = Path(name).expanduser()
    if not path.is_file():
        if name not in shipped:
            raise ModelError(f"no such file, and not a shipped model ({', '.join(sorted(shipped))})")
        path = shipped[name]
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ModelError(f"larger than the limit of {MAX_FILE_BYTES >> 20} MB")
    return path.read_bytes()


def open_session(
    content: bytes, threads: int = 1, providers: Sequence[str] = CPU
) -> onnxruntime.InferenceSession:
    """A session for any ONNX file's bytes, whose threads sleep when idle."""
    available = onnxruntime.get_available_providers()
    if unknown := [provider for provider in providers if provider not in available]:
        raise ModelError(f"ONNX Runtime has no provider {unknown[0]}; it has {', '.join(available)}")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(
            content, options, providers=list(providers), enable_fallback=False
        )
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base
        cause = " ".join(str(error).split(" : ")[-1].split())
        raise ModelError(f"not a whole ONNX file: truncated or of another kind ({cause})") from None
