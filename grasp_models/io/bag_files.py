"""Which files make up a bag, and what is wrong with a path that names none."""

from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from grasp_models.errors import BagError
from grasp_models.io.bag_storage import STORAGES, Channel
from grasp_models.io.yaml_file import parse_yaml

METADATA = "metadata.yaml"
STORAGE_SUFFIXES = tuple(STORAGES)
PACKED = ".zstd"  # after the storage's ending, if the bag was compressed file by file
_LISTED = 40


class Manifest(NamedTuple):
    parts: list[Path]  # the storage files, in order
    listed: list[Channel]  # by `metadata.yaml`


def read_manifest(path: Path) -> Manifest:
    """What a bag's folder or storage file holds. A recording that was cut short has no `metadata.yaml`."""
    if not path.exists():
        raise BagError(f"{path}: no such bag")
    if path.is_file() and path.suffix == ".bag":
        raise BagError(f"{path}: a ROS 1 bag; convert it with rosbags-convert")
    manifest = Manifest([path], []) if path.is_file() else _declared(path) or Manifest(_numbered(path), [])
    for part in manifest.parts:
        if not storage_ending(part):
            raise BagError(f"{part}: not a bag; give a bag's folder, or an .mcap or .db3 file")
        _check_no_journal(part)
    return manifest


def storage_ending(path: Path) -> str:
    """A key of `STORAGES`, or empty."""
    return next((each for each in STORAGES if path.name.removesuffix(PACKED).endswith(each)), "")


def files_of(path: Path) -> list[Path]:
    return sorted(path.iterdir()) if path.is_dir() else [path]


def list_files(path: Path) -> str:
    files = files_of(path)[:_LISTED]
    sizes = (f" ({file.stat().st_size:,} bytes)" if file.is_file() else "" for file in files)
    return ", ".join(file.name + size for file, size in zip(files, sizes, strict=True)) or "none"


def _check_no_journal(file: Path) -> None:
    """A database is opened as immutable, which would miss the messages in its write-ahead log."""
    if (log := file.with_name(f"{file.name}-wal")).is_file() and log.stat().st_size:
        raise BagError(
            f"{file}: its last messages are still in {log.name}; end the recording, or after a crash run"
            f" sqlite3 {file.name} 'PRAGMA wal_checkpoint(TRUNCATE)'"
        )


def _declared(folder: Path) -> Manifest | None:
    """Only the files and the counts are taken from `metadata.yaml`: the storage itself knows the rest."""
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        entries = parse_yaml(METADATA, (folder / METADATA).read_bytes())["rosbag2_bagfile_information"]
        parts = [folder / PureWindowsPath(name).name for name in entries["relative_file_paths"]]
        listed = []
        for each in entries.get("topics_with_message_count") or ():
            name, kind, encoding = (
                each["topic_metadata"][k] for k in ("name", "type", "serialization_format")
            )
            listed.append(Channel(str(name), str(kind), str(encoding), int(each["message_count"])))
        return Manifest(parts, listed) if parts else None
    return None


def _numbered(folder: Path) -> list[Path]:
    """rosbag2 numbers its files NAME_0, NAME_1 and so on, and compresses each when it begins the next."""
    files = {
        file.name.removesuffix(PACKED): file for file in reversed(files_of(folder)) if storage_ending(file)
    }
    if len(files) == 1:
        return list(files.values())
    stem, _, ending = min(files, default="").rpartition("_0")
    names = [f"{stem}_{number}{ending}" for number in range(len(files))]
    if files and set(names) == files.keys():
        return [files[name] for name in names]
    raise BagError(
        f"{folder}: not one bag: it has no readable {METADATA}, nor the numbered .mcap or .db3 files of one"
        f" recording. Its files: {list_files(folder)}"
    )
