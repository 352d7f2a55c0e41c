"""What the characters of a text literal mean: its indent, its escapes and its holes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from os.path import commonprefix

from claimc_dsl import ast
from claimc_dsl.codes import Syntax, quote
from claimc_dsl.diagnostics import Diagnostic
from claimc_dsl.source import Locate
from claimc_dsl.syntax.scanner import Token

# `\b` is left out on purpose: in a pattern it would silently be a backspace, and never match.
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "f": "\f", "0": "\0", "\n": "", "": ""} | {
    char: char for char in "\\\"'{}"
}
_ESCAPE = re.compile(
    r"""\\(?:
        u(?P<high>[dD][89abAB][0-9a-fA-F]{2}) \\u(?P<low>[dD][c-fC-F][0-9a-fA-F]{2})
      | (?P<code> x[0-9a-fA-F]{2} | u[0-9a-fA-F]{4} | U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4} )
      | (?P<char> 0[0-9] | . | \Z )
    )""",
    re.VERBOSE | re.DOTALL,
)
_TEMPLATE_TAG = re.compile(
    r"\\.|(?P<tag>\{%[-+]?\s{0,8}(?:end)?(?:if|elif|else|for|set|raw|include|macro|block)\b"
    r"[^\n]{0,200}?%\})"
)


def join(parts: Iterable[str | ast.Expr]) -> tuple[str | ast.Expr, ...]:
    """The parts of a `Text`. A hole with only plain text in it, `{{ "{{" }}`, is that text."""
    flat = (
        part.literal if isinstance(part, ast.Text) and part.literal is not None else part
        for part in parts
    )
    joined: list[str | ast.Expr] = []
    for plain, run in groupby(flat, lambda part: isinstance(part, str)):
        if plain:
            joined.append("".join(map(str, run)))
        else:
            joined += run
    return tuple(part for part in joined if part != "")


def dedent(pieces: Sequence[str]) -> list[str]:
    """Strips a text in triple quotes, given as the pieces before, between and after its holes."""
    split = without_margin(pieces)
    first, last = split[0], split[-1]
    opens_blank = len(first) > 1 and is_blank(first[0])
    if len(last) > 1 and is_blank(last[-1]):
        del last[-1]
    if opens_blank:
        del first[0]
    return ["\n".join(lines) for lines in split]


def without_margin(pieces: Sequence[str]) -> list[list[str]]:
    """The lines of each piece, less their common indent. The line of the quotes has none."""
    split = [piece.split("\n") for piece in pieces]
    indents = [
        line[: len(line) - len(line.lstrip(" \t"))]
        for lines in split
        for number, line in enumerate(lines[1:], 2)
        if not is_blank(line) or (number == len(lines) and lines is not split[-1])
    ]
    margin = commonprefix(indents)  # noqa: RUF071 (by character is what is wanted)
    for lines in split:
        lines[1:] = [
            line[len(margin) :] if indents and line.startswith(margin) else "" for line in lines[1:]
        ]
    return split


def is_blank(line: str) -> bool:
    return not line.strip(" \t")


def unescape(piece: str) -> str:
    """An unknown escape stays as it is, so that its error causes no others."""

    def replacement(escape: re.Match[str]) -> str:
        meaning = _meaning(escape)
        return escape[0] if meaning is None else meaning

    return _ESCAPE.sub(replacement, piece)


def _meaning(escape: re.Match[str]) -> str | None:
    if escape["high"]:
        return bytes.fromhex(escape["high"] + escape["low"]).decode("utf-16-be")
    if escape["code"]:
        return chr(int(escape["code"][1:], 16))
    return _ESCAPES.get(escape["char"])


def bad_escapes(chars: Token, locate: Locate) -> Iterator[Diagnostic]:
    """The first unknown escape: one `r` mends them all."""
    for found in _ESCAPE.finditer(chars.text):
        if _meaning(found) is None:
            digits = {"x": "two", "u": "four", "U": "eight"}.get(found["char"])
            yield Syntax.BAD_ESCAPE.at(
                locate(chars.start + found.start(), chars.start + found.end()),
                f"unknown escape `{found[0]}`",
                f"needs the {digits} hex digits of a character" if digits else "",
                'for a pattern or a path, write raw text: r"..."; for one backslash, write `\\\\`',
            )
            return


def template_tags(chars: Token, locate: Locate, *, escapes: bool) -> Iterator[Diagnostic]:
    """The first whole Jinja tag. Sent as it is, it would test something else than was meant."""
    if "{%" not in chars.text:
        return
    text = chars.text if escapes else chars.text.replace("\\", "/")
    for found in _TEMPLATE_TAG.finditer(text):
        if found["tag"]:
            ours = (
                'repeat with `{{ join([x.name for x in xs], ", ") }}`'
                if re.match(r"\W*(end)?for", found[0])
                else 'choose with `{{ "this" if condition else "that" }}`'
            )
            as_is = (
                'write `\\{%`, or raw text: r"..."' if escapes else 'write `{{ "{%" }}` for `{%`'
            )
            yield Syntax.TEMPLATE_TAG.at(
                locate(chars.start + found.start(), chars.start + found.end()),
                f"a text has holes, but no tags like {quote(chars.text[slice(*found.span())])}",
                "this would not be run",
                f"{ours}\nto send the tag as it is, {as_is}",
            )
            return
