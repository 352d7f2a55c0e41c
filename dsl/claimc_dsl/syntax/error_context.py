"""The context of a syntax error, for its message and for recovery."""

from dataclasses import dataclass

from claimc_dsl.source import Locate
from claimc_dsl.spans import Span
from claimc_dsl.statements import BLOCKS
from claimc_dsl.syntax.lalr import LalrParser
from claimc_dsl.syntax.scanner import CLOSERS, Token


@dataclass(frozen=True)
class ErrorContext:
    token: Token
    expected: frozenset[str]
    recent: tuple[Token, ...]
    """The last few tokens that did fit."""
    statement: tuple[Token, ...]
    """The tokens of the current statement that are not yet part of a finished rule."""
    brackets: tuple[Token, ...]
    """The brackets, quotes and holes that are open in the statement, innermost last."""
    blocks: tuple[tuple[Token, Token], ...]
    """The keyword and the `{` of each open block, innermost last."""
    keyword: str
    """The first word of the current statement. An expression on its own has none."""
    source: str
    locate: Locate

    @classmethod
    def at(
        cls, token: Token, lalr: LalrParser, recent: tuple[Token, ...], source: str, locate: Locate
    ) -> "ErrorContext":
        base = lalr.statement_base()
        outer = [value for value in lalr.values[:base] if isinstance(value, Token)]
        inner = [value for value in lalr.values[base:] if isinstance(value, Token)]
        brackets: list[Token] = []
        for each in inner:
            if each.kind in CLOSERS or each.kind == "QUOTE":
                brackets.append(each)
            elif each.kind in CLOSERS.values() or each.kind == "UNQUOTE":
                brackets.pop()
        blocks: list[tuple[Token, Token]] = []
        keyword = token
        for each in outer:
            if each.text in BLOCKS:
                keyword = each
            elif each.kind == "{":
                blocks.append((keyword, each))
            elif each.kind == "}":
                blocks.pop()
        return cls(
            token,
            lalr.expected(),
            recent,
            tuple(inner),
            tuple(brackets),
            tuple(blocks),
            inner[0].text if inner and lalr.start == "spec" else "",
            source,
            locate,
        )

    @property
    def first(self) -> Token:
        """The word that starts the current statement."""
        return self.statement[0] if self.statement else self.token

    @property
    def block(self) -> str:
        """The keyword of the innermost open block, or `file`."""
        return self.blocks[-1][0].text if self.blocks else "file"

    @property
    def span(self) -> Span:
        return self.place(self.token)

    def place(self, first: Token, last: Token | None = None) -> Span:
        return self.locate(first.start, (last or first).end)

    @property
    def previous(self) -> str:
        """The text of the token before."""
        return self.recent[-1].text if self.recent else ""

    @property
    def touches_previous(self) -> bool:
        return bool(self.recent) and self.recent[-1].end == self.token.start

    @property
    def wants_value(self) -> bool:
        return "DIGITS" in self.expected

    @property
    def after_value(self) -> bool:
        return "*" in self.expected

    @property
    def between_statements(self) -> bool:
        return not self.statement and ";" in self.expected

    @property
    def bracket(self) -> str:
        """The innermost bracket that is open, if any is."""
        return self.brackets[-1].kind if self.brackets else ""

    @property
    def line(self) -> str:
        """The line up to the token, without its indent."""
        start = self.source.rfind("\n", 0, self.token.start) + 1
        return self.source[start : self.token.start].lstrip()

    @property
    def rest(self) -> str:
        """What is left of the line, from the token on."""
        return self.source[self.token.start : self.token.start + 200].partition("\n")[0]
