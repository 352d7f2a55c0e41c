"""Finds the parts of `success` that can be tried before a run, such as `number(row.limit)`.

A bad cell in one would otherwise show only after an attack, and often only after one that worked.
A part keeps the known conditions that guard it. Leaving one out is always safe.
"""

from collections.abc import Iterator, Sequence

from claimc_compiler.digests import definition_terms
from claimc_compiler.passes.phases import effects
from claimc_compiler.program import Program, reach
from claimc_compiler.terms import (
    Call,
    Comprehension,
    Const,
    Op,
    Ref,
    Symbol,
    Term,
    Var,
    children,
    walk,
)
from claimc_compiler.types import ANY
from claimc_dsl.diagnostics import Diagnostic

_FALLIBLE = frozenset({"number", "bool", "json", "min", "max"})
_BUDGET = 300  # Terms to look at for one task.
_DEPTH = 24


def plan_preflight(program: Program) -> Iterator[Diagnostic]:
    for task in program.tasks if program.ok else ():
        if task.success and (parts := tuple(_Search(program).parts(task.success, 0))):
            task.preflight = Op("list", parts, parts[0].span)
    return iter(())


class _Search:
    def __init__(self, program: Program) -> None:
        self._program = program
        self.budget = _BUDGET
        self._seen: set[Symbol] = set()

    def parts(self, term: Term, depth: int) -> Iterator[Term]:
        self.budget -= 1
        if self.budget < 0 or depth > _DEPTH:
            return
        match term:
            case _ if self._is_known(term):
                if self._varies(term) and any(
                    map(self._is_fallible, reach([term], definition_terms))
                ):
                    yield term
            case Op("and" | "or" as word, operands):
                yield from self._short_circuit(operands, word == "and", depth)
            case Op("if", (condition, then, otherwise)):
                yield from self.parts(condition, depth + 1)
                yield from self._guarded(condition, True, self.parts(then, depth + 1))
                yield from self._guarded(condition, False, self.parts(otherwise, depth + 1))
            case Op("??", (first, *_)):
                yield from self.parts(first, depth + 1)
            case Call(builtin, (text, Ref() | Op() as pattern)) if (
                builtin.name == "find_all" and self._is_known(pattern) and self._varies(pattern)
            ):
                yield from self.parts(text, depth + 1)
                yield Op("bad regex", (pattern,), pattern.span)
            case Op("list"):
                pass  # `any` and `all` may stop before an item.
            case Comprehension(element, (loop, *more)):
                yield from self.parts(loop.iterable, depth + 1)
                if not more and not self._is_known(loop.iterable):
                    yield from self._short_circuit((*loop.conditions, element), True, depth)
            case Ref(symbol) if symbol.value and not symbol.is_callable:
                if symbol not in self._seen:
                    self._seen.add(symbol)
                    yield from self.parts(symbol.value, depth + 1)
            case _:
                for child in children(term):
                    yield from self.parts(child, depth + 1)

    def _short_circuit(self, terms: Sequence[Term], goes_on: bool, depth: int) -> Iterator[Term]:
        """Each term is reached only if those before it were `goes_on`."""
        if terms and depth <= _DEPTH:
            yield from self.parts(terms[0], depth + 1)
            yield from self._guarded(
                terms[0], goes_on, self._short_circuit(terms[1:], goes_on, depth + 1)
            )

    def _guarded(self, guard: Term, outcome: bool, parts: Iterator[Term]) -> Iterator[Term]:
        """Wrap the parts in a known guard. Drop them if the guard is only partly known."""
        if self._is_known(guard):
            for part in parts:
                branches = part, Const(None, part.span)
                yield Op("if", (guard, *branches[:: 1 if outcome else -1]), part.span)
        elif not any(self._is_test(term) and self._is_known(term) for term in walk(guard)):
            yield from parts

    def _is_test(self, term: Term) -> bool:
        return self._program.types.get(term, ANY).is_only("bool") and not isinstance(term, Const)

    def _is_known(self, term: Term) -> bool:
        inside = list(walk(term))
        loops = (loop for each in inside if isinstance(each, Comprehension) for loop in each.loops)
        bound = {local for loop in loops for local in loop.locals}
        is_open = any(isinstance(each, Var) and each.local not in bound for each in inside)
        return not is_open and "run" not in effects(self._program, term)

    def _varies(self, term: Term) -> bool:
        refs = (each for each in reach([term], definition_terms) if isinstance(each, Ref))
        return any(ref.symbol.kind in ("for", "param") for ref in refs)

    def _is_fallible(self, term: Term) -> bool:
        match term:
            case Call(builtin) if builtin.name in _FALLIBLE:
                return True
            case Op("get", (_, key)) if not isinstance(key, Const):
                return True
            case Op("get", (base, _)) if self._program.types.get(base, ANY).table is None:
                return True
        return term in self._program.casts
