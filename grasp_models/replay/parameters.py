"""A node's parameters from the YAML files and `name:=value` pairs that ROS would give it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import yaml

from grasp_models.errors import ConfigError
from grasp_models.io.files import PathArg
from grasp_models.io.yaml_file import read_yaml
from grasp_models.nodes.settings import FIELDS, split_settings

_KEY = "ros__parameters"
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
        try:
            values[name] = _typed(name, yaml.safe_load(text) if text else "")
        except yaml.YAMLError:
            raise ConfigError(f"the value of {name} is not YAML: {text}") from None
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
    sibling = node.rsplit("/", 1)[0] + "/{}"
    if not any(
        _matches(n, sibling.format(each)) for n, _ in sections for each in ("pose_filter", "grasp_predictor")
    ):
        names = ", ".join(name for name, _ in sections)
        raise ConfigError(f"{path}: no section is for {node}; it has {names}. Is --namespace missing?")
    values = {}
    for section, parameters in sections:
        for name, value in parameters.items() if _matches(section, node) else ():
            if name in FIELDS:
                values[name] = _typed(name, value)
            elif suggestion := _suggestion(str(name)):  # other names may be for other nodes
                raise ConfigError(f"{path}: there is no parameter {name}{suggestion}")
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


def _suggestion(name: str) -> str:
    matches = get_close_matches(name.lower(), FIELDS, n=1, cutoff=0.8)
    return f"; did you mean {matches[0]}?" if matches else ""
