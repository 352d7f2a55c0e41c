"""Finds equivalent mutants: those that no input could tell from the original.

Both versions are evaluated on unknown inputs, along every path. It understands logic, comparisons
with a literal, lengths, `any` and `all`. Anything else is an unknown of its own, so a mutant that
can differ is never called equivalent, though one that can't may be missed.
"""

import math
import operator
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

from claimc_dsl import ast

_MAX_STEPS = 50_000
_EXACT = 2**50  # Below this, a float can tell a whole number from its neighbours.
_OTHER = object()  # Any value that is not among the constants.
_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def equivalent(
    original: ast.Expr,
    mutant: ast.Expr,
    lets: tuple[Mapping[str, ast.Expr], Mapping[str, ast.Expr]] = ({}, {}),
    changed: Collection[str] = (),
) -> bool:
    """`lets` are each side's definitions, and `changed` the names that depend on the mutation."""
    inputs = _Inputs([node for root in (original, *lets[0].values()) for node in ast.walk(root)])
    before, after = (_Evaluator(inputs, lets[side], changed, side) for side in (0, 1))

    def agree() -> bool:
        one, other = before.value(original), after.value(mutant)
        if isinstance(one, bool) or isinstance(other, bool):
            return before.truth(original) == after.truth(mutant)
        return one == other

    try:
        while agree():
            if not inputs.next_path():
                return True
    except (_TooManyPathsError, RecursionError):
        pass
    return False


def _is_constant(node: ast.Expr) -> bool:
    """Whether it is null, or a text without holes."""
    return isinstance(node, ast.Null) or (isinstance(node, ast.Text) and node.literal is not None)


class _TooManyPathsError(Exception):
    pass


class _Inputs:
    """The values that each unknown may still have on the current path. Paths go depth first."""

    def __init__(self, nodes: Sequence[ast.Expr]) -> None:
        self.constants = {_OTHER, *filter(_is_constant, nodes)}
        literals = (node.value for node in nodes if isinstance(node, ast.Number))
        points = {0, 1, *(each for each in literals if abs(each) < _EXACT)}
        sides = (-math.inf, math.inf)
        self.numbers = points | {math.nextafter(each, side) for each in points for side in sides}
        near = {math.floor(each) + step for each in points for step in (-1, 0, 1)}
        self.lengths = {each for each in near if each >= 0}
        self.steps = 0
        self._possible: dict[Hashable, list[Any]] = {}
        self._path: list[bool] = []
        self._depth = 0

    def test(self, unknown: Hashable, values: Iterable[Any], holds: Callable[[Any], bool]) -> bool:
        possible = self._possible.setdefault(unknown, list(values))
        outcomes = set(map(holds, possible))
        if len(outcomes) == 1:
            return outcomes.pop()
        if self._depth == len(self._path):
            self._path.append(False)
        outcome = self._path[self._depth]
        self._depth += 1
        self._possible[unknown] = [value for value in possible if holds(value) == outcome]
        return outcome

    def flag(self, unknown: Hashable) -> bool:
        return self.test(("flag", unknown), (False, True), bool)

    def next_path(self) -> bool:
        while self._path and self._path[-1]:
            self._path.pop()
        if self._path:
            self._path[-1] = True
        self._possible, self._depth = {}, 0
        return bool(self._path)


