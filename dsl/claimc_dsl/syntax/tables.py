"""The LALR tables that Lark makes from `grammar.lark`.

Making them takes many times as long as checking a spec, so they ship beside the grammar as plain
JSON. Run this module to write them again. Until then, an edited grammar is analysed at each start.
"""

import json
import zlib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

GRAMMAR = Path(__file__).with_name("grammar.lark")
SAVED = Path(__file__).with_name("tables.json")
STARTS = ("spec", "expression", "template")
END = "$END"


class Rule(NamedTuple):
    """One alternative of the grammar, with its repetitions and options multiplied out."""

    symbol: str
    size: int
    label: str
    """Its alias, or else its symbol. A label that starts with `_` is spliced into its parent."""
    kept: list[int | None]
    """The positions that its node is made from, and None for each `[option]` that is absent."""
    transparent: bool
    """Whether a single child stands for it, as `?rule` says."""


class Tables(NamedTuple):
    actions: list[dict[str, int]]
    """By state and terminal: a state to shift to, or `~n` to reduce by rule `n`."""
    gotos: list[dict[str, int]]
    rules: list[Rule]
    starts: dict[str, int]
    ends: dict[str, int]


@cache
def load() -> Tables:
    grammar = GRAMMAR.read_text(encoding="utf-8")
    data = json.loads(SAVED.read_bytes())
    if data["grammar"] != _checksum(grammar):
        data = analyse(grammar)
    return Tables(
        [
            {
                terminal: int(move)
                for move, terminals in row.items()
                for terminal in terminals.split()
            }
            for row in data["actions"]
        ],
        data["gotos"],
        [Rule(*rule) for rule in data["rules"]],
        data["starts"],
        data["ends"],
    )


def analyse(grammar: str) -> dict[str, Any]:
    """Lark's tables as JSON, numbered so that one grammar always gives the same file."""
    from lark import Lark
    from lark.parsers.lalr_analysis import Shift

    lark = Lark(grammar, parser="lalr", lexer="basic", start=list(STARTS))
    table = lark.parse_interactive("", STARTS[0]).parser_state.parse_conf.parse_table
    spelling = {terminal.name: terminal.pattern.value for terminal in lark.terminals}
    symbols = {rule.origin.name for rule in lark.rules}

    states = [table.start_states[start] for start in STARTS]
    numbers = {state: number for number, state in enumerate(states)}
    rules: dict[Any, int] = {}
    actions, gotos = [], []
    for state in states:  # It grows as new states are reached.
        moves: dict[int, list[str]] = {}
        goto = {}
        for name, (action, argument) in sorted(table.states[state].items()):
            if action is not Shift:
                move = ~rules.setdefault(argument, len(rules))
            elif (move := numbers.setdefault(argument, len(states))) == len(states):
                states.append(argument)
            if name in symbols:
                goto[str(name)] = move
            else:
                moves.setdefault(move, []).append(spelling.get(name, name))
        actions.append({str(move): " ".join(terminals) for move, terminals in moves.items()})
        gotos.append(goto)
    return {
        "grammar": _checksum(grammar),
        "starts": {start: numbers[table.start_states[start]] for start in STARTS},
        "ends": {start: numbers[table.end_states[start]] for start in STARTS},
        "rules": [list(_rule(rule)) for rule in rules],
        "actions": actions,
        "gotos": gotos,
    }


def _rule(rule: Any) -> Rule:
    options = rule.options
    symbols = iter(enumerate(rule.expansion))
    kept: list[int | None] = []
    for absent in options.empty_indices or [False] * len(rule.expansion):
        if absent:
            kept.append(None)
            continue
        position, symbol = next(symbols)
        if options.keep_all_tokens or not (symbol.is_term and symbol.filter_out):
            kept.append(position)
    name = str(rule.origin.name)
    transparent = options.expand1 and not rule.alias
    return Rule(name, len(rule.expansion), str(rule.alias or name), kept, transparent)


def _checksum(grammar: str) -> int:
    return zlib.crc32(grammar.encode())


if __name__ == "__main__":
    analysis = analyse(GRAMMAR.read_text(encoding="utf-8"))
    SAVED.write_text(json.dumps(analysis, separators=(",", ":")) + "\n", encoding="utf-8")
