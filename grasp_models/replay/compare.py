"""A replay's results against earlier ones: a table, a replay's bag, or a recording of the live nodes."""

from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np

from grasp_models import geometry
from grasp_models.io import messages
from grasp_models.io.bag_files import STORAGE_SUFFIXES
from grasp_models.io.bags import BagReader
from grasp_models.io.csv_file import CsvFile
from grasp_models.io.files import PathArg
from grasp_models.io.messages import NANOSECONDS, pose_of, stamp_ns
from grasp_models.io.tables import POSE, finger_columns, named_columns
from grasp_models.replay.tables import Columns
from grasp_models.results import Word

_SAME_STAMP = 0.01  # s: a spreadsheet may round them


class Tolerances(NamedTuple):
    mm: float  # of the object's pose, and of a predicted joint that slides
    deg: float  # of the object's pose, and of a predicted joint that turns
    stability: float


def read_results(path: PathArg, node: str, readings: int, prefix: str = "") -> Columns:
    """The columns that `differences` needs. `prefix` is the namespace of a bag's topics."""
    fingers = finger_columns(readings)
    if not Path(path).is_dir() and Path(path).suffix not in ("", ".yaml", *STORAGE_SUFFIXES):
        return _table_results(path, node, fingers)
    with BagReader(path) as bag:
        if node == "pose_filter":
            return _filter_results(bag, f"{prefix}/{node}")
        return _predictor_results(bag, f"{prefix}/{node}", fingers)


def differences(now: Columns, earlier: Columns, tolerances: Tolerances, sliding: bool = False) -> list[str]:
    """A line for each kind of difference; none if the results agree. `sliding` joints are in metres."""
    if "candidate" not in earlier and "candidate" in now:  # a bag, whose predictor may have started late
        kept = (now["candidate"] == 0) & (now["stamp"] >= earlier["stamp"].min() - _SAME_STAMP)
        now = {name: column[kept] for name, column in now.items()}
    now, earlier = (_in_order(each) for each in (now, earlier))
    stamps, shared = now["stamp"], min(len(now["stamp"]), len(earlier["stamp"]))
    apart = ~(np.abs(stamps[:shared] - earlier["stamp"][:shared]) <= _SAME_STAMP)
    if apart.any() or len(stamps) != len(earlier["stamp"]):
        row = int(apart.argmax()) if apart.any() else shared
        was, found = (
            f"at {e['stamp'][row]:.3f} s" if row < len(e["stamp"]) else "absent" for e in (earlier, now)
        )
        return [
            f"{len(stamps)} results, earlier {len(earlier['stamp'])}: number {row + 1} was {was}, now {found}"
        ]

    gaps = {"stability": (np.abs(now["stability"] - earlier["stability"]), tolerances.stability, "")}
    lines = []
    if "verdict" in now:
        poses, before = (np.column_stack([each[name] for name in POSE]) for each in (now, earlier))
        both_absent = np.isnan(poses).all(axis=1) & np.isnan(before).all(axis=1)
        metres, radians = np.where(both_absent, 0, geometry.distance(poses, before))
        gaps["position"] = (1000 * metres, tolerances.mm, " mm")
        gaps["orientation"] = (np.degrees(radians), tolerances.deg, " deg")
        if (changed := now["verdict"] != earlier["verdict"]).any():
            row = int(changed.argmax())
            lines.append(
                f"verdict differs in {changed.sum()} of {shared} results: at {stamps[row]:.3f} s it was"
                f" {earlier['verdict'][row]}, and is {now['verdict'][row]}"
            )
    else:
        scale, allowed, unit = (
            (1000, tolerances.mm, " mm") if sliding else (180 / np.pi, tolerances.deg, " deg")
        )
        for name in (name for name in now if name.startswith("finger_")):
            gaps[name] = (scale * np.abs(now[name] - earlier[name]), allowed, unit)
    for name, (gap, allowed, unit) in gaps.items():
        if (beyond := ~(gap <= allowed)).any():
            row = int(gap.argmax())
            amount = f"by {gap[row]:.3g}{unit}" if np.isfinite(gap[row]) else "where one of the two has none"
            lines.append(
                f"{name} differs by over {allowed:g}{unit} in {beyond.sum()} of {shared} results:"
                f" most at {stamps[row]:.3f} s, {amount}"
            )
    return lines


def _in_order(columns: Columns) -> Columns:
    """By stamp, as a pose that waited for its transform may be answered after a later one."""
    order = np.argsort(columns["stamp"], kind="stable")
    return {name: column[order] for name, column in columns.items()}


def _table_results(path: PathArg, node: str, fingers: list[str]) -> Columns:
    texts = ["verdict"] if node == "pose_filter" else []
    numbers = ("stamp", *(POSE if texts else ("candidate", *fingers)), "stability")
    file = CsvFile(path, {*numbers, *texts})
    columns = file.read(numbers, texts)
    faults = {"stamp is empty or not finite": ~np.isfinite(columns["stamp"])}
    if texts:
        columns["verdict"] = np.array([word.lower() for word in columns["verdict"]], object)
        faults[f"verdict must be one of {', '.join(get_args(Word))}"] = ~np.isin(
            columns["verdict"], get_args(Word)
        )
    for cause, rows in faults.items():
        if rows.any():
            raise file.error(int(rows.argmax()), cause)
    return columns


def _filter_results(bag: BagReader, node: str) -> Columns:
    topics = {f"{node}/verdict": messages.DIAGNOSTICS, f"{node}/pose": messages.POSE_WITH_COVARIANCE}
    if f"{node}/verdict" not in bag.present(topics):
        raise bag.error(f"no messages on {node}/verdict to compare with")
    poses: dict[int, list[np.ndarray]] = {}
    verdicts = []
    for topic, _, message in bag.messages(topics):
        stamp = stamp_ns(message.header)
        if topic.endswith("/pose"):
            poses.setdefault(stamp, []).append(pose_of(message.pose.pose))
        for status in getattr(message, "status", ()):
            values = {pair.key: pair.value for pair in status.values}
            if values.get("withdrawn") != "true":
                verdicts.append((stamp, status.message, float(values.get("stability", "nan"))))
    # A bag that loops repeats its stamps, so each pose is used once.
    found = [poses[stamp].pop(0) if poses.get(stamp) else np.full(7, np.nan) for stamp, *_ in verdicts]
    return {
        "stamp": np.array([stamp / NANOSECONDS for stamp, *_ in verdicts]),
        **named_columns(POSE, np.reshape(found, (-1, 7))),
        "stability": np.array([stability for *_, stability in verdicts]),
        "verdict": np.array([word for _, word, _ in verdicts], str),
    }


def _predictor_results(bag: BagReader, node: str, fingers: list[str]) -> Columns:
    topics = {f"{node}/joint_states": messages.JOINT_STATE, f"{node}/stability": messages.FLOAT}
    if len(bag.present(topics)) < 2 or len({bag.topics[name].messages for name in topics}) > 1:
        raise bag.error(f"{' and '.join(topics)} need as many messages each, to compare with")
    joints, stability = [], []
    for topic, _, message in bag.messages(topics):
        if topic.endswith("/stability"):
            stability.append(message.data)
        elif len(message.position) == len(fingers):
            joints.append([stamp_ns(message.header) / NANOSECONDS, *message.position])
        else:
            raise bag.error(f"{topic} has {len(message.position)} readings, and the model {len(fingers)}")
    return named_columns(("stamp", *fingers, "stability"), np.column_stack([joints, stability]))
