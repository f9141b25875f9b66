"""Which of a STEP file's bodies the designer shows. Open CASCADE's converter has no option for this."""

import re
from collections.abc import Iterable

_ENTITY = re.compile(rb"(#\d+)\s*=([^;]*);")
_REFERENCE = re.compile(rb"#\d+")
_SHAPE = re.compile(rb"SHAPE_REPRESENTATION\s*\(")
_FACE = re.compile(rb"\b(?:ADVANCED_FACE|FACE_SURFACE)\s*\(")
_BODY = re.compile(rb"_BREP\s*\(|BREP_WITH_VOIDS|SURFACE_MODEL|TESSELLATED_S(?:OLID|HELL)|MAPPED_ITEM")
_ONE_USE = re.compile(rb"CONTEXT_DEPENDENT_OVER_RIDING_STYLED_ITEM|PRESENTATION_STYLE_BY_CONTEXT")
_ITEMS = re.compile(rb"\(\s*#\d+(?:\s*,\s*#\d+)*\s*\)")


class StepEntities:
    """Of a file's text without its comments, in which no string holds punctuation."""

    def __init__(self, text: bytes) -> None:
        self._text, self._entities = text, dict(_ENTITY.findall(text))
        shapes = [name for name, entity in self._entities.items() if _SHAPE.search(entity)]
        bodies = {item for shape in shapes for item in self._references(shape) if self._is(item, _BODY)}
        hidden = self._invisible()
        hidden = {body for body in bodies if body in hidden or hidden.issuperset(self._references(body))}
        self.hidden = set() if hidden == bodies else hidden  # a file that shows nothing is still a part
        self._shown = bodies - self.hidden

    def count_faces(self) -> int:
        """Of the bodies that are shown. Datum planes and other supplemental geometry are no bodies."""
        faces, seen, waiting = 0, self._shown | self.hidden, list(self._shown)
        for name in waiting:  # grows while it is walked
            if self._is(name, _FACE):
                faces += 1
            else:
                waiting += (new := set(self._references(name)) - seen)
                seen |= new
        return faces

    def shown(self) -> bytes:
        """The file's text, in which no shape lists a hidden body."""

        def without_hidden(items: re.Match[bytes]) -> bytes:
            return b"(%s)" % b",".join(
                item for item in _REFERENCE.findall(items[0]) if item not in self.hidden
            )

        def rewritten(entity: re.Match[bytes]) -> bytes:
            return _ITEMS.sub(without_hidden, entity[0]) if _SHAPE.search(entity[2]) else entity[0]

        return _ENTITY.sub(rewritten, self._text)

    def _invisible(self) -> set[bytes]:
        """All that an INVISIBILITY names, itself or by way of a style, a layer or a shape."""
        waiting = [name for name, entity in self._entities.items() if re.match(rb"\s*INVISIBILITY", entity)]
        seen = set(waiting)
        for name in waiting:  # grows while it is walked
            entity = self._entities[name]
            items: Iterable[bytes] = ()
            if b"STYLED_ITEM" in entity:
                # Its styles come first, in brackets, and then the item.
                items = _REFERENCE.findall(_ITEMS.sub(b"", entity))[:1]
                one_use = any(self._is(each, _ONE_USE) for each in (name, *self._references(name)))
                if one_use and any(self._is(item, _BODY) or self._is(item, _SHAPE) for item in items):
                    raise ValueError(
                        "it hides a component of an assembly; export it without hidden components"
                    )
            elif re.search(rb"INVISIBILITY|LAYER_ASSIGNMENT|REPRESENTATION\s*\(", entity):
                items = self._references(name)
            waiting += (new := set(items) - seen)
            seen |= new
        return seen

    def _references(self, name: bytes) -> list[bytes]:
        return _REFERENCE.findall(self._entities[name])

    def _is(self, name: bytes, kind: re.Pattern[bytes]) -> bool:
        return bool(kind.search(self._entities[name]))
