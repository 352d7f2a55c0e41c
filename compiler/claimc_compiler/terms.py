"""Expressions once their names are resolved. Every later pass works on these few forms.

Terms compare by identity, so a pass can keep what it learns about one in a dict.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias, assert_never

from claimc_dsl.spans import Span
from claimc_runtime.support.builtins.registry import Builtin
from claimc_runtime.support.values import show

if TYPE_CHECKING:
    from claimc_compiler.program import DataFile, Symbol

Operator: TypeAlias = Literal[
    "fill", "list", "map",  # a text with holes; `map` alternates keys and values
    "get", "get?", "slice", "from",  # `from` is a slice with no end
    "negate", "+", "-", "*", "/", "%", "??",
    "==", "!=", "<", "<=", ">", ">=", "contains", "icontains", "matches",
    "not", "and", "or", "if",  # `if` has its condition first
    "matches all", "bad regex",  # only in what the vacuity and rehearsal passes derive
]  # fmt: skip
OutcomeName: TypeAlias = Literal["success", "score", "inconclusive"]


@dataclass(eq=False, slots=True)
class Local:
    """A function's parameter, a comprehension's variable, or a field of a matcher's candidate."""

    name: str
    span: Span
    of_candidate: bool = False


@dataclass(eq=False, slots=True)
class Const:
    value: str | int | float | bool | None
    span: Span


@dataclass(eq=False, slots=True)
class Var:
    local: Local
    span: Span


@dataclass(eq=False, slots=True)
class Ref:
    """A declared name. It has `args` if it is a `fn`, or a `read` with parameters."""

    symbol: Symbol
    args: tuple[Term, ...]
    span: Span


@dataclass(eq=False, slots=True)
class Outcome:
    """What the task at hand decides. A file-level statement means each task's own."""

    name: OutcomeName
    span: Span


@dataclass(eq=False, slots=True)
class Data:
    file: DataFile
    span: Span


@dataclass(eq=False, slots=True)
class Call:
    builtin: Builtin
    args: tuple[Term, ...]
    span: Span


@dataclass(eq=False, slots=True)
class Op:
    op: Operator
    args: tuple[Term, ...]
    span: Span


@dataclass(eq=False, slots=True)
class Loop:
    locals: tuple[Local, ...]
    iterable: Term
    conditions: tuple[Term, ...]


@dataclass(eq=False, slots=True)
class Comprehension:
    element: Term
    loops: tuple[Loop, ...]
    span: Span


@dataclass(eq=False, slots=True)
class Invalid:
    """Stands where an error was reported, so that the passes can go on and add no echo of it."""

    args: tuple[Term, ...]
    span: Span


Term: TypeAlias = Const | Var | Ref | Outcome | Data | Call | Op | Comprehension | Invalid


def children(term: Term) -> tuple[Term, ...]:
    match term:
        case Op() | Ref() | Call() | Invalid():
            return term.args
        case Const() | Var() | Outcome() | Data():
            return ()
        case Comprehension(element, loops):
            return *(part for loop in loops for part in (loop.iterable, *loop.conditions)), element
        case _:
            assert_never(term)


def walk(*terms: Term) -> Iterator[Term]:
    """The terms and everything inside them, in the order of reading."""
    pending = list(reversed(terms))
    while pending:
        term = pending.pop()
        yield term
        pending += reversed(children(term))


def outline(term: Term) -> str:
    """A term in a few words, for messages: `state.inbox[0]`, `first(...)`."""
    match term:
        case Var(Local(name)) | Outcome(name):
            return name
        case Ref(symbol, args):
            return symbol.name + ("(...)" if args else "")
        case Call(builtin, args):
            return builtin.name + ("" if builtin.is_value else "(...)" if args else "()")
        case Op("get" | "get?" as op, (value, key)):
            mark = op.removeprefix("get")
            if isinstance(key, Const) and isinstance(key.value, str) and key.value.isidentifier():
                return f"{outline(value)}{mark}.{key.value}"
            return f"{outline(value)}{mark}[{outline(key)}]"
        case Const(value):
            return show(value, 30)
    return "(...)"
