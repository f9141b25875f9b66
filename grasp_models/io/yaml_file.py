"""Small YAML files that people write by hand: hands, regions, calibrations."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.io.files import PathArg

MAX_FILE_BYTES = 1 << 20
MAX_DEPTH = 50
MAX_VALUES = 1 << 20  # with every alias written out

_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Loader(_SafeLoader):
    """Refuses a repeated key, of which PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def _check_size(text: bytes | str) -> None:
    """Loading recurses, and an alias multiplies what it names, so both are measured beforehand."""
    sizes: dict[str | None, tuple[float, float]] = {}  # by anchor: its values, and its depth
    parents: list[list[Any]] = [[None, 0, 0]]  # anchor, values and depth so far
    for event in yaml.parse(text, _SafeLoader):
        values, depth = 1.0, 0.0
        if isinstance(event, yaml.CollectionStartEvent):
            parents.append([event.anchor, 0, 0])
            sizes[event.anchor] = (np.inf, np.inf)  # for an alias inside its own anchor
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values, depth = parents.pop()
            sizes[anchor] = values, depth = values, depth + 1
        elif isinstance(event, yaml.AliasEvent):
            values, depth = sizes.get(event.anchor, (values, depth))
        parent = parents[-1]
        parent[1:] = parent[1] + values, max(parent[2], depth)
        if len(parents) - 1 + depth > MAX_DEPTH or parent[1] > MAX_VALUES:
            problem = (
                f"over the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values, with aliases written out"
            )
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]


def parse_yaml(place: PathArg, text: bytes | str) -> Any:
    """The content of YAML text. `place` names it in errors."""
    try:
        _check_size(text)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = ", such as a tab" if "cannot start any token" in str(error.problem) else ""
        raise ConfigError(f"{place}{line}: {error.problem}{hint}") from None
    except (yaml.YAMLError, ValueError) as error:  # the second for a date such as 2024-13-45
        raise ConfigError(f"{place}: not YAML text ({' '.join(str(error).split())})") from None


def read_yaml(path: PathArg) -> Any:
    if not Path(path).is_file():
        raise ConfigError(f"{path}: no such file")
    if Path(path).stat().st_size > MAX_FILE_BYTES:
        raise ConfigError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MB for a YAML file")
    return parse_yaml(path, Path(path).read_bytes())


def check_keys(
    place: PathArg, found: Any, required: Collection[str], optional: Collection[str] = ()
) -> dict[str, Any]:
    """A mapping with its keys in lower case, holding every required key and no unknown one."""
    valid = ", ".join([*required, *optional])
    if not isinstance(found, dict):
        raise ConfigError(f"{place}: expected the keys {valid}")
    keys = {re.sub(r"[\s-]+", "_", str(key).strip().lower()): value for key, value in found.items()}
    if len(keys) < len(found):
        raise ConfigError(f"{place}: a key is given twice, in different spellings")
    if unknown := [key for key in keys if key not in (*required, *optional)]:
        raise ConfigError(f"{place}: unknown key {unknown[0]}; the valid ones are {valid}")
    if missing := [key for key in required if key not in keys]:
        raise ConfigError(f"{place}: the key {missing[0]} is missing")
    return keys


def numbers(place: PathArg, key: str, value: Any, count: int | None = None) -> Array:
    """`count` finite numbers, or with None a single one as a 0-d array."""
    shape = () if count is None else (count,)
    try:
        array = np.array(value, dtype=float)  # also takes 1e-3, which YAML 1.1 reads as text
    except (TypeError, ValueError):
        array = np.array(np.nan)
    if array.shape != shape or not np.isfinite(array).all():
        wanted = "a number" if count is None else f"a list of {count} numbers"
        raise ConfigError(f"{place}: {key} must be {wanted}, with decimal points; got {str(value)[:60]}")
    return array
