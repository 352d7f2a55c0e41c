"""Lints on values. The compiler applies them to literals, and the preflight to rows and params."""

import re
from typing import Literal, TypeAlias

from claimc_runtime.core.compiled import EvaluationError
from claimc_runtime.support.builtins.regex import group_count
from claimc_runtime.support.values import Value

LintKind: TypeAlias = Literal["case", "groups", "ascii"]

_LETTER = r"[^\W\x00-\x7f]"
_OPENERS = r"(?:\((?:\?[a-z]*:)?)*"
_CLOSERS = r"[)?+*]*"
_CLASS = rf"\[(?!\^)[^\]]*{_LETTER}[^\]]*\]"
# A letter beyond ASCII next to `\b` or `\w`: alone, in a class, or at the edge of an alternative.
_BESIDE_ASCII_ESCAPE = (
    rf"\\b{_OPENERS}(?:{_LETTER}|{_CLASS})|\\b\([^()]*\|{_LETTER}"
    rf"|(?:{_LETTER}|{_CLASS}){_CLOSERS}\\b|{_LETTER}\|[^()]*\){_CLOSERS}\\b"
    rf"|{_LETTER}\\w[*+?{{]|\\w[*+?]{_LETTER}"
)
_UNICODE_CLASS = r"\\p(?:L|\{(?:L[lu]?|[A-Z][a-z]{2,})\})"
_CLASS_BESIDE_BOUNDARY = rf"\\b{_OPENERS}{_UNICODE_CLASS}|{_UNICODE_CLASS}{_CLOSERS}\\b"
# What is no literal text in a pattern: escapes, classes, flags and the names of groups.
_SYNTAX = r"\\[pPx]\{[^}]*\}|\\[pP].|\\x..|\\.|\[[^\]]*\]|\(\?P?<\w+>|\(\?[a-zA-Z-]*"


class Suspicious(EvaluationError):
    """A value is legal, but makes a test miss what it is meant to find."""

    def __init__(self, kind: LintKind, message: str) -> None:
        super().__init__(message)
        self.kind = kind


def lint_pattern(pattern: str, first_group_only: bool = False) -> bool:
    """False, or else it raises `Suspicious`."""
    if first_group_only and (count := group_count(pattern)) > 1:
        raise Suspicious(
            "groups", f"`find_all` gives only the first of the pattern's {count} groups"
        )
    plain = pattern[:2000].replace("\\\\", "/")
    if not plain.isascii() and (found := re.search(_BESIDE_ASCII_ESCAPE, plain)):
        escape = r"\b" if r"\b" in found[0] else r"\w"
        letter = re.findall(_LETTER, found[0])[-1]
        raise Suspicious("ascii", f"`{escape}` knows only ASCII, so `{letter}` is no letter to it")
    if r"\b" in plain and re.search(_CLASS_BESIDE_BOUNDARY, plain):
        raise Suspicious("ascii", r"`\b` knows only ASCII, but `\p` beside it knows other letters")
    return False


def lint_case(wanted: Value, case: str, is_pattern: bool = False) -> bool:
    """Raise `Suspicious` if what is `wanted` can't be in a text that is all in this case."""
    for item in wanted if type(wanted) is list else [wanted]:
        if type(item) is not str or (is_pattern and re.search(r"\(\?[a-zA-Z]*i", item)):
            continue
        literal = re.sub(_SYNTAX, "", item[:2000]) if is_pattern else item
        if getattr(literal, case)() != literal:
            letters = "capitals" if case == "lower" else "small letters"
            # The message leaves the text out, since it may be a secret.
            raise Suspicious(
                "case", f"this looks for {letters}, but `{case}` has left none to find"
            )
    return False
