"""Output that loses nothing.

A path holds its old content or the whole new one, never a part. A file is only ever replaced by one of its
own kind.
"""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from grasp_models.errors import ConfigError
from grasp_models.io.kinds import Kind, kind_of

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


def check_replaceable(path: PathArg, kind: Kind) -> None:
    """Refuse to put a file of `kind` in the place of one of another kind. An empty file has no kind."""
    target = Path(path)
    if target.is_file() and target.stat().st_size and (found := kind_of(target)) != kind:
        new = "" if kind == Kind.OTHER else f" for {kind.value}"
        raise ConfigError(
            f"{path}: is {found.value}, which would be lost; give another name{new}, or remove it"
        )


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
            check_replaceable(path, kind_of(scratch) if scratch.is_file() else Kind.OTHER)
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


@contextmanager
def keeping_earlier(path: PathArg) -> Iterator[list[Path]]:
    """For a block that rewrites a file which people edit: no earlier version of it is ever lost.

    If the block changes the file, the earlier content goes to the first free name of `PATH.old`,
    `PATH.old2` and so on, unless one of them holds it already. That name is then in the yielded list.
    """
    earlier = Path(path).read_bytes() if Path(path).is_file() else b""
    kept: list[Path] = []
    yield kept
    if earlier and earlier != Path(path).read_bytes():
        names = (Path(f"{path}.old{number if number > 1 else ''}") for number in count(1))
        kept.append(next(n for n in names if not n.exists() or (n.is_file() and n.read_bytes() == earlier)))
        write_atomically(kept[0], earlier)


def save_figure(path: PathArg, figure: "Figure", dpi: int = 100) -> None:
    """Write a Matplotlib figure in the format that the name's ending asks for."""
    kind = Path(path).suffix.lower().lstrip(".")
    if kind not in figure.canvas.get_supported_filetypes():
        raise ConfigError(f"{path}: a picture's name must end in .png, .svg or .pdf")
    with atomic_path(path) as scratch:
        figure.savefig(scratch, format=kind, dpi=dpi)
