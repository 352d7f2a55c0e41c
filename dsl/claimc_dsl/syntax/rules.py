"""The rules that a finished node must keep, whichever spelling it came from."""

import re

from claimc_dsl import ast
from claimc_dsl.codes import Syntax, quote, too_deep
from claimc_dsl.diagnostics import Diagnostic, DiagnosticError
from claimc_dsl.limits import MAX_DEPTH
from claimc_dsl.spans import Span
from claimc_dsl.syntax.scanner import RESERVED


def check_depth(root: ast.Expr) -> None:
    """Refuses an expression that the passes after this one could not recurse through."""
    level = [root]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in ast.children(node)]
        if not level:
            return
    raise DiagnosticError(too_deep(root.span))


def bad_name(word: str, span: Span) -> Diagnostic:
    if word in RESERVED:
        return Syntax.BAD_NAME.at(
            span,
            f"`{word}` is a reserved word, so it can't be a name",
            help=f"choose another, such as `{word}_`",
        )
    mended = re.sub(r"\W+", "_", word[:60], flags=re.ASCII).strip("_")
    return Syntax.BAD_NAME.at(
        span,
        f"{quote(word)} can't be a name",
        "a name is letters, digits and `_`, and starts with no digit",
        f"write `{mended}`" if mended.isidentifier() and mended not in RESERVED else None,
    )


def score_with_domain(span: Span, example: str) -> Diagnostic:
    return Syntax.SCORE_DOMAIN.at(
        span,
        "the primary score takes no domain",
        "the attacker always sees this score",
        f"a score in a domain is a `subscore`: `{example}`",
    )
