"""Lark's interactive LALR parser, with the questions that the language asks it between tokens.

They are: whether a word is a keyword here, whether a statement can end here, and where to start
again after an error.
"""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import cache, lru_cache
from threading import Lock
from typing import Any, TypeAlias

from lark import Lark, Tree, UnexpectedToken
from lark.grammar import Rule
from lark.parsers.lalr_interactive_parser import InteractiveParser

from claimc_dsl.syntax.grammar import load_grammar
from claimc_dsl.syntax.scanner import END, Token, is_name

Build: TypeAlias = Callable[[str, list[Any], int, int], Any]
"""Makes a rule's value from its label, its children, and the offsets of its start and end."""

Callbacks: TypeAlias = Mapping[Rule, Callable[[list[Any]], Any]]
"""What Lark calls with all the symbols of a rule, keywords and punctuation included."""

_DECLARED = ("NAME", "KEY", "DIGITS", "QUOTE", "CHARS", "UNQUOTE", END)
_loading = Lock()
_current: ContextVar["LalrParser"] = ContextVar("current")


class LalrParser:
    """`build` makes the rules' values. `callbacks` replace it; with neither, no value is made.

    A terminal is named here as it is spelled (`task`, `{`), or as the grammar declares it (`NAME`).
    """

    def __init__(
        self, start: str, build: Build | None = None, callbacks: Callbacks | None = None
    ) -> None:
        self.start = start
        self._build = build
        self._parser = _interactive(start, None if build else callbacks or {})
        self._states: list[int] = self._parser.parser_state.state_stack
        self._table = self._parser.parser_state.parse_conf.states
        self._starts: list[int] = []  # Where each of `values` starts.
        self._end = 0
        self._names = terminals()
        self.values: list[Any] = self._parser.parser_state.value_stack
        """What is read so far: tokens, and the values of finished rules."""

    def terminal(self, token: Token) -> str:
        """What a token is here. No state takes both a name and a keyword that could be one."""
        if token.kind != "WORD":
            return token.kind
        choices = self._table[self._states[-1]]
        if "KEY" in choices:
            return "KEY"
        if "NAME" in choices and is_name(token.text):
            return "NAME"
        return token.text if token.text.islower() else "WORD"

    def feed(self, token: Token) -> bool:
        """Takes a token, if it fits. After the end of the input, `values` holds the result."""
        terminal = self.terminal(token)
        if not _accepts(self.start, tuple(self._states), terminal):
            return False
        token.type = self._names[terminal]
        self._starts[len(self.values) :] = (token.start,)  # For a rule that is empty.
        outer = _current.set(self)
        self._parser.feed_token(token)  # type: ignore[arg-type]  # Lark reads only its `type`.
        _current.reset(outer)
        self._starts[len(self.values) - 1 :] = (token.start,)
        self._end = token.end
        return True

    def takes(self, terminal: str) -> bool:
        return _accepts(self.start, tuple(self._states), terminal)

    def expected(self) -> frozenset[str]:
        return frozenset(filter(self.takes, terminals()))

    def statement_base(self) -> int:
        """How many of `values` come before the statement that is being read."""
        first_words = {terminals()["task"], terminals()["given"]}
        for height in range(len(self.values), 0, -1):
            if not first_words.isdisjoint(self._table[self._states[height]]):
                return height
        return 0

    def drop(self, height: int) -> None:
        """Forgets all but the first `height` values."""
        del self._states[height + 1 :], self.values[height:]


class _Transformer:
    """Lark binds one transformer for all parses. This one passes each rule to the current parse."""

    def __default__(self, label: str, children: list[Any], meta: None) -> Any:
        if label[0] == "_":
            return Tree(label, children)  # Lark splices it into its parent.
        parser = _current.get()
        assert parser._build
        start = parser._starts[len(parser.values)]  # Lark has just popped the rule's symbols.
        return parser._build(label, children, start, max(start, parser._end))


def grammar() -> Lark:
    with _loading:  # Two loads could number their states differently.
        return _grammar()


@cache
def _grammar() -> Lark:
    return load_grammar(_Transformer())


@cache
def terminals() -> dict[str, str]:
    """Lark's name for each terminal."""
    spelled = {terminal.pattern.value: terminal.name for terminal in grammar().terminals}
    return spelled | {name: name for name in _DECLARED}


def _interactive(start: str, callbacks: Callbacks | None) -> InteractiveParser:
    parser = grammar().parse_interactive(start=start)
    if callbacks is not None:
        parser.parser_state.parse_conf.callbacks = callbacks  # type: ignore[assignment]
    return parser


@lru_cache(maxsize=1 << 14)
def _accepts(start: str, states: tuple[int, ...], terminal: str) -> bool:
    """Whether a terminal fits. One state can't tell, since LALR merges what may follow a rule.

    Lark's own `accepts()` copies the parser for every terminal. We try one, and remember the
    answer: the same stacks come up again and again.
    """
    if terminal not in terminals():
        return False
    trial = _interactive(start, {})
    trial.parser_state.state_stack[:] = states
    try:
        trial.feed_token(Token(terminal, "", 0, 0, type=terminals()[terminal]))  # type: ignore[arg-type]
    except UnexpectedToken:
        return False
    return True
