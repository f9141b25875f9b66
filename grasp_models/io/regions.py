"""Region files."""

import numpy as np
import yaml
from numpy.typing import ArrayLike

from grasp_models.errors import ConfigError, PoseError
from grasp_models.io.files import PathArg, write_atomically
from grasp_models.io.tables import MAX_REACH
from grasp_models.io.yaml_file import check_keys, numbers, read_yaml
from grasp_models.region import MAX_PIVOT, Region

_COUNTS = {"position": 3, "orientation": 4, "half_extents": 3, "half_angles_deg": 3, "pivot": 3}


def read_region(path: PathArg, pivot: ArrayLike = (0, 0, 0)) -> Region:
    """A region file. `pivot`, in metres in the object's frame, serves where the file names none."""
    keys = {"pivot": pivot, **check_keys(path, read_yaml(path), list(_COUNTS)[:-1], ["pivot"])}
    values = {key: numbers(path, key, keys[key], size) for key, size in _COUNTS.items()}
    angles = values["half_angles_deg"]
    for key, limit in (("half_extents", MAX_REACH), ("pivot", MAX_PIVOT)):
        if np.abs(values[key]).max() >= limit:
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
        region = Region.from_dict({key: value.tolist() for key, value in values.items()})
    except PoseError as error:
        raise ConfigError(f"{path}: {error}") from None
    if (reach := np.abs(region.middle).max()) >= MAX_REACH:
        raise ConfigError(
            f"{path}: position reaches {reach:g} m: millimetres? Use metres. It is that of the mesh's "
            "origin; if that lies far from the object, `pivot` must be a point of the object"
        )
    return region


def write_region(path: PathArg, region: Region) -> None:
    digits = 8 if region.pivot.any() else 6  # a far origin is a lever for the quaternion's rounding
    rounded = {key: np.round(value, digits).tolist() for key, value in region.to_dict().items()}
    write_atomically(path, yaml.safe_dump(rounded, default_flow_style=None, sort_keys=False))
