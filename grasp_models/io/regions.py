"""Region files."""

import numpy as np
import yaml

from grasp_models.errors import ConfigError, PoseError
from grasp_models.io.files import PathArg, write_atomically
from grasp_models.io.tables import MAX_REACH
from grasp_models.io.yaml_file import check_keys, numbers, read_yaml
from grasp_models.region import Region

_COUNTS = {"position": 3, "orientation": 4, "half_extents": 3, "half_angles_deg": 3}


def read_region(path: PathArg) -> Region:
    keys = check_keys(path, read_yaml(path), _COUNTS)
    values = {key: numbers(path, key, keys[key], count) for key, count in _COUNTS.items()}
    angles = values["half_angles_deg"]
    for key in ("position", "half_extents"):
        if np.abs(values[key]).max() >= MAX_REACH:
            raise ConfigError(
                f"{path}: {key} reaches {np.abs(values[key]).max():g} m: millimetres? Use metres"
            )
    if min(values["half_extents"].min(), angles.min()) < 0:
        raise ConfigError(f"{path}: half_extents and half_angles_deg cannot be negative")
    if (angles > [180, 90, 180]).any():
        raise ConfigError(f"{path}: half_angles_deg cannot exceed [180, 90, 180]")
    if 0 < angles.max() < 1:
        raise ConfigError(f"{path}: half_angles_deg are all under 1: radians? Use degrees")
    try:
        return Region.from_dict({key: value.tolist() for key, value in values.items()})
    except PoseError as error:
        raise ConfigError(f"{path}: {error}") from None


def write_region(path: PathArg, region: Region) -> None:
    rounded = {key: np.round(value, 6).tolist() for key, value in region.to_dict().items()}
    write_atomically(path, yaml.safe_dump(rounded, default_flow_style=None, sort_keys=False))
