"""The numbers that a file may hold: finite, and short enough to compute with."""

import math

from claimc_dsl.codes import Syntax, quote
from claimc_dsl.diagnostics import DiagnosticError
from claimc_dsl.limits import MAX_NUMBER_LENGTH
from claimc_dsl.spans import Span


def read_number(digits: str, span: Span) -> int | float:
    """The value of a well-formed number."""
    if len(digits) > MAX_NUMBER_LENGTH:
        problem = f"this number is longer than {MAX_NUMBER_LENGTH} characters"
    elif digits.lstrip("-").replace("_", "").isdigit():
        return int(digits)
    elif math.isfinite(value := float(digits)):
        return value
    else:
        problem = f"{quote(digits)} is too large for a number"
    raise DiagnosticError(Syntax.BAD_NUMBER.at(span, problem, help="if it is text, quote it"))
