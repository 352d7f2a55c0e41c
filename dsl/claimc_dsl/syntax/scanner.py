"""Cuts source into tokens. It refuses nothing: a stray token is the parser's to explain."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

END = "$END"
RESERVED = frozenset({"and", "or", "not", "in", "if", "else", "for", "true", "false", "null"})
CLOSERS = {"(": ")", "[": "]", "?[": "]", "{": "}", "{{": "}}"}


@dataclass(slots=True)
class Token:
    kind: str
    """WORD, DIGITS, QUOTE, CHARS, UNQUOTE, UNCLOSED or END; for punctuation, its text."""
    text: str
    start: int
    end: int
    starts_line: bool = False
    type: str = field(default="", compare=False)
    """Lark's name for the terminal. The parser sets it, since it depends on the context."""


# No possessive groups in this module: before 3.11.5, Python matches them wrongly. Each pattern
# succeeds on its first try, so none backtracks.
# Other languages' operators are single tokens too, so that a message can name them.
_TOKEN = r"""(?:
    (?P<QUOTE>  r?(?:"{3}|'{3}|["']) )
  | (?P<WORD>   [^\W\d]\w* )
  | (?P<DIGITS> [0-9](?:[eE][+-](?=[0-9])|\w|\.(?=[0-9]))* )
  | (?P<SIGN>   [=!]==?|[<>]=|\?[?.\[]|&&|\|\||[=-]>|<>|=[~<]|[:+]=|\*\*|/[/*]|\{%|\$\{|. )
  | \Z
)"""
_IN_CODE = re.compile(r"(?:[ \t\n\f]+|\#[^\n]*)*" + _TOKEN, re.VERBOSE)
_IN_HOLE = re.compile(r"[ \t\n\f]*" + _TOKEN, re.VERBOSE)

# `{{ "{{" }}` is the usual way to write the braces in a template, so there they open no hole.
_PLAIN_BRACES = re.compile(r"""(["'])\{\{\1\s*\}\}""")

_CHARS = {
    "": r"(?:[^{]+|\{(?!\{))*",
    **{q: rf"(?:[^{q}\\{{\n]+|\\.|\{{(?!\{{))*" for q in "\"'"},
    **{q * 3: rf"(?:[^{q}\\{{]+|\\[\s\S]|\{{(?!\{{)|{q}(?!{q}{q}))*" for q in "\"'"},
    **{f"r{q}": rf"[^{q}\n]*" for q in "\"'"},
    **{f"r{q * 3}": rf"(?:[^{q}]+|{q}(?!{q}{q}))*" for q in "\"'"},
}


def scan(source: str, position: int = 0, *, template: bool = False) -> Iterator[Token]:
    """The tokens from `position` on. A template is the inside of a text that has no quotes."""
    quotes = [""] if template else []  # The texts that are open, innermost last.
    braces: list[int] = []  # For each open hole, how many maps are open in it.
    first = position
    while True:
        if len(quotes) > len(braces):
            quote = quotes[-1]
            start, position = position, _match(_chars(quote), source, position).end()
            if position > start:
                yield Token("CHARS", source[start:position], start, position)
            closer = quote.removeprefix("r")
            if source.startswith("{{", position):
                kind, text = "{{", "{{"
                braces.append(0)
            elif closer and source.startswith(closer, position):
                kind, text = "UNQUOTE", closer
                quotes.pop()
            else:
                yield Token("UNCLOSED" if quote else END, "", position, position)
                return
            start, position = position, position + len(text)
            yield Token(kind, text, start, position)
            continue

        found = _match(_IN_HOLE if braces else _IN_CODE, source, position)
        if found.lastgroup is None:
            yield Token(END, "", position, position, True)
            return
        kind = found.lastgroup
        text, start = found[kind], found.start(kind)
        starts_line = position == first or source.find("\n", position, start) >= 0
        if kind == "QUOTE" and braces[-1:] == [0] and _PLAIN_BRACES.match(source, start):
            yield Token(kind, text, start, start + 1, starts_line)
            yield Token("CHARS", "{{", start + 1, start + 3)
            kind, start, starts_line = "UNQUOTE", start + 3, False
        elif kind == "QUOTE":
            quotes.append(text)
        elif kind == "SIGN":
            if braces and braces[-1] == 0 and source.startswith("}}", start):
                text = "}}"
                braces.pop()
            elif braces:
                braces[-1] += (text == "{") - (text == "}")
            kind = text
        position = start + len(text)
        yield Token(kind, text, start, position, starts_line)


@cache
def _chars(quote: str) -> re.Pattern[str]:
    return re.compile(_CHARS[quote])


def _match(pattern: re.Pattern[str], source: str, position: int) -> re.Match[str]:
    found = pattern.match(source, position)
    assert found, "each pattern matches anywhere"
    return found


def is_name(word: str) -> bool:
    """Whether `word` can be declared. Two names that Python would take for one can't both be."""
    return (
        word not in RESERVED
        and word.isidentifier()
        and (word.isascii() or (_is_word(word) and unicodedata.is_normalized("NFKC", word)))
    )


def _is_word(word: str) -> bool:
    return re.fullmatch(r"[^\W\d]\w*", word) is not None
