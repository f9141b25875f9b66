"""Finding the files that a URDF names, with or without a ROS install."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

from grasp_models.errors import ConfigError


def find_package(name: str, urdf: Path, packages: Mapping[str, Path]) -> Path:
    """For xacro's `$(find name)`."""
    tried = list(_package_folders(name, urdf, packages))
    for folder in tried:
        if folder.is_dir():
            return folder
    raise ConfigError(
        f"no package {name}: name its folder under `packages` in the hand file. {_listed(tried)}"
    )


def find_mesh(name: str, urdf: Path, packages: Mapping[str, Path]) -> Path:
    if name.startswith("package://"):
        package, _, rest = name.removeprefix("package://").partition("/")
        folders = [*_package_folders(package, urdf, packages), *urdf.resolve().parents[:2]]
        tried, fix = (
            [folder / rest for folder in folders],
            f"name the folder of {package} under `packages` in the hand file",
        )
    else:
        plain = unquote(name.removeprefix("file://")) if name.startswith("file://") else name
        tried, fix = [urdf.parent / plain.replace("\\", "/")], "paths are relative to the URDF"
    for path in tried:
        if path.is_file():
            return path
    raise ConfigError(f"{urdf}: the mesh {name} is missing; {fix}. {_listed(tried)}")


def _package_folders(name: str, urdf: Path, packages: Mapping[str, Path]) -> Iterator[Path]:
    """The hand file's word, else the source tree around the URDF, then the sourced workspaces."""
    if name in packages:
        yield packages[name]
        return
    for folder in urdf.resolve().parents[:5]:
        yield folder if folder.name == name else folder / name
    for variable, below in (("AMENT_PREFIX_PATH", "share"), ("ROS_PACKAGE_PATH", "")):
        yield from (
            Path(root, below, name) for root in os.environ.get(variable, "").split(os.pathsep) if root
        )


def _listed(paths: list[Path]) -> str:
    return f"Tried: {', '.join(dict.fromkeys(map(str, paths)))}"
