"""The shift-reduce loop that runs Lark's tables.

It is ours because the language asks the tables questions between tokens: whether a word is a
keyword here, whether a statement can end here, and where to start again after an error.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from claimc_dsl.syntax import tables
from claimc_dsl.syntax.scanner import Token, is_name
from claimc_dsl.syntax.tables import END, Rule

Reduce: TypeAlias = Callable[[Rule, list[Any], int, int], Any]
"""Makes the value of a rule from those of its symbols, and the offsets of its start and end."""


class Machine:
    def __init__(self, start: str, reduce: Reduce) -> None:
        self._tables = tables.load()
        self._reduce = reduce
        self.start = start
        self._accepting = self._tables.ends[start]
        self._states = [self._tables.starts[start]]
        self._before = self._states
        self._starts: list[int] = []
        self._end = 0
        self.values: list[Any] = []
        """What is read so far: tokens, and the values of finished rules."""

    def terminal(self, token: Token) -> str:
        """What a token is here. No state takes both a name and a keyword that could be one."""
        if token.kind != "WORD":
            return token.kind
        row = self._tables.actions[self._states[-1]]
        if "KEY" in row:
            return "KEY"
        if "NAME" in row and is_name(token.text):
            return "NAME"
        return token.text if token.text.islower() else "WORD"

    def feed(self, token: Token) -> bool:
        """Takes a token, if it fits. After the end of the input, `values` holds the result."""
        actions, gotos, rules, _, _ = self._tables
        states, starts, values = self._states, self._starts, self.values
        terminal = self.terminal(token)
        self._before = states.copy()
        if terminal in (END, "}") and not self.takes(terminal):
            return False  # Reducing first would close a block that is still to be recovered.
        while (move := actions[states[-1]].get(terminal)) is not None:
            if move >= 0:
                states.append(move)
                starts.append(token.start)
                values.append(token)
                self._end = token.end
                return True
            rule = rules[~move]
            if rule.size == 1 and rule.transparent:
                states[-1] = gotos[states[-2]][rule.symbol]
                continue
            base = len(values) - rule.size
            start = starts[base] if rule.size else token.start
            values[base:] = [self._reduce(rule, values[base:], start, max(start, self._end))]
            starts[base:] = [start]
            states[base + 1 :] = [gotos[states[base]][rule.symbol]]
            if terminal == END and states[-1] == self._accepting:
                return True
        return False

    def takes(self, terminal: str) -> bool:
        """Whether a terminal fits. One state can't tell: LALR merges what may follow a rule."""
        return self._takes(self._states, terminal)

    def _takes(self, states: list[int], terminal: str) -> bool:
        actions, gotos, rules, _, _ = self._tables
        height = len(states) - 1
        above = [states[-1]]  # The stack as it would be is `states[:height] + above`.
        while (move := actions[above[-1]].get(terminal)) is not None:
            if move >= 0:
                return True
            rule = rules[~move]
            remaining = len(above) - rule.size
            height += min(remaining, 0)
            del above[max(remaining, 0) :]
            above.append(gotos[above[-1] if above else states[height - 1]][rule.symbol])
            if terminal == END and above[-1] == self._accepting:
                return True
        return False

    def expected(self) -> frozenset[str]:
        """What would have fitted in place of the token that was just refused."""
        row = self._tables.actions[self._before[-1]]
        return frozenset(terminal for terminal in row if self._takes(self._before, terminal))

    def statement_base(self) -> int:
        """How many of `values` come before the statement that is being read."""
        actions = self._tables.actions
        for height in range(len(self.values), 0, -1):
            row = actions[self._states[height]]
            if "task" in row or "given" in row:
                return height
        return 0

    def drop(self, height: int) -> None:
        """Forgets all but the first `height` values."""
        del self._states[height + 1 :], self._starts[height:], self.values[height:]
