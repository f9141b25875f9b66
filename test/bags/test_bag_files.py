import re
import shutil
import sqlite3
from contextlib import closing

import pytest
import yaml
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from grasp_models.errors import BagError
from grasp_models.io.bag_types import build_message, typestore
from grasp_models.io.bags import BagReader, Topic, write_bag
from grasp_models.io.messages import (
    FLOAT,
    JOINT_STATE,
    POSE_STAMPED,
    header,
)

STORAGES = {"mcap": "bag.mcap", "sqlite3": "bag.db3"}


def joint_bag(path, storage, count=500):
    with write_bag(path, storage) as bag:
        for n in range(count):
            bag.write("/joint_states", JOINT_STATE, n, {"header": header(n), "name": ["a"], "position": [n]})
    return path


def positions(path):
    with BagReader(path) as bag:
        return [message.position[0] for *_, message in bag.messages(["/joint_states"])]


@pytest.mark.parametrize("storage", STORAGES)
def test_a_bag_is_read_by_its_folder_its_metadata_or_its_storage_file(tmp_path, storage):
    path = joint_bag(tmp_path / "bag", storage)
    for name in (path, path / "metadata.yaml", path / STORAGES[storage]):
        assert positions(name) == list(range(500))


def test_rclpy_reads_what_is_written(tmp_path):
    serialization = pytest.importorskip("rclpy.serialization")
    from sensor_msgs.msg import JointState

    with BagReader(joint_bag(tmp_path / "bag", "mcap", 3)) as bag:
        last = serialization.deserialize_message(bytes(list(bag.raw(bag.topics))[-1][2]), JointState)
    assert (last.header.stamp.nanosec, last.name, list(last.position)) == (2, ["a"], [2.0])


def test_what_rclpy_serialises_is_read_despite_its_spare_bytes(tmp_path):
    serialization = pytest.importorskip("rclpy.serialization")
    from sensor_msgs.msg import JointState

    with write_bag(tmp_path / "bag") as bag:
        data = serialization.serialize_message(JointState(name=["a"], position=[7.0]))
        bag.write_raw("/joint_states", JOINT_STATE, 0, data)
    assert positions(tmp_path / "bag") == [7]


@pytest.mark.parametrize(
    ("plugin", "mode"),
    [("MCAP", "STORAGE"), ("MCAP", "NONE"), ("SQLITE3", "FILE"), ("SQLITE3", "MESSAGE")],
)
def test_compression_and_unknown_types_do_no_harm(tmp_path, plugin, mode):
    writer, store = (
        Writer(tmp_path / "bag", version=9, storage_plugin=StoragePlugin[plugin]),
        typestore(FLOAT),
    )
    writer.set_compression(CompressionMode[mode], CompressionFormat.ZSTD)
    with writer:
        odd = writer.add_connection(
            "/odd", "acme/msg/Odd", msgdef="acme/Missing part", rihs01="RIHS01_" + "0" * 64
        )
        writer.write(odd, 1, b"not CDR at all")
        message = build_message(JOINT_STATE, {"position": [7]})
        joints = writer.add_connection("/joint_states", JOINT_STATE, typestore=store)
        writer.write(joints, 2, store.serialize_cdr(message, JOINT_STATE))
    assert positions(tmp_path / "bag") == [7]
    (tmp_path / "bag/metadata.yaml").unlink()
    assert positions(tmp_path / "bag") == [7]


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (r"storage_identifier: \w+", "storage_identifier: ''"),
        (r"version: \d+", "version: 12"),
        (r"- bag\.", "- old_name/bag."),
        (r"(?s).+", ""),
    ],
)
def test_only_what_is_needed_is_taken_from_the_metadata(tmp_path, storage, old, new):
    file = joint_bag(tmp_path / "bag", storage, 3) / "metadata.yaml"
    text, changes = re.subn(old, new, file.read_text())
    file.write_text(text)
    assert (changes, positions(tmp_path / "bag")) == (1, [0, 1, 2])


def test_asking_for_absent_topics_gives_nothing(tmp_path):
    with BagReader(joint_bag(tmp_path / "bag", "mcap", 3)) as bag:
        assert list(bag.raw(["/other"])) == list(bag.messages([])) == []


def test_an_early_third_party_bag_is_read(shared):
    with BagReader(shared / "assets/bags/third_party_poses") as bag:
        assert bag.topics["/pose"] == Topic(POSE_STAMPED, 1565)
        assert len(list(bag.messages(["/pose"]))) == 1565


@pytest.mark.parametrize("share", [0, 0.001, 0.3, 0.6, 0.95])
@pytest.mark.parametrize("storage", STORAGES)
def test_a_truncated_bag_is_refused_with_what_it_holds(tmp_path, storage, share):
    file = joint_bag(tmp_path / "bag", storage) / STORAGES[storage]
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(BagError, match=r"truncated or damaged.*/joint_states \(JointState, 500\)") as error:
        positions(tmp_path / "bag")
    assert "\n" not in str(error.value)


