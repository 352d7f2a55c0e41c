"""Turns the text of a spec, in either spelling, into one syntax tree."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from claimc_dsl.parsing import parse, parse_expression, parse_template

__all__ = ["parse", "parse_expression", "parse_template"]


def __getattr__(name: str) -> object:
    # Much of claimc needs only spans and diagnostics, and should not pay for a parser.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from claimc_dsl import parsing

    return getattr(parsing, name)
