"""MCAP files as other writers make them. The format's own library writes them here."""

import csv
import struct
from pathlib import Path

import numpy as np
import pytest
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.writer import CompressionType, IndexType, Writer

from grasp_models.errors import BagError
from grasp_models.io.bags import BagReader, Topic
from grasp_models.io.messages import FLOAT

SAMPLES = sorted((Path(__file__).parents[1] / "data/bags").iterdir())
TIMES = np.random.default_rng(0).permutation(60).tolist()
BARE = {"repeat_channels": False, "repeat_schemas": False, "use_statistics": False}
LAYOUTS = {
    "whole": {},
    "lz4": {"compression": CompressionType.LZ4},
    "no chunks": {"use_chunking": False},
    "no message indexes": {"index_types": IndexType.CHUNK},
    "no chunk indexes": {"index_types": IndexType.MESSAGE},
    "no statistics": {"use_statistics": False},
    "no channels in the summary": {"repeat_channels": False},
    "no schemas in the summary": {"repeat_schemas": False},
    "no summary offsets": {"use_summary_offsets": False},
    "no summary": {**BARE, "index_types": IndexType.NONE, "use_summary_offsets": False},
    "no checksums": {"enable_crcs": False},
}


def cdr(number):
    return b"\0\1\0\0" + struct.pack("<d", number)


def write(path, times=TIMES, schema=FLOAT, encoding="cdr", loose=None, **layout):
    """`/number` holds its own time, on two channels, among topics of other encodings."""
    with path.open("wb") as file:
        writer = Writer(file, chunk_size=300, **layout)
        writer.start(profile="")
        number = writer.register_schema(schema, "ros2msg", b"") if schema else 0
        channels = [writer.register_channel("/number", encoding, number) for _ in range(2)]
        others = [
            writer.register_channel("/json", "json", 0),
            writer.register_channel("/proto", "protobuf", writer.register_schema("a.B", "protobuf", b"\xff")),
            writer.register_channel("/odd", "cdr", writer.register_schema("a/action/B", "unknown", b"")),
        ]
        writer.register_channel("/silent", "cdr", number)
        writer.add_attachment(0, 0, "notes", "text/plain", b"notes")
        for time in times:
            writer.add_message(channels[time % 2], time, cdr(time), 0)
            writer.add_message(others[time % 3], time, b"{}", 0)
        if loose is not None:
            records.Message(channels[0], loose, cdr(loose), 0, 0).write(builder := RecordBuilder())
            file.write(builder.end())
        writer.finish()
    return path


def numbers(path):
    with BagReader(path) as bag:
        return [message.data for *_, message in bag.messages(bag.present({"/number": FLOAT}))]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_each_sample_gives_its_one_grasp(run, sample):
    assert run("replay barrett_mug1 -o out.csv", sample)[0] == 0
    (row,) = csv.DictReader(Path("out.csv").read_text().splitlines())
    assert float(row["z"]) == pytest.approx(0.175, abs=0.005)


@pytest.mark.parametrize("times", [TIMES, range(60)], ids=["shuffled", "in order"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_whatever_is_optional_may_be_missing_and_messages_lie_in_any_order(tmp_path, layout, times):
    path = write(tmp_path / "a.mcap", times, **LAYOUTS[layout])
    assert numbers(path) == list(range(60))
    with BagReader(path) as bag:
        assert list(bag.topics) == ["/json", "/number", "/odd", "/proto"]
        assert bag.topics["/number"] == Topic(FLOAT, 60)


def test_a_message_between_the_chunks_is_found(tmp_path):
    assert numbers(write(tmp_path / "a.mcap", loose=60, index_types=IndexType.CHUNK)) == list(range(61))


@pytest.mark.parametrize("schema", ["std_msgs/Float64", "std_msgs::msg::Float64", ""])
def test_a_schema_may_be_spelt_otherwise_or_absent(tmp_path, schema):
    assert numbers(write(tmp_path / "a.mcap", schema=schema)) == list(range(60))


def test_a_needed_topic_of_another_encoding_is_refused_by_name(tmp_path):
    with pytest.raises(BagError, match="/number holds std_msgs/msg/Float64 in json"):
        numbers(write(tmp_path / "a.mcap", encoding="json"))


@pytest.mark.parametrize("layout", ["whole", "no summary"])
def test_a_changed_byte_fails_its_chunks_checksum(tmp_path, layout):
    path = write(tmp_path / "a.mcap", compression=CompressionType.NONE, **LAYOUTS[layout])
    path.write_bytes(path.read_bytes().replace(cdr(7), cdr(8)))
    with pytest.raises(BagError, match="crc validation failed"):
        numbers(path)