def test_fewer_messages_than_listed_are_not_taken_for_the_whole_bag(tmp_path):
    whole, part = joint_bag(tmp_path / "bag", "sqlite3"), joint_bag(tmp_path / "part", "sqlite3", 100)
    (part / "part.db3").replace(whole / "bag.db3")
    with pytest.raises(BagError, match="only 100 of the 500 messages"):
        positions(whole)


@pytest.mark.parametrize("storage", STORAGES)
def test_a_recording_without_metadata_is_read_in_the_order_of_its_files(tmp_path, storage):
    (folder := tmp_path / "run").mkdir()
    for number in range(11):
        file = joint_bag(tmp_path / "bag", storage, number + 1) / STORAGES[storage]
        last = file.rename(folder / f"run_{number}{file.suffix}")
        shutil.rmtree(file.parent)
    assert positions(folder) == [n for count in range(1, 12) for n in range(count)]
    last.rename(last.with_stem("other"))
    with pytest.raises(BagError, match=r"not one bag.*files: other\."):
        BagReader(folder)


def test_messages_that_wait_in_sqlites_log_are_not_passed_over(tmp_path):
    with closing(sqlite3.connect(joint_bag(tmp_path / "bag", "sqlite3", 3) / "bag.db3")) as recorder:
        recorder.executescript("PRAGMA journal_mode=WAL; UPDATE messages SET timestamp = timestamp + 1")
        with pytest.raises(BagError, match=r"still in bag\.db3-wal"):
            BagReader(tmp_path / "bag")
    assert positions(tmp_path / "bag") == [0, 1, 2]


@pytest.mark.parametrize("storage", STORAGES)
def test_metadata_may_give_another_qos_than_the_storage_and_topics_no_slash(tmp_path, storage):
    with write_bag(tmp_path / "bag", storage) as bag:
        bag.write("joint_states", JOINT_STATE, 0, {"position": [7]}, latched=True)
    file = tmp_path / "bag/metadata.yaml"
    text, changes = re.subn(r"depth:\s+1", "depth: 0", file.read_text())
    file.write_text(text)
    assert (changes, positions(tmp_path / "bag")) == (1, [7])


def test_a_type_that_ros_does_not_bundle_is_refused_by_name():
    with pytest.raises(BagError, match="acme/msg/Odd is not one of"):
        typestore("acme/msg/Odd")


@pytest.mark.parametrize(
    ("name", "cause"), [("old.bag", "ROS 1"), ("a.csv", "not a bag"), ("a.db3", "damaged")]
)
def test_other_files_are_named_for_what_they_are(tmp_path, name, cause):
    (tmp_path / name).write_text("x,y,z\n" * 100)
    with pytest.raises(BagError, match=cause):
        BagReader(tmp_path / name)


def test_a_message_that_is_not_of_its_type_is_named(tmp_path):
    with write_bag(tmp_path / "bag") as bag:
        bag.write_raw("/joint_states", JOINT_STATE, 2 * 10**9, b"\0\1\0\0short")
    with pytest.raises(BagError, match=r"on /joint_states at 2\.000 s cannot be read"):
        positions(tmp_path / "bag")


def test_a_topic_of_another_type_is_named(tmp_path):
    with (
        BagReader(joint_bag(tmp_path / "bag", "mcap", 3)) as bag,
        pytest.raises(BagError, match="holds sensor"),
    ):
        bag.present({"/joint_states": POSE_STAMPED})


def test_an_interrupted_writer_leaves_nothing_and_a_bag_is_never_replaced(tmp_path):
    with pytest.raises(KeyboardInterrupt), write_bag(tmp_path / "bag") as bag:
        bag.write("/x", FLOAT, 0, {"data": 1.0})
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())
    joint_bag(tmp_path / "bag", "mcap", 3)
    with pytest.raises(BagError, match="exists already"):
        joint_bag(tmp_path / "bag", "mcap", 1)
    assert positions(tmp_path / "bag") == [0, 1, 2]


def test_a_path_that_sqlite_would_misread_is_not_written_but_is_read(tmp_path):
    with pytest.raises(BagError, match="cannot hold '#'"):
        joint_bag(tmp_path / "run #1", "sqlite3")
    assert not list(tmp_path.iterdir())
    assert positions(joint_bag(tmp_path / "bag", "sqlite3", 1).rename(tmp_path / "run #1?%20")) == [0]


def test_a_split_bag_is_read_through_all_its_files(tmp_path):
    first, second = joint_bag(tmp_path / "bag", "mcap", 3), joint_bag(tmp_path / "more", "mcap", 2)
    (second / "more.mcap").rename(first / "more.mcap")
    document = yaml.safe_load((first / "metadata.yaml").read_text())
    document["rosbag2_bagfile_information"]["relative_file_paths"].append("more.mcap")
    (first / "metadata.yaml").write_text(yaml.safe_dump(document))
    assert positions(first) == [0, 1, 2, 0, 1]
