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


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in keys[:index]:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def read_yaml(path: PathArg) -> Any:
    if not Path(path).is_file():
        raise ConfigError(f"{path}: no such file")
    if Path(path).stat().st_size > MAX_FILE_BYTES:
        raise ConfigError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MB for a YAML file")
    try:
        return yaml.load(Path(path).read_bytes(), _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(f"{path}{line}: {error.problem}") from None
    except yaml.YAMLError as error:
        raise ConfigError(f"{path}: not YAML text ({' '.join(str(error).split())})") from None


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
