"""Reading ROS 2 bags, MCAP or sqlite3, without ROS."""

import re
import struct
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from rosbags.interfaces import Connection
from rosbags.rosbag2 import Reader
from rosbags.serde import SerdeError

from grasp_models.errors import BagError
from grasp_models.io.bag_files import METADATA, bag_parts, files_of, list_files
from grasp_models.io.bag_types import decoder
from grasp_models.io.files import PathArg
from grasp_models.io.yaml_file import read_yaml

_LISTED = 40
_SAMPLE = 500  # messages
_FINGER = re.compile(r"finger_?[123](_joint)?$")


class Topic(NamedTuple):
    type: str
    messages: int


class BagReader:
    """A bag's folder, its `metadata.yaml` or one of its storage files, as a context manager.

    Only the topics asked for are decoded, so a whole robot's bag may hold any others.
    """

    def __init__(self, path: PathArg) -> None:
        self.path = Path(path).expanduser()
        if self.path.name == METADATA:
            self.path = self.path.parent
        self.topics: dict[str, Topic] = {}
        parts = bag_parts(self.path)
        with ExitStack() as opened:
            try:
                self._readers = [opened.enter_context(Reader(part)) for part in parts]
            except Exception as error:  # a damaged file fails in rosbags, SQLite, zstd or struct
                raise self._damaged(_one_line(error)) from None
            self._opened = opened.pop_all()
        for each in sorted((each for reader in self._readers for each in reader.connections), key=_name):
            if each.msgcount:
                earlier = self.topics.get(_name(each), Topic("", 0)).messages
                self.topics[_name(each)] = Topic(each.msgtype, earlier + each.msgcount)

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
        """The fingers of a `JointState` topic, sorted: its only three joints, or those named like `finger_1`.

        `options` says how a user names them otherwise.
        """
        names = sorted({name for *_, each in islice(self.messages([topic]), _SAMPLE) for name in each.name})
        found = names if len(names) == 3 else list(filter(_FINGER.search, names))
        if len(found) != 3:
            raise BagError(
                f"{self.path}: name the three closing joints with {options}; {topic} has {', '.join(names)}"
            )
        return found

    def present(self, wanted: Mapping[str, str]) -> list[str]:
        """Those of the topics {name: type} that hold messages. One of another type is refused."""
        for name, kind in wanted.items():
            if name in self.topics and self.topics[name].type != kind:
                raise self.error(f"{name} holds {self.topics[name].type}, but {kind} is needed")
        return [name for name in wanted if name in self.topics]

    def raw(self, topics: Collection[str]) -> Iterator[tuple[str, int, bytes]]:
        """(topic, time of recording in ns, CDR bytes), in the order of recording."""
        count, expected = 0, sum(topic.messages for name, topic in self.topics.items() if name in topics)
        try:
            for reader in self._readers:
                wanted = [each for each in _stored_connections(reader) if _name(each) in topics]
                names = {each.topic: _name(each) for each in wanted}
                for connection, time_ns, data in reader.messages(wanted) if wanted else ():  # none means all
                    count += 1
                    yield names[connection.topic], time_ns, data
        except Exception as error:
            raise self._damaged(f"after {count} of {expected} messages: {_one_line(error)}") from None
        if count < expected:
            raise self._damaged(f"only {count} of the {expected} messages that it lists could be read")

    def messages(
        self, topics: Collection[str], special: Mapping[str, Callable[[bytes], Any]] | None = None
    ) -> Iterator[tuple[str, int, Any]]:
        """As `raw`, decoded. `special` holds other decoders for some types."""
        types = {name: self.topics[name].type for name in topics if name in self.topics}
        decoders = {name: (special or {}).get(kind) or decoder(kind) for name, kind in types.items()}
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
        topics = self.topics or _declared_topics(self.path if self.path.is_dir() else self.path.parent)
        return BagError(
            f"{self.path}: cannot be read ({cause}). If it is truncated or damaged, `mcap recover` or"
            f" sqlite3's `.recover` may save part of it. Its files: {list_files(self.path)}."
            + (f" {_list_topics(topics)}" if topics else "")
        )


def _name(connection: Connection) -> str:
    """A bag written from a script may leave out the leading slash, and plays as if it were there."""
    return "/" + connection.topic.lstrip("/")


def _stored_connections(reader: Reader) -> list[Connection]:
    """As the storage files describe them.

    rosbags finds no message for a connection of `metadata.yaml` whose QoS is not the storage's to the letter.
    rosbag2 does not compare them, and in many of its own sample bags they differ.
    """
    storages = getattr(reader.storage, "storages", [reader.storage])
    return [each for storage in storages for each in storage.connections]


def _declared_topics(folder: Path) -> dict[str, Topic]:
    """What `metadata.yaml` says of a bag whose storage cannot be opened."""
    with suppress(ValueError, KeyError, TypeError):
        entries = read_yaml(folder / METADATA)["rosbag2_bagfile_information"]
        return {
            each["topic_metadata"]["name"]: Topic(each["topic_metadata"]["type"], int(each["message_count"]))
            for each in entries["topics_with_message_count"]
        }
    return {}


def _list_topics(topics: Mapping[str, Topic]) -> str:
    """The kinds of message that grasp_models reads come first, as a robot's bag may have hundreds."""
    useful = ("JointState", "Pose", "Detection", "TFMessage")
    names = sorted(topics, key=lambda name: not any(word in topics[name].type for word in useful))
    listed = [f"{n} ({topics[n].type.split('/')[-1]}, {topics[n].messages})" for n in names[:_LISTED]]
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return f"Its topics: {', '.join(listed)}{more}" if names else "It holds no messages"


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split()).rstrip(".")[:200] or type(error).__name__