class _Evaluator:
    def __init__(
        self, inputs: _Inputs, lets: Mapping[str, ast.Expr], changed: Collection[str], side: int
    ) -> None:
        self._inputs = inputs
        self._lets = lets
        self._changed = changed
        self._side = side

    def value(self, node: ast.Expr) -> Hashable:
        """A bool, or for any other value, the expression that gives it."""
        match node := self._resolved(node):
            case ast.Choice(
                ast.Compare("<" | "<=" | ">" | ">=" as op, left, right), then, other
            ) if (then, other) in (
                (left, right),
                (right, left),
            ):  # The larger or smaller of two: where they are equal, either will do.
                return op[0], self._unknown(left), self._unknown(right), then == left
            case ast.Choice(condition, then, otherwise):
                return self.value(then if self.truth(condition) else otherwise)
            case ast.Bool() | ast.Not() | ast.Logic() | ast.Compare():
                return self.truth(node)
            case ast.Call(ast.Name("any" | "all")):
                return self.truth(node)
        return self._unknown(node)

    def truth(self, node: ast.Expr) -> bool:
        match node := self._resolved(node):
            case ast.Bool(value):
                return value
            case ast.Not(operand):
                return not self.truth(operand)
            case ast.Logic(op, operands):
                return (all if op == "and" else any)(map(self.truth, operands))
            case ast.Choice(condition, then, otherwise):
                return self.truth(then if self.truth(condition) else otherwise)
            case ast.Compare("==" | "!=" as op, left, right):
                return self._equal(self._resolved(left), self._resolved(right)) == (op == "==")
            case ast.Compare(op, left, right) if op in _OPERATORS:
                return self._compare(_OPERATORS[op], self._resolved(left), self._resolved(right))
            case ast.Call(ast.Name("any" | "all" as word), (items,)):
                return self._quantifier(word, self._resolved(items))
        return self._inputs.flag(self._unknown(node))

    def _equal(self, left: ast.Expr, right: ast.Expr) -> bool:
        for unknown, known in (left, right), (right, left):
            if _is_constant(known) and not _is_constant(unknown):
                return self._is(unknown, known)
            if isinstance(known, ast.Number) and not self._is(unknown, _OTHER):
                return False
        return self._compare(operator.eq, left, right)

    def _is(self, node: ast.Expr, constant: object) -> bool:
        if isinstance(node, ast.Number) or (
            isinstance(node, ast.Call) and node.function.text == "len"
        ):
            return constant is _OTHER
        unknown = "constant", self._unknown(node)
        return self._inputs.test(unknown, self._inputs.constants, lambda value: value == constant)

    def _compare(self, holds: Callable[[Any, Any], bool], left: ast.Expr, right: ast.Expr) -> bool:
        match left, right:
            case ast.Number(first), ast.Number(second):
                return holds(first, second)
            case _, ast.Number(number) if abs(number) < _EXACT:
                return self._number(left, lambda value: holds(value, number))
            case ast.Number(number), _ if abs(number) < _EXACT:
                return self._number(right, lambda value: holds(number, value))
        pair = self._unknown(left), self._unknown(right)
        return self._inputs.test(("order", pair), (-1, 0, 1), lambda order: holds(order, 0))

    def _number(self, node: ast.Expr, holds: Callable[[float], bool]) -> bool:
        match node:
            case ast.Call(ast.Name("len"), (items,)):
                return self._length(items, holds)
        return self._inputs.test(("number", self._unknown(node)), self._inputs.numbers, holds)

    def _length(self, node: ast.Expr, holds: Callable[[int], bool]) -> bool:
        match node := self._resolved(node):
            case ast.List(items):
                return holds(len(items))
            case ast.Comprehension(_, (ast.Loop(_, iterable, ()),)):
                return self._length(iterable, holds)
            case ast.Comprehension(_, loops) if self._length(loops[0].iterable, lambda n: n == 0):
                return holds(0)
        return self._inputs.test(("length", self._unknown(node)), self._inputs.lengths, holds)

    def _quantifier(self, word: str, items: ast.Expr) -> bool:
        if isinstance(items, ast.List):
            return (all if word == "all" else any)(map(self.truth, items.items))
        if self._length(items, lambda length: length == 0):
            return word == "all"
        # How many of the items are true: none, some or all.
        shares: Sequence[float] = (0, 1) if self._length(items, lambda n: n == 1) else (0, 0.5, 1)
        least = 1 if word == "all" else 0.5
        return self._inputs.test(("share", self._unknown(items)), shares, lambda s: s >= least)

    def _resolved(self, node: ast.Expr) -> ast.Expr:
        self._inputs.steps += 1
        if self._inputs.steps > _MAX_STEPS:
            raise _TooManyPathsError
        if isinstance(node, ast.Name) and node.text in self._lets:
            return self._resolved(self._lets[node.text])
        return node

    def _unknown(self, node: ast.Expr) -> Hashable:
        """The same expression has the same value on both sides, unless it uses a changed name."""
        names = (each.function if isinstance(each, ast.Call) else each for each in ast.walk(node))
        differs = any(isinstance(name, ast.Name) and name.text in self._changed for name in names)
        return node, self._side if differs else None
