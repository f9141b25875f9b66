"""One storage file of a bag, MCAP or sqlite3: its channels, and their messages in the order of recording.

No schema is parsed and no QoS compared, so a topic that is not asked for may be anything. MCAP is read by
`mcap`, because rosbags refuses a whole file for one channel that is not CDR, or for a missing index.
"""

import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from mcap import records
from mcap.reader import SeekingReader
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.summary import Summary

Stored = tuple[int, int, bytes]  # the channel's number, the time of recording in ns, and the message

# Of a message index record: opcode, length, channel and the array's length; then time and offset for each.
_INDEX_HEAD_BYTES, _INDEX_ENTRY_BYTES = 15, 16


class Channel(NamedTuple):
    topic: str
    schema: str  # its name; empty if there is none
    encoding: str
    messages: int


class McapFile:
    """A file is read through its index if that covers every message, and else from end to end."""

    def __init__(self, path: Path) -> None:
        self._path, self._in_order = path, True
        with path.open("rb") as file:
            summary = SeekingReader(file).get_summary() or Summary()
        self._indexed = _covers_everything(summary)
        if summary.statistics and self._indexed:
            counts = summary.statistics.channel_message_counts
        else:
            counts = self._scan(summary)
        self.channels = {}
        for number in filter(counts.get, counts):
            channel = summary.channels[number]
            schema = summary.schemas[channel.schema_id].name if channel.schema_id else ""
            self.channels[number] = Channel(channel.topic, schema, channel.message_encoding, counts[number])

    def read(self, numbers: Collection[int]) -> Iterator[Stored]:
        """The messages of these channels. Without an index, those that lie out of order are all held."""
        if self._indexed:
            topics = {self.channels[number].topic for number in numbers}
            with self._path.open("rb") as file:
                for *_, message in SeekingReader(file, validate_crcs=True).iter_messages(topics):
                    yield message.channel_id, message.log_time, message.data
        else:
            found = (
                (each.channel_id, each.log_time, each.data)
                for each in self._records()
                if isinstance(each, records.Message) and each.channel_id in numbers
            )
            yield from found if self._in_order else sorted(found, key=itemgetter(1))

    def _scan(self, summary: Summary) -> dict[int, int]:
        """Add the schemas and channels to `summary`, and count each channel's messages."""
        counts: Counter[int] = Counter()
        last = 0
        for record in self._records():
            if isinstance(record, records.Message):
                counts[record.channel_id] += 1
                self._in_order, last = self._in_order and record.log_time >= last, record.log_time
            elif isinstance(record, records.Channel):
                summary.channels[record.id] = record
            elif isinstance(record, records.Schema):
                summary.schemas[record.id] = record
        return counts

    def _records(self) -> Iterator[records.McapRecord]:
        with self._path.open("rb") as file:
            for record in StreamReader(file, emit_chunks=True).records:
                yield from breakup_chunk(record, True) if isinstance(record, records.Chunk) else [record]


def _covers_everything(summary: Summary) -> bool:
    """Each part of a summary is optional, and messages may also lie between the chunks."""
    if not summary.statistics:
        return False
    counts = summary.statistics.channel_message_counts
    entry_bytes = sum(
        chunk.message_index_length - _INDEX_HEAD_BYTES * len(chunk.message_index_offsets)
        for chunk in summary.chunk_indexes
    )
    return (
        entry_bytes / _INDEX_ENTRY_BYTES == sum(counts.values()) == summary.statistics.message_count
        and counts.keys() <= summary.channels.keys()
        and {channel.schema_id for channel in summary.channels.values()} <= {0, *summary.schemas}
    )


class SqliteFile:
    """Only the columns that every version of rosbag2 has are read."""

    def __init__(self, path: Path) -> None:
        self._uri = f"{path.resolve().as_uri()}?immutable=1"  # which also opens on a read-only disk
        counts = dict(self._query("SELECT topic_id, count(*) FROM messages GROUP BY topic_id"))
        self.channels = {
            number: Channel(topic, schema, encoding, counts[number])
            for number, topic, schema, encoding in self._query(
                "SELECT id, name, type, serialization_format FROM topics"
            )
            if number in counts
        }

    def read(self, numbers: Collection[int]) -> Iterator[Stored]:
        """The messages of these channels."""
        wanted = f"topic_id IN ({', '.join(str(int(number)) for number in numbers)})"
        return self._query(f"SELECT topic_id, timestamp, data FROM messages WHERE {wanted} ORDER BY 2, id")

    def _query(self, query: str) -> Iterator[tuple]:
        with closing(sqlite3.connect(self._uri, uri=True)) as database:
            yield from database.execute(query)


STORAGES: dict[str, type[McapFile | SqliteFile]] = {".mcap": McapFile, ".db3": SqliteFile}
