"""The shapes that values in the project file can have. The reader and the schema both walk them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

Section: TypeAlias = Literal["models", "targets", "optimizers"]


@dataclass(frozen=True)
class Text:
    """Any scalar, as it was typed. With `blank`, it may be empty."""

    blank: bool = False


@dataclass(frozen=True)
class Number:
    """At least 0 if `zero`, otherwise more."""

    whole: bool = False
    zero: bool = False


@dataclass(frozen=True)
class OneOf:
    words: tuple[str, ...]


@dataclass(frozen=True)
class NameIn:
    section: Section


@dataclass(frozen=True)
class Data:
    """Any JSON value."""


@dataclass(frozen=True)
class Expression:
    names: tuple[str, ...]


@dataclass(frozen=True)
class Template:
    """A text with holes; or, with `json`, any JSON value whose texts have holes."""

    names: tuple[str, ...]
    json: bool = False


@dataclass(frozen=True)
class ListOf:
    """One item can be written without the brackets."""

    item: Shape


@dataclass(frozen=True)
class MapOf:
    value: Shape


@dataclass(frozen=True)
class Record:
    """A scalar is short for a record with that value under the key `short`."""

    noun: str
    keys: Mapping[str, Key]
    short: str | None = None


@dataclass(frozen=True)
class Kinds:
    """One of several records, chosen by the key `kind`."""

    noun: str
    records: Mapping[str, Record]


Shape: TypeAlias = (
    Text | Number | OneOf | NameIn | Data | Expression | Template | ListOf | MapOf | Record | Kinds
)


@dataclass(frozen=True)
class Key:
    """`variables`: `${NAME}` is read here. `matters`: a stored result depends on it.

    `aliases` are what other tools call it; they are errors that name this key.
    """

    shape: Shape
    doc: str
    required: bool = False
    variables: bool = False
    matters: bool = True
    aliases: tuple[str, ...] = ()
