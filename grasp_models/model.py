"""The one Python entry to a model file."""

import base64
import threading
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike

from grasp_models.errors import ModelError, PoseError
from grasp_models.geometry import Array, check_poses
from grasp_models.metadata import METADATA_KEY, ModelInfo

SHIPPED_MODELS = Path(__file__).parent / "data" / "models"
MAX_FILE_BYTES = 1 << 30
CPU = ("CPUExecutionProvider",)
_CACHE_FLOATS = 1 << 17  # half a megabyte: the widest layer of one chunk stays in the L2 cache


class Prediction(NamedTuple):
    """A model's outputs for N poses and F readings, in float32. For sliding jaws, angles are metres."""

    joint_angles: Array  # [N, F] rad, the best single prediction
    contact_angles: Array  # [N, F] rad, given that the finger touches
    contact_std: Array  # [N, F] rad; ±1.645 of it holds 90% of contact angles, and the tails are heavy
    miss_probability: Array  # [N, F]
    stability: Array  # [N]
    stable_probability: Array  # [N], of force closure
    collision_probability: Array  # [N], that the open hand touches the object
    in_region: Array  # [N], 1 or 0


OUTPUTS = Prediction._fields
# The graphs of a loose part's motion, and their inputs. Each is a whole ONNX model under a metadata key,
# because a runtime runs every node of a file's main graph whichever outputs are asked for.
MOTION_GRAPHS = {
    "grip": ("before", "noise", "mass"),
    "release": ("before", "gripped", "noise", "mass"),
    "hold": ("before", "gripped", "mass"),
}
_MOTION_CHUNK = 1024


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
            inputs = [each.name for each in self._session.get_inputs()]
            if METADATA_KEY not in metadata or inputs != ["pose"] or not outputs.issuperset(OUTPUTS):
                raise ModelError("an ONNX file, but not a grasp model: make one with `grasp-models train`")
            self.info = ModelInfo.from_json(metadata[METADATA_KEY])
            self._graphs = [
                MotionGraphs(_unpack(metadata, face), threads, providers)
                for face in range(len(self.info.faces))
            ]
        except ModelError as error:
            raise ModelError(f"{label}: {error}") from None
        self._one_pose = _OnePose(self._session, len(self.info.hand.joint_names))
        self.name = self.info.object.name or Path(label).stem
        self._chunk = int(
            np.clip(threads * _CACHE_FLOATS // self.info.settings.get("width", 256), 32, 1024 * threads)
        )

    def predict(self, object_in_palm: ArrayLike, *, check: bool = True) -> Prediction:
        """All outputs for poses [N, 7]; a single pose [7] counts as N = 1.

        `check=False` skips the test for impossible poses, for callers that made the poses themselves.
        """
        poses = np.asarray(check_poses(object_in_palm) if check else object_in_palm)
        if poses.size == 7:
            return self._one_pose.predict(poses)
        outputs = self.run(poses, OUTPUTS, check=False)
        return Prediction(*outputs[:4], *(output[:, 0] for output in outputs[4:]))

    def run(self, object_in_palm: ArrayLike, names: Sequence[str], *, check: bool = True) -> list[Array]:
        """The named outputs only, in the graph's own shapes: [N, F] or [N, 1]."""
        poses = np.asarray(check_poses(object_in_palm) if check else object_in_palm, np.float32)
        return run_in_chunks(self._session, names, "pose", poses.reshape(-1, 7), self._chunk)

    def grip(self, before: ArrayLike, noise: ArrayLike, mass: ArrayLike, face: int = 0) -> Array:
        """A draw of where a loose part is once the fingers stall: object in palm, [N, 7].

        Args:
            before: The object in the palm [N, 7] before the fingers close. A pose that is off the table
                moves as the nearest resting pose does.
            noise: Standard normal [N, 7]. The first six give a Gaussian's deviation, and the last chooses
                the mixture component. Zeros give the typical outcome.
            mass: In kg, one for all or [N]. It is clipped to `info.motion.mass_range`.
            face: On which it rests, as an index of `info.faces`.
        """
        return self._motion(face).run("grip", mass, before, noise)

    def release(
        self, before: ArrayLike, gripped: ArrayLike, noise: ArrayLike, mass: ArrayLike, face: int = 0
    ) -> Array:
        """A draw of where the part comes to rest after the hand opens: [N, 7], in the same palm frame.

        `gripped` [N, 7] is where the closing took it from `before`. The rest is as for `grip`.
        """
        return self._motion(face).run("release", mass, before, gripped, noise)

    def hold_probability(
        self, before: ArrayLike, gripped: ArrayLike, mass: ArrayLike, face: int = 0
    ) -> Array:
        """The probability [N] that a part which went from `before` to `gripped` stays in the lifted hand.

        It allows for unknown frictions, for the hand's effort varying, and for `mass` being 20% off.
        """
        return self._motion(face).run("hold", mass, before, gripped)[:, 0]

    def _motion(self, face: int) -> "MotionGraphs":
        if not self._graphs:
            raise ModelError(f"{self.name} is a model of a fixed part: build it with --support-plane")
        return self._graphs[face]


class _OnePose(threading.local):
    """Each thread's buffers for a single pose. Binding them once saves a quarter of a call's time."""

    def __init__(self, session: onnxruntime.InferenceSession, fingers: int) -> None:
        self._session, self._binding = session, session.io_binding()
        self._pose, self._values = np.zeros((1, 7), np.float32), np.zeros((1, 4 * fingers + 4), np.float32)
        self._binding.bind_input("pose", "cpu", 0, np.float32, (1, 7), self._pose.ctypes.data)
        self._indices: list[Any] = [np.s_[:, at * fingers : (at + 1) * fingers] for at in range(4)]
        self._indices += [np.s_[:, at] for at in range(-4, 0)]
        for name, index in zip(OUTPUTS, self._indices, strict=True):
            buffer = self._values[index]
            self._binding.bind_output(name, "cpu", 0, np.float32, (1, buffer.size), buffer.ctypes.data)

    def predict(self, pose: Array) -> Prediction:
        self._pose[:] = pose
        self._session.run_with_iobinding(self._binding)
        values = self._values.copy()
        return Prediction._make(map(values.__getitem__, self._indices))


class MotionGraphs:
    """The sessions of `MOTION_GRAPHS`, from the bytes of each."""

    def __init__(self, graphs: Mapping[str, bytes], threads: int = 1, providers: Sequence[str] = CPU) -> None:
        self._sessions = {name: open_session(graphs[name], threads, providers) for name in MOTION_GRAPHS}

    def run(self, graph: str, mass: ArrayLike, *arrays: ArrayLike) -> Array:
        """One graph's output, from its inputs [N, 7] in their order."""
        inputs = [np.asarray(array, np.float32).reshape(-1, 7) for array in arrays]
        count = len(inputs[0])
        if any(len(array) != count for array in inputs):
            raise PoseError(f"{graph}: the arguments have {[len(array) for array in inputs]} rows")
        masses = np.empty((count, 1), np.float32)
        masses[:, 0] = mass
        feed, run = dict(zip(MOTION_GRAPHS[graph], [*inputs, masses], strict=True)), self._sessions[graph].run
        chunks = [
            run(None, {name: rows[start : start + _MOTION_CHUNK] for name, rows in feed.items()})[0]
            for start in range(0, count, _MOTION_CHUNK)
        ]
        return np.concatenate(chunks, dtype=float) if chunks else np.empty((0, 1 if graph == "hold" else 7))


def pack_graphs(graphs: Mapping[str, bytes], face: int = 0) -> dict[str, str]:
    """The metadata entries that hold the ONNX models of `MOTION_GRAPHS`."""
    return {_key(name, face): base64.b64encode(content).decode() for name, content in graphs.items()}


def _key(graph: str, face: int) -> str:
    return f"{METADATA_KEY}.{graph}.{face}" if face else f"{METADATA_KEY}.{graph}"


def _unpack(metadata: Mapping[str, str], face: int) -> dict[str, bytes]:
    try:
        return {name: base64.b64decode(metadata[_key(name, face)]) for name in MOTION_GRAPHS}
    except (KeyError, ValueError):
        raise ModelError("its metadata is damaged (a motion graph is missing or unreadable)") from None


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
