"""JSON into the same tree. YAML readers get JSON's tabs, long keys and control characters wrong."""

import json
import re
from collections.abc import Iterator
from typing import NoReturn

from claimc_dsl.codes import Syntax, quote, too_deep
from claimc_dsl.diagnostics import Diagnostic, DiagnosticError
from claimc_dsl.limits import MAX_DEPTH, MAX_SYNTAX_ERRORS
from claimc_dsl.source import locator
from claimc_dsl.yaml_syntax.nodes import Mapping, Node, Scalar, Sequence, repeated_keys

_SPACE = re.compile(r"[ \t\n]*")
_PLAIN = re.compile(r"true|false|null|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")
_FOUND = re.compile(r"\w+|.?")
_HELP = {
    "'": "JSON's texts are in double quotes",
    "/": "JSON has no comments; YAML does",
    "#": "JSON has no comments; YAML does",
    "]": "JSON allows no comma after the last item",
    "}": "JSON allows no comma after the last entry",
}


def read_json(text: str, path: str) -> Node:
    return _Reader(text, path).document()


class _Reader:
    def __init__(self, text: str, path: str) -> None:
        self._text = text
        self._locate = locator(text, path)
        self._at = 0
        self._decoder = json.JSONDecoder()
        self._problems: list[Diagnostic] = []

    def document(self) -> Node:
        node = self._value(1)
        if self._peek():
            self._expected("the end of the file")
        if self._problems:
            raise DiagnosticError(*self._problems[:MAX_SYNTAX_ERRORS])
        return node

    def _value(self, depth: int) -> Node:
        char, start = self._peek(), self._at
        if char == '"':
            return self._string()
        if char not in ("[", "{"):
            if not (plain := _PLAIN.match(self._text, start)):
                self._expected("a value")
            self._at = plain.end()
            return Scalar(plain[0], False, self._locate(start, self._at), plain[0])
        if depth >= MAX_DEPTH:
            raise DiagnosticError(too_deep(self._locate(start, start + 1), "flatten the data"))
        if char == "[":
            items = tuple(self._value(depth + 1) for _ in self._until("]"))
            return Sequence(items, self._locate(start, self._at))
        entries = tuple((self._key(), self._value(depth + 1)) for _ in self._until("}"))
        self._problems += repeated_keys(key for key, _ in entries)
        return Mapping(entries, self._locate(start, self._at))

    def _until(self, closer: str) -> Iterator[None]:
        """Stops before each item between two brackets."""
        self._at += 1
        if self._take(closer):
            return
        yield
        while self._take(","):
            yield
        if not self._take(closer):
            self._expected(f"`,` or `{closer}`", helpful=False)

    def _key(self) -> Scalar:
        if self._peek() != '"':
            self._expected("a key in double quotes")
        key = self._string()
        if not self._take(":"):
            self._expected("`:`", helpful=False)
        return key

    def _string(self) -> Scalar:
        start = self._at
        try:
            text, self._at = self._decoder.raw_decode(self._text, start)
        except json.JSONDecodeError as error:
            problem = error.msg.removesuffix(" at").removesuffix(" starting").lower()
            span = self._locate(error.pos, error.pos + 1)
            help = "in a JSON text, write a line end as `\\n` and a backslash as `\\\\`"
            raise DiagnosticError(
                Syntax.BAD_YAML.at(span, f"this is not valid JSON: {problem}", help=help)
            ) from None
        return Scalar(text, True, self._locate(start, self._at), self._text[start : self._at])

    def _peek(self) -> str:
        if space := _SPACE.match(self._text, self._at):
            self._at = space.end()
        return self._text[self._at : self._at + 1]

    def _take(self, char: str) -> bool:
        taken = self._peek() == char
        self._at += taken
        return taken

    def _expected(self, what: str, *, helpful: bool = True) -> NoReturn:
        found = next(_FOUND.finditer(self._text, self._at))
        raise DiagnosticError(
            Syntax.BAD_YAML.at(
                self._locate(*found.span()),
                f"expected {what}, found {quote(found[0]) if found[0] else 'the end of the file'}",
                help=_HELP.get(found[0]) if helpful else None,
            )
        )
