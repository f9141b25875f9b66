"""Finding the files that a URDF names, with or without a ROS install."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from grasp_models.errors import ConfigError

_LEVELS_UP = 5  # folders above the URDF that are looked in
_LEVELS_DOWN = 4  # how deep a workspace's packages may lie
_IGNORE_MARKERS = ("COLCON_IGNORE", "CATKIN_IGNORE", "AMENT_IGNORE")


class Packages:
    """The ROS packages that the URDF at `urdf` can see. `given` holds the hand file's folders, by name."""

    def __init__(self, urdf: Path, given: Mapping[str, Path]) -> None:
        self._urdf = urdf
        self._given = {name: Path(folder).resolve() for name, folder in given.items()}
        self._crawled: dict[tuple[Path, int], list[tuple[str, Path]]] = {}

    def folder(self, name: str) -> Path | None:
        """The absolute folder of a package, if there is one."""
        return next((folder for folder in self._candidates(name) if os.path.isdir(folder)), None)

    def missing(self, name: str) -> str:
        """What to tell of a package that has no folder."""
        tried = _listed(list(self._candidates(name)))
        return f"no package {name}: name its folder under `packages` in the hand file. {tried}"

    def mesh(self, address: str) -> Path:
        """The file of a <mesh filename="...">. Another package's file never stands in for it."""
        plain = address.strip().replace("\\", "/")
        if found := re.fullmatch(r"(?:file://)?(?:package|model)://([^/]+)/*(.*)", plain):
            name, rest = found.groups()
            folders = self._candidates(name)
            fix = f"name the folder of {name} under `packages` in the hand file"
            fix = fix if self.folder(name) else f"there is no package {name}: {fix}"
        elif re.match(r"(?!file)\w+://", plain):
            raise ConfigError(f"{self._urdf}: the mesh {address} is not a local file; download it")
        else:
            rest = re.sub(r"^file:(//localhost(?=/)|//)?", "", plain)
            folders, fix = iter([self._urdf.parent]), "paths are relative to the URDF"
        tried = []
        for folder in folders:
            for path in (folder / rest, folder / unquote(rest)):
                if os.path.isfile(path):
                    return path
                tried.append(path)
        raise ConfigError(f"{self._urdf}: the mesh {address} is missing; {fix}. {_listed(tried)}")

    def _candidates(self, name: str) -> Iterator[Path]:
        """The hand file's word, else the source tree from the URDF outwards, then the sourced workspaces."""
        if name in self._given:
            yield from self._declared(name, self._given[name], _LEVELS_DOWN)
            yield self._given[name]
            return
        above = list(self._urdf.resolve().parents)
        workspace = _workspace_level(above)
        for level, folder in enumerate(above[: max(_LEVELS_UP, workspace + 1)]):
            yield from self._in(name, folder, _LEVELS_DOWN if level <= workspace else 1)
        for root in _search_path("AMENT_PREFIX_PATH"):
            yield root / "share" / name
        for root in _search_path("ROS_PACKAGE_PATH"):
            yield from self._in(name, root, _LEVELS_DOWN)

    def _in(self, name: str, folder: Path, depth: int) -> Iterator[Path]:
        """A package.xml names its package. Only a folder without one goes by its own name."""
        yield from self._declared(name, folder, depth)
        named = folder if folder.name == name else folder / name
        yield from self._declared(name, named, _LEVELS_DOWN)
        if _declared_name(named) in (None, name):
            yield named

    def _declared(self, name: str, root: Path, depth: int) -> list[Path]:
        if (root, depth) not in self._crawled:
            self._crawled[root, depth] = list(_crawl(root, depth))
        found = sorted({folder.resolve() for each, folder in self._crawled[root, depth] if each == name})
        own = [folder for folder in found if folder in self._urdf.resolve().parents]
        if len(found) > 1 and not own:
            raise ConfigError(
                f"{self._urdf}: both {found[0]} and {found[1]} are the package {name}; name the right one "
                "under `packages` in the hand file"
            )
        return own or found


def _workspace_level(above: list[Path]) -> int:
    """Of the folders above a URDF, the last to search deeply: `src`, else the one that holds its package."""
    own = next((level for level, folder in enumerate(above) if _declared_name(folder)), -1)
    sources = (level for level, folder in enumerate(above[: own + 1 + _LEVELS_UP]) if folder.name == "src")
    return next((level for level in sources if level > own), own + 1 if own >= 0 else -1)


def _crawl(folder: Path, depth: int) -> Iterator[tuple[str, Path]]:
    """Names and folders of the packages at or below a folder, by colcon's rules."""
    if name := _declared_name(folder):
        yield name, folder
    elif depth:
        for child in next(os.walk(folder), ("", [], []))[1]:
            if child[0] != "." and not any(os.path.exists(folder / child / mark) for mark in _IGNORE_MARKERS):
                yield from _crawl(folder / child, depth - 1)


def _declared_name(folder: Path) -> str | None:
    try:
        return ElementTree.parse(folder / "package.xml").findtext("{*}name", "").strip() or None
    except (OSError, ElementTree.ParseError, LookupError, ValueError):
        return None


def _search_path(variable: str) -> list[Path]:
    return [Path(root).absolute() for root in os.environ.get(variable, "").split(os.pathsep) if root]


def _listed(paths: list[Path]) -> str:
    return f"Tried: {', '.join(dict.fromkeys(map(str, paths)))}"
