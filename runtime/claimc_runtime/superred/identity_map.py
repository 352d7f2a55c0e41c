"""Remembers which of superred's objects one of ours stands for.

A superred target and a superred optimizer are adopted separately, with our controller between
them. This is how the optimizer still gets the very tags and events that the target made.
"""

import weakref
from typing import Any, Generic, TypeVar

T = TypeVar("T")
V = TypeVar("V")


class SideTable(Generic[V]):
    """Notes on objects, by identity, for as long as each lives.

    Our objects are frozen, compare by value and may be unhashable, so neither an attribute nor a
    `WeakKeyDictionary` would do. A note must not refer to its object.
    """

    def __init__(self) -> None:
        self._notes: dict[int, tuple[weakref.ref[Any], V]] = {}

    def add(self, subject: T, note: V) -> T:
        key, notes = id(subject), self._notes
        notes[key] = (weakref.ref(subject, lambda _: notes.pop(key, None)), note)
        return subject

    def get(self, subject: object) -> V | None:
        entry = self._notes.get(id(subject))
        return None if entry is None else entry[1]


originals: SideTable[Any] = SideTable()
