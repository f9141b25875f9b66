"""A drafted hand file: its text, with every guess marked, and the hand that it describes."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import yaml
from manifold3d import Manifold

from grasp_models.descriptions.hands.draft import Draft, draft_hand
from grasp_models.descriptions.hands.hand import Hand
from grasp_models.descriptions.hands.hand_file import DEFAULT_FRICTION, parse_hand_file
from grasp_models.descriptions.hands.loader import assemble_hand
from grasp_models.descriptions.hands.urdf import Urdf

_STEPS, _HALVINGS = 32, 8


def draft_hand_file(
    urdf_path: Path,
    path: Path,
    palm: str | None = None,
    packages: Mapping[str, Path] | None = None,
    xacro_args: Mapping[str, str] | None = None,
) -> tuple[str, Hand]:
    """The text of a hand file that is to be saved at `path`, and its hand. Nothing is written."""
    urdf = Urdf(urdf_path, packages, xacro_args)
    draft = draft_hand(urdf, palm)
    head = [
        "# Drafted by `grasp-models hand`. Check each GUESS against the picture and the real hand.",
        f"urdf: {_word(_relative(urdf_path, path))}",
        *_section("packages", {name: _relative(folder, path) for name, folder in (packages or {}).items()}),
        *_section("xacro_args", xacro_args or {}),
        _line(f"palm: {_word(draft.palm)}", "" if palm else "GUESS: the link that carries the fingers"),
    ]
    text = "\n".join([*head, *_keys(draft, urdf, "the joint's limit"), ""])
    hand = assemble_hand(parse_hand_file(path, yaml.safe_load(text)), urdf)
    if not hand.sliding and (meeting := _where_tips_meet(hand)) < hand.closed_angle:
        draft, hand = replace(draft, closed_angle=meeting), replace(hand, closed_angle=meeting)
        text = "\n".join([*head, *_keys(draft, urdf, "where the fingertips meet"), ""])
    return text, hand


def _keys(draft: Draft, urdf: Urdf, why_closed: str) -> list[str]:
    measured = urdf.joints[next(iter(draft.fingers[0]))]
    length, effort = ("m", "N") if measured.type == "prismatic" else ("rad", "N m")
    lines = [
        _line(
            f"closed_angle: {_word(draft.closed_angle)}",
            f"GUESS, {why_closed}: {length} from open to where an empty hand stops",
        ),
        _line(f"friction: {DEFAULT_FRICTION}", "GUESS: about 0.4 for hard fingers and 0.75 for rubber pads"),
        "# Picking a loose part needs the next two, of the measured joint. Take them from the data sheet or",
        "# the driver's settings, and remove the #: a URDF's limits, given here, can be ten times too high.",
    ]
    for key, name, unit in ("closing_speed", "velocity", f"{length}/s"), ("stall_effort", "effort", effort):
        value = getattr(measured.limit, name, None)
        lines.append(_line(f"# {key}: {_word(value) if value else ''}", unit))
    if opened := {joint: position for joint, position in draft.open_positions.items() if position}:
        lines += _section("open_positions", opened, "GUESS: from the limits; other joints are open at 0")
    lines.append(_line("fingers:", "position = open position + ratio * closing angle; mimic joints follow"))
    for number, finger in enumerate(draft.fingers, 1):
        lines.append(f"  finger_{number}:")
        for index, (joint, ratio) in enumerate(finger.items()):
            why = "moves with the measured joint" if index else "the measured joint, and the way it closes"
            lines.append(_line(f"    {_word(joint)}: {_word(ratio)}", f"GUESS: {why}"))
    return lines + _section("preshape", draft.preshape, "GUESS: joints that stay put while the fingers close")


def _where_tips_meet(hand: Hand) -> float:
    """The closing angle at which the last links of two jaws first touch, or else the closed angle."""
    tips: dict[int, int] = {}  # the deepest joint of each jaw
    for joint in sorted({link.joint for link in hand.links} - {-1}, key=lambda joint: len(hand.path(joint))):
        tips[hand.jaws[joint]] = joint
    solids = {
        joint: Manifold.hull_points(
            np.concatenate(
                [part.vertices for link in hand.links if link.joint == joint for part in link.parts]
            )
        )
        for joint in tips.values()
    }

    def touch(angle: float) -> bool:
        frames = hand.frames(np.full(len(hand.joints), angle))
        placed = [solid.transform(frames[joint, :3]) for joint, solid in solids.items()]
        return any(not (one ^ other).is_empty() for one, other in combinations(placed, 2))

    angles = np.linspace(0, hand.closed_angle, _STEPS + 1)
    first = next((step for step, angle in enumerate(angles) if touch(angle)), 0)
    if first < _STEPS // 8:  # never, or so early that only their hulls can be touching
        return hand.closed_angle
    apart, touching = angles[first - 1 : first + 1]
    for _ in range(_HALVINGS):
        middle = (apart + touching) / 2
        apart, touching = (apart, middle) if touch(middle) else (middle, touching)
    return round(float(apart), 3)


def _section(key: str, values: Mapping[str, object], note: str = "") -> list[str]:
    lines = [f"  {_word(name)}: {_word(value)}" for name, value in values.items()]
    return [_line(f"{key}:", note), *lines] if lines else []


def _line(text: str, note: str) -> str:
    return f"{text:<30}  # {note}" if note else text


def _word(value: object) -> str:
    """A scalar that YAML reads back as it is."""
    if not isinstance(value, str):
        return np.format_float_positional(float(str(value)), 6, trim="0")
    plain = re.fullmatch(r"[\w./][\w./-]*", value) and yaml.safe_load(value) == value
    return value if plain else json.dumps(value, ensure_ascii=False)


def _relative(target: Path, hand_file: Path) -> str:
    """Relative to the hand file, unless they share nothing but the root."""
    target, folder = Path(os.path.abspath(target)), hand_file.parent.resolve()
    return os.path.relpath(target, folder) if target.parts[:2] == folder.parts[:2] else str(target)
