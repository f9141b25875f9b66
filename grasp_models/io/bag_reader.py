"""Reading ROS 2 bags, MCAP or sqlite3, without ROS."""

import re
import shutil
import struct
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import zstandard
from rosbags.serde import SerdeError

from grasp_models.errors import BagError
from grasp_models.io.bag_files import METADATA, PACKED, files_of, list_files, read_manifest, storage_ending
from grasp_models.io.bag_storage import STORAGES, Channel
from grasp_models.io.bag_types import decoder
from grasp_models.io.files import PathArg

_LISTED = 40
_SAMPLE = 500  # messages
_FINGER = re.compile(r"finger_?[1-5](_joint)?$")
_ZSTD = zstandard.FRAME_HEADER  # no CDR message begins so


class Topic(NamedTuple):
    type: str  # empty if the bag does not say
    messages: int


class BagReader:
    """A bag's folder, its `metadata.yaml` or one of its storage files, as a context manager.

    Only the topics asked for are decoded, so a whole robot's bag may hold any others.
    """

    def __init__(self, path: PathArg) -> None:
        self.path = Path(path).expanduser()
        if self.path.name == METADATA:
            self.path = self.path.parent
        parts, listed = read_manifest(self.path)
        self.topics = _topics(listed)
        with ExitStack() as opened:
            try:
                self._files = [STORAGES[storage_ending(part)](_unpacked(part, opened)) for part in parts]
            except Exception as error:  # a damaged file fails in mcap, SQLite, zstd or struct
                raise self._damaged(_one_line(error)) from None
            self._opened = opened.pop_all()
        for name, stored in _topics(each for file in self._files for each in file.channels.values()).items():
            kind, count = self.topics.get(name, stored)
            self.topics[name] = Topic(stored.type or kind, max(stored.messages, count))

    def __enter__(self) -> "BagReader":
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def error(self, cause: str) -> BagError:
        """An error that ends with the bag's topics."""
        return BagError(f"{self.path}: {cause}. {_list_topics(self.topics)}")

    @property
    def files(self) -> list[Path]:
        return files_of(self.path)

    def closing_joints(self, topic: str, options: str) -> list[str]:
        """The fingers of a `JointState` topic, sorted: all of one or three, or else those like `finger_1`.

        `options` says how a user names them otherwise.
        """
        names = sorted({name for *_, each in islice(self.messages([topic]), _SAMPLE) for name in each.name})
        found = names if len(names) in (1, 3) else list(filter(_FINGER.search, names))
        if not 1 <= len(found) <= 5:
            raise BagError(
                f"{self.path}: name the closing joints with {options}; {topic} has {', '.join(names)}"
            )
        return found

    def present(self, wanted: Mapping[str, str]) -> list[str]:
        """Those of the topics {name: type} that hold messages. One of another type is refused."""
        for name, kind in wanted.items():
            if name in self.topics and not self.topics[name].type:
                self.topics[name] = self.topics[name]._replace(type=kind)
            if name in self.topics and self.topics[name].type != kind:
                raise self.error(f"{name} holds {self.topics[name].type}, but {kind} is needed")
        return [name for name in wanted if name in self.topics]

    def raw(self, topics: Collection[str]) -> Iterator[tuple[str, int, bytes]]:
        """(topic, time of recording in ns, CDR bytes), in the order of recording."""
        count, expected = 0, sum(topic.messages for name, topic in self.topics.items() if name in topics)
        try:
            for file in self._files:
                names = {n: _name(each) for n, each in file.channels.items() if _name(each) in topics}
                for number, time_ns, data in file.read(names) if names else ():
                    count += 1
                    if data[:4] == _ZSTD:  # the bag was compressed message by message
                        data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
                    yield names[number], time_ns, data
        except Exception as error:
            raise self._damaged(f"after {count} of {expected} messages: {_one_line(error)}") from None
        if count < expected:
            raise self._damaged(f"only {count} of the {expected} messages that it lists could be read")

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        """As `raw`, decoded."""
        types = {name: self.topics[name].type for name in topics if name in self.topics}
        decoders = {name: decoder(kind) for name, kind in types.items()}
        for topic, time_ns, data in self.raw(types):
            try:
                message = decoders[topic](data)
            except (SerdeError, struct.error, ValueError, LookupError) as error:
                raise BagError(
                    f"{self.path}: the message on {topic} at {time_ns / 1e9:.3f} s cannot be read as"
                    f" {types[topic]} ({_one_line(error)})"
                ) from None
            yield topic, time_ns, message

    def _damaged(self, cause: str) -> BagError:
        return BagError(
            f"{self.path}: cannot be read ({cause}). If it is truncated or damaged, `mcap recover` or"
            f" sqlite3's `.recover` may save part of it. Its files: {list_files(self.path)}."
            + (f" {_list_topics(self.topics)}" if self.topics else "")
        )


def _name(channel: Channel) -> str:
    """A bag written from a script may leave out the leading slash, and plays as if it were there."""
    return "/" + channel.topic.lstrip("/")


def _type(channel: Channel) -> str:
    """As ROS 2 spells it. Writers of MCAP also have `pkg/Name` and `pkg::msg::Name`."""
    name = re.sub(r"^(\w+)/(\w+)$", r"\1/msg/\2", channel.schema.replace("::", "/"))
    return name if channel.encoding.lower() in ("cdr", "") else f"{name or 'data'} in {channel.encoding}"


def _topics(channels: Iterable[Channel]) -> dict[str, Topic]:
    """Those that hold messages. One topic may have several channels, whose types should agree."""
    grouped: dict[str, list[Channel]] = {}
    for channel in sorted((each for each in channels if each.messages), key=_name):
        grouped.setdefault(_name(channel), []).append(channel)
    return {
        name: Topic(" and ".join(sorted({*map(_type, group)} - {""})), sum(each.messages for each in group))
        for name, group in grouped.items()
    }


def _unpacked(part: Path, opened: ExitStack) -> Path:
    """The storage file itself, or a temporary copy of a compressed one that lasts as long as `opened`."""
    if part.suffix != PACKED:
        return part
    copy = Path(opened.enter_context(tempfile.TemporaryDirectory()), part.stem)
    with zstandard.open(part) as source, copy.open("wb") as target:
        shutil.copyfileobj(source, target)
    return copy


def _list_topics(topics: Mapping[str, Topic]) -> str:
    """The kinds of message that grasp_models reads come first, as a robot's bag may have hundreds."""
    useful = ("JointState", "Pose", "Detection", "TFMessage")
    names = sorted(topics, key=lambda name: not any(word in topics[name].type for word in useful))
    listed = [f"{n} ({topics[n].type.split('/')[-1]}, {topics[n].messages})" for n in names[:_LISTED]]
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return f"Its topics: {', '.join(listed)}{more}" if names else "It holds no messages"


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split()).rstrip(".")[:200] or type(error).__name__
