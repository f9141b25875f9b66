"""Serialised tf messages as plain tuples, quickly: they are most of a robot's bag.

A broadcaster sends the same frames every time, so its messages share one layout. rosbags decodes the first,
and each later one with the same names takes a single `struct` call, which is about eight times as fast.
"""

import struct
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from grasp_models.io.bag_types import decoder
from grasp_models.io.messages import NANOSECONDS, TF, stamp_ns, transform_of

Link = tuple[str, str, int, Sequence[float]]  # parent, child, stamp in ns, and the child in the parent [7]

_LITTLE_ENDIAN = b"\0\1"
_FIELDS = 13  # of one transform: seconds, nanoseconds, two lengths and names, seven numbers
_LAYOUTS_KEPT = 8  # for each length of message
_LENGTHS_KEPT = 256


class _Layout(NamedTuple):
    unpack: Any
    fixed: Any  # picks the values that must be `expected`
    expected: tuple[Any, ...]
    frames: list[tuple[str, str, int]]  # parent, child, and the index of their first value


class TfDecoder:
    def __init__(self) -> None:
        self._layouts: dict[int, list[_Layout]] = {}

    def __call__(self, data: bytes) -> list[Link]:
        for unpack, fixed, expected, frames in self._layouts.get(len(data), ()):
            if fixed(values := unpack(data)) == expected:
                return [
                    (parent, child, values[at] * NANOSECONDS + values[at + 1], values[at + 6 : at + _FIELDS])
                    for parent, child, at in frames
                ]
        links: list[Link] = [
            (
                each.header.frame_id,
                each.child_frame_id,
                stamp_ns(each.header),
                transform_of(each.transform).tolist(),
            )
            for each in decoder(TF)(data).transforms
        ]
        if data[:2] == _LITTLE_ENDIAN and (len(data) in self._layouts or len(self._layouts) < _LENGTHS_KEPT):
            layouts = self._layouts.setdefault(len(data), [])
            if len(layouts) < _LAYOUTS_KEPT:
                layouts.append(_layout_of(links))
        return links


def _layout_of(links: Sequence[Link]) -> _Layout:
    """CDR aligns each number to its size, counted from the end of the four bytes that name the encoding."""
    form, offset = "<2s2xI", 4
    fixed, expected, frames = [0, 1], [_LITTLE_ENDIAN, len(links)], []
    for index, (parent, child, *_) in enumerate(links):
        at = 2 + _FIELDS * index
        form, offset = f"{form}iI", offset + 8
        for name, alignment in ((parent.encode() + b"\0", 4), (child.encode() + b"\0", 8)):
            offset += 4 + len(name)
            form += f"I{len(name)}s{-offset % alignment}x"
            offset += -offset % alignment
            expected += [len(name), name]
        form, offset = f"{form}7d", offset + 56
        fixed += range(at + 2, at + 6)
        frames.append((parent, child, at))
    return _Layout(struct.Struct(form).unpack_from, itemgetter(*fixed), tuple(expected), frames)
