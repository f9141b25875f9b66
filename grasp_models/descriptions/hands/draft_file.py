"""A drafted hand file: its text, with every guess marked, and the hand that it describes."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import yaml

from grasp_models.descriptions.hands.draft import Draft, draft_hand
from grasp_models.descriptions.hands.hand import Hand
from grasp_models.descriptions.hands.hand_file import DEFAULT_FRICTION, parse_hand_file
from grasp_models.descriptions.hands.loader import assemble_hand
from grasp_models.descriptions.hands.travel import stop_within_limits, travel_from_shape
from grasp_models.descriptions.hands.urdf import Urdf
from grasp_models.errors import ConfigError


def draft_hand_file(
    urdf_path: Path,
    path: Path,
    palm: str | None = None,
    packages: Mapping[str, Path] | None = None,
    xacro_args: Mapping[str, str] | None = None,
    fingers: Sequence[str] = (),
    travel: Sequence[float] = (),
) -> tuple[str, Hand]:
    """The text of a hand file that is to be saved at `path`, and its hand. Nothing is written.

    `palm`, a joint of each of the `fingers`, and the first measured joint's `travel`, as its open and closed
    positions, are guessed unless they are given.
    """
    urdf = Urdf(urdf_path, packages, xacro_args)
    draft = draft_hand(urdf, palm, fingers)
    head = [
        "# Drafted by `grasp-models hand`. Check each GUESS against the picture and the real hand.",
        f"urdf: {_word(_relative(urdf_path, path))}",
        *_section("packages", {name: _relative(folder, path) for name, folder in (packages or {}).items()}),
        *_section("xacro_args", xacro_args or {}),
        _line(f"palm: {_word(draft.palm)}", "" if palm else "GUESS: the link that carries the fingers"),
    ]

    def written(draft: Draft, why: str) -> tuple[str, Hand]:
        text = "\n".join([*head, *_keys(draft, urdf, why), ""])
        return text, assemble_hand(parse_hand_file(path, yaml.safe_load(text)), urdf)

    joint, ratio = next(iter(draft.fingers[0].items()))
    if travel:
        if travel[0] == travel[1] or not np.isfinite(travel).all():
            raise ConfigError(f"--travel takes two different positions of {joint}: open, then closed")
        return written(draft.between(*(np.array(travel) - draft.open_positions[joint]) / ratio), "as given")
    text, hand = written(draft, "the joint's limit")
    if draft.limited:
        stop = stop_within_limits(hand)
        return written(draft.between(0, stop), "where the fingertips meet") if stop else (text, hand)
    if not (found := travel_from_shape(hand, *draft.bounds)):
        kind = "slides" if hand.sliding else "turns"
        raise ConfigError(
            f"{urdf.path}: {joint} {kind}, but has no <limit> that a finger can have, and the shapes "
            "do not show its travel; give its positions with --travel OPEN CLOSED"
        )
    return written(draft.between(*found), "from the shapes alone")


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
        lines += _section("open_positions", opened, "GUESS: the open hand; other joints are open at 0")
    lines.append(_line("fingers:", "position = open position + ratio * closing angle; mimic joints follow"))
    for number, finger in enumerate(draft.fingers, 1):
        lines.append(f"  finger_{number}:")
        for index, (joint, ratio) in enumerate(finger.items()):
            why = "moves with the measured joint" if index else "the measured joint, and the way it closes"
            lines.append(_line(f"    {_word(joint)}: {_word(ratio)}", f"GUESS: {why}"))
    return lines + _section("preshape", draft.preshape, "GUESS: joints that stay put while the fingers close")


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
