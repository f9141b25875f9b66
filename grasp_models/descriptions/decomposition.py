"""A concave part as convex pieces, which is what MuJoCo collides."""

import hashlib
import io
import os
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import trimesh

from grasp_models.descriptions import cutting
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.io.files import write_atomically


def convex_pieces(mesh: trimesh.Trimesh) -> list[Array]:
    """The vertices [V, 3] of each piece. They are kept in the user's cache folder, if that can be written."""
    content = [mesh.vertices.tobytes(), mesh.faces.tobytes(), Path(cutting.__file__).read_bytes()]
    path = _cache_folder() / f"{hashlib.sha256(b''.join(content)).hexdigest()[:32]}.npz"
    with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(path) as kept:
        return list(kept.values())
    pieces = cutting.cut_up(mesh)
    np.savez(packed := io.BytesIO(), *pieces)
    with suppress(OSError, ConfigError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, packed.getvalue())
    return pieces


def _cache_folder() -> Path:
    return (
        Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "grasp_models" / "pieces"
    )
