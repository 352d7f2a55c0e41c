"""Lays Python out within a line width, and comments each line with the spec's line.

The comments are the source map too (see `support.source_map`). So where an expression
spans lines in the spec, it is broken at those places here, even if it would fit.
"""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from typing import TypeAlias

WIDTH = 88
_INDENT = 4
_NARROWEST_TEXT = 30

Place: TypeAlias = tuple[str, int]


class Binds(IntEnum):
    """Python's operator precedence."""

    CHOICE = 1
    OR = 2
    AND = 3
    NOT = 4
    COMPARISON = 5
    ATOM = 6


class Code:
    """A piece of Python. `typed` says that a type checker knows its type, and not just `Any`."""

    __slots__ = ("binds", "flat", "parts", "place", "places", "typed")

    def __init__(
        self,
        *parts: str | Code,
        binds: Binds = Binds.ATOM,
        place: Place | None = None,
        typed: bool = False,
    ) -> None:
        self.parts = parts
        self.binds = binds
        self.place = place
        self.typed = typed
        self.flat: str = "".join(part if isinstance(part, str) else part.flat for part in parts)
        self.places: frozenset[Place] = frozenset({place} if place else ()).union(
            *(part.places for part in parts if not isinstance(part, str))
        )

    def at_least(self, binds: Binds) -> Code:
        """In brackets, if its precedence is lower."""
        return self if self.binds >= binds else Code(Group("(", [self], ")"), typed=self.typed)


class Group(Code):
    """Items in brackets. If they don't fit, each gets a line of its own."""

    __slots__ = ("closer", "comma", "items", "opener")

    def __init__(
        self, opener: str, items: Iterable[Code], closer: str, *, comma: bool = False
    ) -> None:
        self.opener, self.items, self.closer, self.comma = opener, list(items), closer, comma
        between = [part for item in self.items for part in (", " if comma else " ", item)][1:]
        super().__init__(opener, *between, closer)


class Chain(Group):
    """Items with no brackets, such as `a`, `and b`. It gets brackets only if it has to break."""

    __slots__ = ()

    def __init__(self, items: Iterable[Code], binds: Binds, *, typed: bool = False) -> None:
        super().__init__("", items, "")
        self.binds, self.typed = binds, typed


class String(Code):
    """A literal, in ASCII, so that nothing in it can pass for code. A long one is cut in pieces."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text
        super().__init__(quoted(text), typed=True)


def quoted(text: str) -> str:
    body = escaped(text)
    if '"' in body and "'" not in body:
        return f"'{body}'"
    return '"' + body.replace('"', '\\"') + '"'


def escaped(text: str) -> str:
    return text.encode("unicode_escape").decode()


def listed(opener: str, items: Iterable[Code], closer: str) -> Group:
    return Group(opener, items, closer, comma=True)


def tupled(items: Iterable[Code]) -> Code:
    found = list(items)
    return Group("(", [Code(found[0], ",")], ")") if len(found) == 1 else listed("(", found, ")")


def statement(code: Code, indent: int, place: Place | None = None) -> str:
    """The lines of one statement, under a comment if it has a place."""
    page = _Page()
    page.start_line(indent, place)
    page.write(code, indent, 0)
    return "\n".join(page.lines)


class _Page:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.place: Place | None = None

    def start_line(self, indent: int, place: Place | None) -> None:
        if place is not None and place != self.place:
            self.lines.append(f"{' ' * indent}# {escaped(place[0])}:{place[1]}")
            self.place = place
        self.lines.append(" " * indent)

    def write(self, code: Code, indent: int, after: int, *, bracketed: bool = False) -> None:
        """`after` columns must stay free. `bracketed` says that it is alone within brackets."""
        if self._fits(code, after):
            self.lines[-1] += code.flat
        elif isinstance(code, String):
            self._string(code, indent, bracketed)
        elif isinstance(code, Chain) and bracketed:
            self._items(code, indent, new_line=False)
        elif isinstance(code, Group):
            self._group(code, indent)
        else:
            for position, part in enumerate(code.parts):
                if isinstance(part, str):
                    self.lines[-1] += part
                else:
                    rest = _unbreakable(code.parts[position + 1 :], after)
                    self.write(part, indent, rest, bracketed=bracketed and len(code.parts) == 1)

    def _fits(self, code: Code, after: int) -> bool:
        return len(self.lines[-1]) + len(code.flat) + after <= WIDTH and code.places <= {self.place}

    def _group(self, group: Group, indent: int) -> None:
        if not group.items:
            self.lines[-1] += group.flat
            return
        self.lines[-1] += group.opener or "("
        self._items(group, indent + _INDENT, new_line=True)
        self.start_line(indent, None)
        self.lines[-1] += group.closer or ")"

    def _items(self, group: Group, indent: int, *, new_line: bool) -> None:
        alone = len(group.items) == 1
        for position, item in enumerate(group.items):
            if new_line or position:
                self.start_line(indent, _first_place(item))
            comma = "," if group.comma and not (alone and group.opener == "(") else ""
            self.write(item, indent, len(comma), bracketed=alone and not comma)
            self.lines[-1] += comma

    def _string(self, string: String, indent: int, bracketed: bool) -> None:
        room = max(WIDTH - indent - (0 if bracketed else _INDENT), _NARROWEST_TEXT)
        pieces = [Code(quoted(piece)) for piece in _cut(string.text, room - 2)]
        if len(pieces) < 2 and len(self.lines[-1]) + len(string.flat) < WIDTH:
            self.lines[-1] += string.flat
        elif bracketed:
            self._items(Chain(pieces, Binds.ATOM), indent, new_line=False)
        else:
            self._group(Chain(pieces or [string], Binds.ATOM), indent)


def _first_place(code: Code) -> Place | None:
    if code.place is not None or not code.places:
        return code.place
    return next(_first_place(p) for p in code.parts if not isinstance(p, str) and p.places)


def _unbreakable(parts: tuple[str | Code, ...], after: int) -> int:
    """The width of `parts` up to the first place where a line could break."""
    width = 0
    for part in parts:
        if isinstance(part, str):
            width += len(part)
        elif (opening := part.flat.find("(")) >= 0 and not isinstance(part, String):
            return width + opening + 1
        else:
            width += min(len(part.flat), _NARROWEST_TEXT)
    return width + after


def _cut(text: str, room: int) -> list[str]:
    """Pieces that end at a line's end, else at a space, else wherever the room does."""
    pieces, start = [], 0
    while start < len(text):
        piece = text[start : start + room]
        piece = piece[: piece.find("\n") + 1] or piece
        while (excess := len(quoted(piece)) - 2 - room) > 0:
            piece = piece[: -max(excess // 10, 1)]
        if start + len(piece) < len(text) and not piece.endswith("\n"):
            piece = piece[: piece.rfind(" ") + 1] or piece
        pieces.append(piece)
        start += len(piece)
    return pieces
