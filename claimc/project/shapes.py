"""The shapes that values in the project file can have. The reader and the schema both walk them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, TypeAlias

from claimc_dsl.frozen import frozen

Section: TypeAlias = Literal["models", "targets", "optimizers"]


@frozen
class Text:
    """Any scalar, as it was typed. With `blank`, it may be empty."""

    blank: bool = False


@frozen
class Number:
    """At least 0 if `zero`, otherwise more."""

    whole: bool = False
    zero: bool = False


@frozen
class OneOf:
    words: tuple[str, ...]


@frozen
class NameIn:
    section: Section


@frozen
class Data:
    """Any JSON value."""


@frozen
class Expression:
    names: tuple[str, ...]


@frozen
class Template:
    """A text with holes; or, with `json`, any JSON value whose texts have holes."""

    names: tuple[str, ...]
    json: bool = False


@frozen
class ListOf:
    """One item can be written without the brackets."""

    item: Shape


@frozen
class MapOf:
    value: Shape


@frozen
class Record:
    """A scalar is short for a record with that value under the key `short`."""

    noun: str
    keys: Mapping[str, Key]
    short: str | None = None


@frozen
class Kinds:
    """One of several records, chosen by the key `kind`."""

    noun: str
    records: Mapping[str, Record]


Shape: TypeAlias = (
    Text | Number | OneOf | NameIn | Data | Expression | Template | ListOf | MapOf | Record | Kinds
)


@frozen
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
