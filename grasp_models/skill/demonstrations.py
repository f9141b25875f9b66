"""Demonstrations from bags: checked, decimated, and cut where the hand rests open."""

from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from grasp_models.errors import BagError
from grasp_models.geometry import Array
from grasp_models.io.bags import BagReader
from grasp_models.io.files import PathArg
from grasp_models.io.messages import JOINT_STATE, NANOSECONDS, stamp_ns
from grasp_models.skill.decimation import MAX_GAP, RATE, decimate, ticks_until
from grasp_models.skill.rest import OpenHand

MIN_DEMONSTRATIONS = 5
MAX_DEMONSTRATIONS = 5000
MAX_SECONDS = 120  # of one demonstration
_MAX_POSITION = 2 * np.pi + 0.01


class Demonstration(NamedTuple):
    """At 50 Hz, in the driver's own units."""

    name: str
    positions: Array  # [T, J]
    efforts: Array  # [T, J]


def read_recording(
    path: PathArg, joint_names: Sequence[str] = (), topic: str = "/joint_states"
) -> tuple[Demonstration, list[str]]:
    """A whole bag at 50 Hz, and its joints."""
    with BagReader(path) as bag:
        if not bag.present({topic: JOINT_STATE}):
            raise bag.error(f"no messages on {topic}")
        names = list(joint_names) or bag.closing_joints(topic, "--joints")
        series = _read_series(bag, topic, names)
    origin = max(times[0] for times, _ in series)
    ticks = ticks_until((min(times[-1] for times, _ in series) - origin) / NANOSECONDS)
    if ticks < 2:
        raise BagError(f"{path}: {', '.join(names)} are not recorded together for long enough")
    joints = [
        decimate(*_checked(f"{path}: {name}", (times - origin) / NANOSECONDS, values), 0, ticks)
        for name, (times, values) in zip(names, series, strict=True)
    ]
    return Demonstration(str(path), *np.transpose(joints, (2, 1, 0))), names


def split_recordings(recordings: Sequence[Demonstration]) -> tuple[list[Demonstration], OpenHand]:
    """The closings in recordings that start with the hand open."""
    open_hand = OpenHand.of([recording.positions for recording in recordings])
    found = []
    for name, positions, efforts in recordings:
        motions = [span for span in open_hand.motions(positions) if open_hand.is_left(positions[span])]
        if not motions:
            raise BagError(f"{name}: the fingers never close")
        for span in motions:
            label = f"{name} at {span.start / RATE:.1f} s"
            if span.stop - span.start > MAX_SECONDS * RATE:
                raise BagError(
                    f"{label}: a demonstration longer than the limit of {MAX_SECONDS} s;"
                    " let the hand rest open for a second between closings"
                )
            found.append(Demonstration(label, positions[span], efforts[span]))
    if not MIN_DEMONSTRATIONS <= len(found) <= MAX_DEMONSTRATIONS:
        raise BagError(
            f"too {'few' if len(found) < MIN_DEMONSTRATIONS else 'many'} demonstrations: found {len(found)},"
            f" and {MIN_DEMONSTRATIONS} to {MAX_DEMONSTRATIONS} are needed. Within one bag, let the hand"
            " rest open for a second between closings"
        )
    return found, open_hand


def _read_series(bag: BagReader, topic: str, names: Sequence[str]) -> list[tuple[np.ndarray, Array]]:
    """Each joint's stamps [N] in ns, and its positions and efforts [N, 2]."""
    series = {name: (array("q"), array("d")) for name in names}
    others: set[str] = set()
    for _, recorded, message in bag.messages([topic]):
        stamp, count = stamp_ns(message.header) or recorded, len(message.name)
        for index, name in enumerate(message.name):
            if name not in series:
                others.add(name)
            elif len(message.position) == len(message.effort) == count:
                series[name][0].append(stamp)
                series[name][1].extend((message.position[index], message.effort[index]))
            else:
                raise BagError(
                    f"{bag.path}: {name} has no {_lacking(message)} at {stamp / NANOSECONDS:.3f} s"
                )
    if absent := [name for name in names if not series[name][0]]:
        seen = ", ".join(sorted({*others, *names} - {*absent}))
        raise BagError(f"{bag.path}: {topic} has no joint {', '.join(absent)}; it has {seen}")
    return [(np.array(times), np.array(values).reshape(-1, 2)) for times, values in series.values()]


def _lacking(message: Any) -> str:
    if len(message.position) != len(message.name):
        return "position"
    return "effort (a skill needs a driver that publishes efforts)"


def _checked(subject: str, times: Array, values: Array) -> tuple[Array, Array]:
    """A joint's readings without the repeated and overtaken ones, as a live stream drops them too."""
    positions, efforts = values.T
    steps = np.diff(times)
    if np.isnan(efforts).all() or (efforts == efforts[0]).all():
        raise BagError(f"{subject} has no efforts: all are {efforts[0]:g}")
    if (broken := ~np.isfinite(values).all(axis=1)).any():
        raise BagError(
            f"{subject} has a position or effort that is not finite at {times[broken.argmax()]:.2f} s"
        )
    if np.abs(positions).max() > _MAX_POSITION:
        raise BagError(
            f"{subject} reaches {np.abs(positions).max():g}: degrees? Positions must be in radians or metres"
        )
    if np.abs(steps).max() > MAX_GAP:
        at = int((np.abs(steps) > MAX_GAP).argmax())
        fault = "a gap" if steps[at] > 0 else "a jump back"
        raise BagError(
            f"{subject} has {fault} of {abs(steps[at]):.2f} s at {times[at]:.2f} s;"
            f" readings must follow each other within {MAX_GAP} s"
        )
    kept = np.concatenate([[True], times[1:] > np.maximum.accumulate(times)[:-1]])
    return times[kept], values[kept]
