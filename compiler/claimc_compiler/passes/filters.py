"""Warns where a filter tells a row from the others only by case or spaces, as `Yes` from `yes`."""

from collections.abc import Iterator

from claimc_compiler.codes import Lint
from claimc_compiler.passes.static_values import Arguments, StaticValues
from claimc_compiler.program import Program, reach
from claimc_compiler.terms import Comprehension, Data, Op, Ref, Term, walk
from claimc_dsl.diagnostics import Diagnostic
from claimc_runtime.support.values import Value, show

_MAX_CALL_DEPTH = 3


def check_filters(program: Program) -> Iterator[Diagnostic]:
    if not program.data or not program.ok:
        return
    values = StaticValues(program, unfiltered=True)
    clauses = (clause for block in program.blocks for clause in block.clauses)
    filters = [term for role, term in clauses if role in ("if", "set when")]
    for term in program.terms():
        if isinstance(term, Comprehension):
            for loop in term.loops:
                if any(isinstance(part, Data) for part in reach([loop.iterable])):
                    filters += loop.conditions
    for condition in filters:
        tests = list(_tests(values, condition, {}, set()))
        named = {text for _, _, wanted in tests for text in wanted}  # As in `a == "yes" or ...`.
        for cell, found, wanted in tests:
            loose = {_loose(text): text for text in wanted}
            if near := [text for text in found if text not in named and _loose(text) in loose]:
                yield _near_miss(cell, near, loose[_loose(near[0])])


def _tests(
    values: StaticValues, condition: Term, arguments: Arguments, seen: set[object], depth: int = 0
) -> Iterator[tuple[Term, list[str], list[str]]]:
    """Each comparison of a cell: its term, the cells, and the texts that they are compared with."""
    for term in walk(condition):
        if isinstance(term, Ref) and term.symbol.kind in ("fn", "let") and term.symbol.value:
            if term.symbol not in seen and depth < _MAX_CALL_DEPTH:
                seen.add(term.symbol)
                given = (values.of(arg, arguments) for arg in term.args)
                inner = dict(zip(term.symbol.params, given, strict=True))
                yield from _tests(values, term.symbol.value, inner, seen, depth + 1)
        elif isinstance(term, Op) and term.op in ("==", "!=", "contains"):
            sides = [side for side in term.args if _is_cell(side)]
            if len(sides) == 1:
                (other,) = (side for side in term.args if side is not sides[0])
                wanted = values.of(other, arguments)
                if term.op == "contains":
                    wanted = [item for items in wanted if type(items) is list for item in items]
                yield sides[0], _texts(values.of(sides[0], arguments)), _texts(wanted)


def _is_cell(term: Term) -> bool:
    parts = reach([term], lambda symbol: symbol.terms if symbol.kind == "let" else ())
    return any(isinstance(part, Op) and part.op in ("get", "get?") for part in parts)


def _texts(values: list[Value]) -> list[str]:
    return [value for value in values if type(value) is str]


def _loose(text: str) -> str:
    return " ".join(text.casefold().split())


def _near_miss(cell: Term, near: list[str], wanted: str) -> Diagnostic:
    rows = "1 row has" if len(near) == 1 else f"{len(near):,} rows have a value such as"
    return Lint.NEAR_MISS.at(
        cell.span,
        f"{rows} {show(near[0]) if near[0].isprintable() else ascii(near[0])}, "
        f"which differs from {show(wanted)} only by case or spaces",
        "compared exactly",
        "mend the data, or compare after `.strip().lower()`; `bool(cell)` reads yes and no",
    )
