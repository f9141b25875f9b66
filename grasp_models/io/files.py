"""Atomic output: a path holds its old content or the whole new one, never a part."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from grasp_models.errors import ConfigError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PathArg = str | PathLike[str]


def check_writable(path: PathArg, inputs: Iterable[PathArg | None] = ()) -> None:
    """Refuse an output that cannot be written, so that a long job fails before it starts."""
    target = Path(path)
    sources = [Path(source) for source in inputs if source]
    if target.is_file() and any(source.is_file() and target.samefile(source) for source in sources):
        raise ConfigError(f"{path}: is also an input, which would be lost; give another output name")
    if target.is_dir():
        raise ConfigError(f"{path}: is a folder; give another output name")
    if not target.parent.is_dir():
        raise ConfigError(f"{path}: the folder {target.parent} does not exist")
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise ConfigError(f"{path}: no permission to write")


@contextmanager
def atomic_path(path: PathArg) -> Iterator[Path]:
    """A scratch path for a file or a new folder, which becomes `path` if the block ends well."""
    check_writable(path)
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device, which must not be replaced
        yield Path(path)
        return
    target = Path(path).resolve()
    folder = Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent))
    try:
        scratch = folder / target.name
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def write_atomically(path: PathArg, content: bytes | str) -> None:
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        if scratch.is_file():
            os.fsync(file.fileno())


def save_figure(path: PathArg, figure: "Figure", dpi: int = 100) -> None:
    """Write a Matplotlib figure in the format that the name's ending asks for."""
    kind = Path(path).suffix.lower().lstrip(".")
    if kind not in figure.canvas.get_supported_filetypes():
        raise ConfigError(f"{path}: a picture's name must end in .png, .svg or .pdf")
    with atomic_path(path) as scratch:
        figure.savefig(scratch, format=kind, dpi=dpi)
