"""A layout before the width is known: Wadler's documents, with the source's tokens as leaves."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import TypeAlias

INDENT = 2
WIDTH = 100


class Mark(Enum):
    SPACE = auto()
    """A line end if its group is broken, else a space."""
    JOINT = auto()
    """A line end if its group is broken, else nothing."""
    COMMA = auto()
    """A comma if its group is broken, else nothing."""
    LINE = auto()
    """A line end, and one blank line if the author left any."""
    BLANK = auto()
    """A line end and a blank line."""


@dataclass(frozen=True, slots=True)
class Leaf:
    """A token or a whole text. Comments are found in the source, between one leaf and the next."""

    text: str
    start: int
    end: int
    lines: tuple[str, ...] = ()
    """The further lines of a text, to be indented under the line on which it starts."""


@dataclass(frozen=True, slots=True)
class Comments:
    """The comments before a closing bracket, which are indented with what is inside."""

    before: int


@dataclass(frozen=True, slots=True)
class Indent:
    body: Document


@dataclass(frozen=True, slots=True)
class Group:
    """On one line if it fits and holds no comment, else broken at each of its own marks."""

    body: Document
    tail: Document = ""
    """Follows the body, indented if that is broken. Only its start has to fit on the line."""


Document: TypeAlias = "str | Mark | Leaf | Comments | Indent | Group | list[Document]"


def atoms(document: Document) -> Iterator[str | Mark | Leaf | Comments]:
    pending = [document]
    while pending:
        match pending.pop():
            case list(parts):
                pending += reversed(parts)
            case Group(body, tail):
                pending += tail, body
            case Indent(body):
                pending.append(body)
            case atom:
                yield atom


def flat(document: Document) -> str:
    """A document with no group broken."""
    return "".join(map(flat_text, atoms(document)))


def flat_text(atom: str | Mark | Leaf | Comments) -> str:
    if isinstance(atom, Leaf):
        return "\n".join([atom.text, *atom.lines])
    return atom if isinstance(atom, str) else " " if atom is Mark.SPACE else ""
