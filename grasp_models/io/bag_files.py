"""Which files make up a bag, and what is wrong with a path that names none."""

import re
from pathlib import Path

from grasp_models.errors import BagError
from grasp_models.io.files import PathArg

METADATA = "metadata.yaml"
STORAGE_SUFFIXES = (".mcap", ".db3")
_LISTED = 40


def bag_parts(path: Path) -> list[Path]:
    """What to open, in order: the path itself, or the storage files of a recording that was cut short."""
    if not path.exists():
        raise BagError(f"{path}: no such bag")
    if path.is_file() and path.suffix == ".bag":
        raise BagError(f"{path}: a ROS 1 bag; convert it with rosbags-convert")
    if path.is_file() and path.suffix not in STORAGE_SUFFIXES:
        raise BagError(f"{path}: not a bag; give a bag's folder, or an .mcap or .db3 file")
    for file in files_of(path):
        if file.suffix == ".db3":
            check_sqlite_path(file)
            _check_no_journal(file)
    return [path] if path.is_file() or (path / METADATA).exists() else _unfinished(path)


def files_of(path: Path) -> list[Path]:
    return sorted(path.iterdir()) if path.is_dir() else [path]


def list_files(path: Path) -> str:
    files = files_of(path)[:_LISTED]
    sizes = (f" ({file.stat().st_size:,} bytes)" if file.is_file() else "" for file in files)
    return ", ".join(file.name + size for file, size in zip(files, sizes, strict=True)) or "none"


def check_sqlite_path(path: PathArg) -> None:
    """rosbags hands SQLite the path as a URI, unquoted, so these characters would name another file."""
    if found := re.search(r"[?#]|%[0-9a-fA-F]{2}", str(path)):
        raise BagError(f"{path}: the path of a sqlite3 bag cannot hold '{found[0]}'; rename it")


def _check_no_journal(file: Path) -> None:
    """rosbags opens a database as immutable, and so would miss the messages in its write-ahead log."""
    if (log := file.with_name(f"{file.name}-wal")).is_file() and log.stat().st_size:
        raise BagError(
            f"{file}: its last messages are still in {log.name}; end the recording, or after a crash run"
            f" sqlite3 {file.name} 'PRAGMA wal_checkpoint(TRUNCATE)'"
        )


def _unfinished(folder: Path) -> list[Path]:
    """rosbag2 numbers its files NAME_0, NAME_1 and so on, and writes `metadata.yaml` last."""
    files = [file for file in files_of(folder) if file.suffix in (*STORAGE_SUFFIXES, ".zstd")]
    if files and files[0].suffix in STORAGE_SUFFIXES:
        name, suffix = files[0].stem.removesuffix("_0"), files[0].suffix
        numbered = [folder / f"{name}_{number}{suffix}" for number in range(len(files))]
        if len(files) == 1 or set(numbered) == set(files):
            return numbered if files[1:] else files
    raise BagError(
        f"{folder}: not one bag: it has no {METADATA}, nor the numbered .mcap or .db3 files of one recording."
        f" Its files: {list_files(folder)}"
    )
