"""STEP, in metres, meshed by Open CASCADE. Each part of an assembly is a part, unless it is hidden."""

import importlib.util
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import trimesh

from grasp_models.descriptions.formats import gltf
from grasp_models.descriptions.formats.gltf_data import GltfData
from grasp_models.descriptions.formats.parts import Part
from grasp_models.descriptions.formats.step_entities import StepEntities

CHORD_MM = 0.02  # how far a triangle may lie from a curved face: a fifth of the gap at which fingers stop
MAX_SECONDS = 300
# In a process of its own, as the library prints its faults instead of raising them, and some files crash it.
_CONVERT = f"""import sys, cascadio
cascadio.step_to_glb(sys.argv[1], sys.argv[2], tol_linear={CHORD_MM}, merge_primitives=False)"""
_STRING_OR_COMMENT = re.compile(rb"'[^']*'|/\*.*?\*/", re.DOTALL)


def read(path: Path) -> Iterator[Part]:
    entities = StepEntities(_checked(path.read_bytes()))
    faces = entities.count_faces()
    with tempfile.TemporaryDirectory() as folder:
        if entities.hidden:
            (path := Path(folder, "shown.step")).write_bytes(entities.shown())
        _convert(path, meshed := Path(folder, "part.glb"))
        data = GltfData(meshed)
    # The library leaves out a face that it cannot build or mesh. It writes one primitive for each other one.
    count = sum(len(mesh["primitives"]) for mesh in data.json.get("meshes", ()))
    if count < faces:
        raise ValueError(f"only {count:,} of its {faces:,} faces could be meshed; export it again, or as STL")
    for body in filter(None, gltf.bodies(data)):
        yield Part(
            *trimesh.util.append_faces([face.vertices for face in body], [face.faces for face in body])
        )


def _checked(content: bytes) -> bytes:
    """The text as `StepEntities` takes it. Refuses the faults that the library passes over."""
    if b"ISO-10303-21" not in content[:1000]:
        raise ValueError("it does not start with ISO-10303-21")
    if b"END-ISO-10303-21" not in content:
        raise ValueError("cut short: it has no END-ISO-10303-21")
    if re.search(
        rb"=\s*(?:DOCUMENT_FILE|EXTERNAL_SOURCE)\s*\(\s*(?:IDENTIFIER\()?'[^']*\.ste?p'", content, re.I
    ):
        raise ValueError("it is an assembly whose parts are in other files; export it as one file")
    text = _STRING_OR_COMMENT.sub(_plain, content)
    if not re.search(rb"\bLENGTH_UNIT\s*\(", text):
        raise ValueError("it states no unit of length; export it again")
    if lost := set(re.findall(rb"#\d+", text)) - set(re.findall(rb"(#\d+)\s*=", text)):
        raise ValueError(f"it names the entity {min(lost).decode()}, which it does not hold")
    if re.search(rb"CARTESIAN_POINT\s*\((?:\s*'[^']*')+\s*,\s*\((?:[^,)]*,){3}", text):
        raise ValueError("a point has more than three coordinates: decimal commas?")
    return text


def _plain(found: re.Match[bytes]) -> bytes:
    """Nothing for a comment. A string keeps its words, in small letters that cannot pass for syntax."""
    return re.sub(rb"[^a-z0-9 '_.]", b" ", found[0].lower()) if found[0].startswith(b"'") else b""


def _convert(path: Path, meshed: Path) -> None:
    if not importlib.util.find_spec("cascadio"):
        raise ModuleNotFoundError("No module named 'cascadio'", name="cascadio")
    command = [sys.executable, "-c", _CONVERT, str(path.absolute()), str(meshed)]
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=MAX_SECONDS)
    except subprocess.TimeoutExpired:
        raise ValueError(
            f"meshing it takes over the limit of {MAX_SECONDS} s; export the part alone"
        ) from None
    said = re.sub(r"\x1b\[[\d;]*m|\*{2,}", "", done.stdout + done.stderr).strip()
    if done.returncode or not meshed.is_file() or "ERR StepFile" in said:
        raise ValueError(f"Open CASCADE could not mesh it: {said[-150:] or 'it found no surface'}")
