"""A concave part or link as convex pieces, which is what the simulators collide."""

import hashlib
import io
import os
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import trimesh

from grasp_models.descriptions import cutting, relevance
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.io.files import write_atomically


def convex_pieces(mesh: trimesh.Trimesh, ways: Array | None = None) -> list[Array]:
    """Those of `cutting.cut_up`. They are kept in the user's cache folder, if that can be written."""
    content = [mesh.vertices.tobytes(), mesh.faces.tobytes(), b"part" if ways is None else ways.tobytes()]
    content += [Path(str(module.__file__)).read_bytes() for module in (cutting, relevance)]
    path = _cache_folder() / f"{hashlib.sha256(b''.join(content)).hexdigest()[:32]}.npz"
    with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(path) as kept:
        return list(kept.values())
    pieces = cutting.cut_up(mesh, ways)
    np.savez(packed := io.BytesIO(), *pieces)
    with suppress(OSError, ConfigError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, packed.getvalue())
    return pieces


def _cache_folder() -> Path:
    return (
        Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "grasp_models" / "pieces"
    )
