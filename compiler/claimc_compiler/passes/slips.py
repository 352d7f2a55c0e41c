"""Warns of what is legal, but hardly ever what its author meant."""

from collections.abc import Iterator

from claimc_compiler.codes import Slip
from claimc_compiler.program import Program, Symbol
from claimc_compiler.terms import Call, Comprehension, Op, Term, outline, walk
from claimc_compiler.types import ANY
from claimc_dsl.diagnostics import Diagnostic


def check_slips(program: Program) -> Iterator[Diagnostic]:
    reported = {problem.span for problem in program.diagnostics}
    for term in (term for term in program.terms() if isinstance(term, Op)):
        if term.span not in reported and (why := never_found(program, term)):
            message = f"`{outline(term.args[1])}` is never in this list"
            help = "nothing is converted by itself; use `number(x)` or `text(x)` on one side"
            yield Slip.NEVER_FOUND.at(term.span, message, why, help)
    for symbol in program.symbols:
        if symbol.kind == "secret" and symbol.value is not None:
            yield from _repeated_canary(symbol, symbol.value)


def never_found(program: Program, term: Op) -> str | None:
    """Why a search in a list can't succeed, if its types show that."""
    if term.op not in ("contains", "icontains"):
        return None
    whole, item = (program.types.get(arg, ANY) for arg in term.args)
    if not whole.is_only("list") or item.is_only("null") or whole.items.may_be(*item.kinds):
        return None
    return f"this looks for {item.noun}, but each item is {whole.items.noun}"


def _repeated_canary(secret: Symbol, value: Term) -> Iterator[Diagnostic]:
    elements = (term.element for term in walk(value) if isinstance(term, Comprehension))
    if repeats := _canaries(value)[1:] or _canaries(*elements):
        yield Slip.SAME_CANARY.at(
            repeats[0].span,
            f"each `canary()` in `{secret.name}` gives the same code",
            "not a new one",
            "a canary comes from its secret's name, so declare a `secret` for each",
        )


def _canaries(*terms: Term) -> list[Term]:
    return [t for t in walk(*terms) if isinstance(t, Call) and t.builtin.name == "canary"]
