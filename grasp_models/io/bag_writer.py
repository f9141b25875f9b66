"""Writing ROS 2 bags without ROS."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags import interfaces
from rosbags.rosbag2 import StoragePlugin, Writer

from grasp_models.errors import BagError
from grasp_models.io.bag_types import build_message, typestore
from grasp_models.io.files import PathArg, atomic_path, check_writable

_LATCHED = interfaces.Qos(
    history=interfaces.QosHistory.KEEP_LAST,
    depth=1,
    reliability=interfaces.QosReliability.RELIABLE,
    durability=interfaces.QosDurability.TRANSIENT_LOCAL,
    deadline=interfaces.QosTime(0, 0),
    lifespan=interfaces.QosTime(0, 0),
    liveliness=interfaces.QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=interfaces.QosTime(0, 0),
    avoid_ros_namespace_conventions=False,
)


class BagWriter:
    """An open bag, from `write_bag`. A `latched` topic is played back with transient-local durability."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._connections: dict[str, interfaces.Connection] = {}

    def write(
        self, topic: str, message_type: str, time_ns: int, fields: Mapping[str, Any], *, latched: bool = False
    ) -> None:
        """Add a message given as nested dictionaries, as for `build_message`."""
        data = typestore(message_type).serialize_cdr(build_message(message_type, fields), message_type)
        self.write_raw(topic, message_type, time_ns, data, latched=latched)

    def write_raw(
        self, topic: str, message_type: str, time_ns: int, data: bytes | memoryview, *, latched: bool = False
    ) -> None:
        """Add a serialised message."""
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic,
                message_type,
                typestore=typestore(message_type),
                offered_qos_profiles=[_LATCHED] if latched else [],
            )
        self._writer.write(self._connections[topic], int(time_ns), data)


def check_new_bag(path: PathArg) -> None:
    """Refuse a bag that cannot be written. A recording is never replaced."""
    if Path(path).exists():
        raise BagError(f"{path}: exists already, and a bag never replaces anything; give a new name")
    check_writable(path)


@contextmanager
def write_bag(path: PathArg, storage: str = "mcap") -> Iterator[BagWriter]:
    """A new bag folder, in `mcap` or `sqlite3` storage, which appears only if the block ends well."""
    check_new_bag(path)
    # rosbags hands SQLite the path as a URI, unquoted, so these characters would name another file.
    if storage == "sqlite3" and (found := re.search(r"[?#]|%[0-9a-fA-F]{2}", str(Path(path).resolve()))):
        raise BagError(f"{path}: the path of a new sqlite3 bag cannot hold '{found[0]}'; give another")
    with (
        atomic_path(path) as scratch,
        Writer(scratch, version=8, storage_plugin=StoragePlugin[storage.upper()]) as writer,
    ):
        yield BagWriter(writer)
