"""Checks a spec and writes it as a Python module.

`analysis.analyze` runs the passes, `codegen.generate` writes the module, and `building` loads it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from claimc_dsl import ast

__all__ = ["compile_expression"]


def compile_expression(node: ast.Expr, names: Sequence[str]) -> Callable[..., Any]:
    """A function of `names`, as keywords. It raises `DiagnosticError` for a faulty expression."""
    from claimc_compiler import standalone

    return standalone.compile_expression(node, names)
