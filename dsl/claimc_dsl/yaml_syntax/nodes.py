"""The three shapes of YAML. As in the syntax tree, positions stay out of equality."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from claimc_dsl.codes import repeated_key
from claimc_dsl.diagnostics import Diagnostic
from claimc_dsl.spans import Span


@dataclass(frozen=True, slots=True)
class Scalar:
    text: str
    quoted: bool
    """Whether it is text whatever it looks like: it is in quotes, or a block after `|` or `>`."""
    span: Span = field(compare=False)
    written: str = field(default="", compare=False, repr=False)
    """What the file has at `span`: with quotes, escapes and indents."""
    after: str = field(default="", compare=False, repr=False)
    """For a plain scalar, the next two characters on its line, which show what ended it."""
    comment: Scalar | None = field(default=None, compare=False, repr=False)
    """The comment that ends a plain scalar, from its `#`, if it has something like a hole."""

    @property
    def empty(self) -> bool:
        """Whether nothing at all was written."""
        return not (self.text or self.quoted)


@dataclass(frozen=True, slots=True)
class Sequence:
    items: tuple[Node, ...]
    span: Span = field(compare=False)


@dataclass(frozen=True, slots=True)
class Mapping:
    entries: tuple[tuple[Scalar, Node], ...]
    span: Span = field(compare=False)

    def get(self, key: str) -> Node | None:
        return next((value for name, value in self.entries if name.text == key), None)


Node: TypeAlias = Scalar | Sequence | Mapping


def walk(node: Node) -> Iterator[Node]:
    """`node` and every value inside it, parents first."""
    yield node
    if isinstance(node, Sequence):
        for item in node.items:
            yield from walk(item)
    elif isinstance(node, Mapping):
        for _, value in node.entries:
            yield from walk(value)


def repeated_keys(keys: Iterable[Scalar]) -> Iterator[Diagnostic]:
    seen: dict[str, Scalar] = {}
    for key in keys:
        if key.text in seen:
            yield repeated_key(key.text, key.span, seen[key.text].span)
        else:
            seen[key.text] = key
