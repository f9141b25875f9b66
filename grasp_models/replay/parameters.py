"""A node's parameters from the YAML files and `name:=value` pairs that ROS would give it."""

import re
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from typing import Any

from grasp_models.errors import ConfigError
from grasp_models.io.files import PathArg
from grasp_models.io.yaml_file import parse_yaml, read_yaml
from grasp_models.nodes.settings import FIELDS, split_settings

_KEY = "ros__parameters"
_NODES = ("pose_filter", "grasp_predictor", "hand_calibrator", "closing_skill")
_SPELL_CHECKED = 1000  # names in a file; more take seconds
_WILDCARDS = {"**": r"(/\w+)*", "*": r"/\w+"}


def node_parameters(node: str, files: Sequence[PathArg], pairs: Sequence[str] = ()) -> dict[str, Any]:
    """The values for a node's full name, such as `/left/pose_filter`. Later ones win, and pairs come last."""
    values: dict[str, Any] = {}
    for path in files:
        values |= _from_file(path, node)
    for pair in pairs:
        name, text = split_pair(pair, "name:=value")
        if name == "use_sim_time":  # a replay is always on the bag's time
            continue
        if name not in FIELDS:
            raise ConfigError(f"there is no parameter {name}{_suggestion(name)}")
        values[name] = _typed(name, parse_yaml(f"the value of {name}", text) if text else "")
    return values


def split_pair(pair: str, form: str) -> tuple[str, str]:
    name, mark, value = pair.partition(":=")
    if not mark:
        raise ConfigError(f"'{pair}' must have the form {form}")
    return name.strip(), value.strip()


def _from_file(path: PathArg, node: str) -> dict[str, Any]:
    sections = list(_sections(path, read_yaml(path), ""))
    if not sections:
        raise ConfigError(f"{path}: not a ROS parameter file: it needs a node's name or /**, then {_KEY}")
    siblings = [f"{node.rsplit('/', 1)[0]}/{name}" for name in _NODES]
    others = [(n, given) for n, given in sections if not any(_matches(n, each) for each in siblings)]
    unused = [(n, ours) for n, given in others if (ours := [name for name in given if name in FIELDS])]
    for section, _ in unused[:_SPELL_CHECKED]:
        name = section.rsplit("/", 1)[1]
        if not any(each in name for each in _NODES) and (suggestion := _suggestion(name, _NODES)):
            raise ConfigError(f"{path}: no node is named {name}{suggestion}")
    if not any(_matches(n, each) for n, _ in sections for each in siblings[:2]):
        names = ", ".join(name for name, _ in sections)[:200]
        raise ConfigError(f"{path}: no section is for {node}; it has {names}. Is --namespace missing?")
    if unused:  # a second hand's, another package's, or a mistake
        listed = "; ".join(f"{section} ({', '.join(names)})" for section, names in unused)[:300]
        print(f"{path}: not for {node}, and so not used: {listed}", file=sys.stderr)
    given = {name: value for n, each in sections if _matches(n, node) for name, value in each.items()}
    for name in islice((name for name in given if name not in FIELDS), _SPELL_CHECKED):
        if suggestion := _suggestion(str(name)):  # other names may be for other nodes
            raise ConfigError(f"{path}: there is no parameter {name}{suggestion}")
    values = {name: _typed(name, value) for name, value in given.items() if name in FIELDS}
    if empty := [name for name, value in values.items() if value is None]:
        raise ConfigError(f"{path}: {empty[0]} has no value")
    try:
        split_settings(values)
    except ConfigError as error:
        if " must be " in str(error):  # conflicts between values may yet be settled by a later file
            raise ConfigError(f"{path}: {error}") from None
    return values


def _sections(path: PathArg, tree: Any, prefix: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for key, value in tree.items() if isinstance(tree, dict) else ():
        if key == _KEY and prefix:
            yield prefix, value if isinstance(value, dict) else {}
        elif isinstance(value, dict):
            yield from _sections(path, value, f"{prefix}/{str(key).strip('/')}")
        elif prefix:
            raise ConfigError(f"{path}: {key} in {prefix} must stand under {_KEY}, with two underscores")


def _matches(section: str, node: str) -> bool:
    if "*" not in section:
        return section == node
    pattern = "".join(_WILDCARDS.get(part, f"/{re.escape(part)}") for part in section.split("/")[1:])
    return re.fullmatch(pattern, node) is not None


def _typed(name: str, value: Any) -> Any:
    """ROS reads `1e-3` as a number, and PyYAML as text."""
    if isinstance(value, list):
        return [_typed(name, item) for item in value]
    if isinstance(value, str) and FIELDS[name].metadata.get("items", type(FIELDS[name].default)) is float:
        with suppress(ValueError):
            return float(value)
    return value


def _suggestion(name: str, known: Collection[str] = FIELDS.keys()) -> str:
    matches = get_close_matches(name.lower(), known, n=1, cutoff=0.8)
    return f"; did you mean {matches[0]}?" if matches else ""
