"""Expanding a xacro file without a ROS install. Plain URDF passes through unchanged."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.dom import expatbuilder
from xml.dom.minidom import Element
from xml.etree import ElementTree

import xacro
from xacro import substitution_args

from grasp_models.descriptions.hands.packages import Packages
from grasp_models.errors import ConfigError

_UNUSED = ("gazebo", "ros2_control", "transmission", "visual", "inertial", "material")
_SHAPING = (
    "link",
    "joint",
    "collision",
    "geometry",
    "origin",
    "box",
    "cylinder",
    "sphere",
    "capsule",
    "mesh",
)
_DIRECTIVES = ("include", "if", "unless", "insert_block")
_LOOSE_XML = re.compile(rb"(<!\[CDATA\[.*?]]>)|(<!--.*?-->)|&(?!#?\w+;)", re.DOTALL)


def expand(path: Path, packages: Packages, arguments: Mapping[str, str]) -> ElementTree.Element:
    """The root element. As in urdfdom, names are taken as they are spelt, whatever their XML namespace."""
    try:
        document = expatbuilder.parseString(_well_formed(path.read_bytes()), namespaces=False)
        xacro.init_stacks(str(path.absolute()))
        with _hooked(packages):
            xacro.process_doc(document, mappings=dict(arguments))
        return _converted(document.documentElement)
    except Exception as error:  # a xacro expression can raise anything
        cause = " ".join(str(error).replace(f"{ConfigError}: ", "").split())
        if "Undefined substitution argument" in cause:
            cause += "; give it under `xacro_args` in the hand file"
        raise ConfigError(f"{path}: not valid URDF or xacro: {cause}") from None


def _well_formed(text: bytes) -> bytes:
    """Without what only urdfdom's parser allows: `--` in comments, a bare `&`, a late declaration."""
    if b"\0" in text[:4]:  # UTF-16
        return text
    text = text.rstrip(b"\0")
    text = _LOOSE_XML.sub(lambda it: it[1] or (b"\n" * it[2].count(b"\n") if it[2] else b"&amp;"), text)
    return re.sub(rb"\A(?:\xef\xbb\xbf)?(\s+)(<\?xml\s.*?\?>)", rb"\2\1", text, flags=re.DOTALL)


def _converted(node: Any) -> ElementTree.Element:
    element = ElementTree.Element(node.tagName, dict(node.attributes.items()))
    element.extend([_converted(child) for child in node.childNodes if isinstance(child, Element)])
    return element


@contextmanager
def _hooked(packages: Packages) -> Iterator[None]:
    """xacro has no hooks, and its own `$(find)` needs a built and sourced workspace."""
    own_path, own_eval = xacro.abs_filename_spec, xacro.eval_all

    def find(name: str) -> str:
        """A missing package is an error only once one of its files is needed."""
        return str(packages.folder(name) or f"package://{name}")

    def path_to_read(name: str) -> str:
        if found := re.match(r"package://([^/]+)(.*)", name):
            if not (folder := packages.folder(found[1])):
                raise ConfigError(packages.missing(found[1]))
            name = f"{folder}{found[2]}"
        return own_path(name)

    def evaluate(node: Element, macros: Any, symbols: Any) -> None:
        _check_prefix(node, macros)
        depth = len(xacro.filestack)
        try:
            own_eval(node, macros, symbols)
        except Exception:
            if node.tagName not in _UNUSED:
                raise
            del xacro.filestack[depth:], node.childNodes[:]
            for name in list(node.attributes.keys()):  # a block is evaluated again where it is inserted
                node.removeAttribute(name)

    hooks = [
        (vars(substitution_args), "_eval_find", find),
        (substitution_args._eval_dict, "find", find),
        (vars(xacro), "abs_filename_spec", path_to_read),
        (vars(xacro), "eval_all", evaluate),
    ]
    originals = [table[name] for table, name, _ in hooks]
    for table, name, hook in hooks:
        table[name] = hook
    try:
        yield
    finally:
        for (table, name, _), original in zip(hooks, originals, strict=True):
            table[name] = original


def _check_prefix(node: Element, macros: Any) -> None:
    """Early xacro needed no `xacro:` prefix. Today's leaves such a tag unexpanded, and its links are lost."""
    tag, parent = node.tagName, getattr(node.parentNode, "tagName", "")
    if (
        parent in ("robot", "xacro:macro", "xacro:if", "xacro:unless", *_SHAPING)
        and tag not in _SHAPING + _UNUSED
    ):
        body = macros[tag].body if tag in macros else None
        if tag in _DIRECTIVES or (body and any(body.getElementsByTagName(name) for name in _SHAPING[:3])):
            raise xacro.XacroException(f"<{tag}> lacks its prefix; write <xacro:{tag}>")
