"""Feeds tokens to the grammar: it ends statements at line ends, and goes on after an error."""

import re
from collections import deque
from collections.abc import Iterable
from typing import Any

from claimc_dsl.codes import too_deep
from claimc_dsl.diagnostics import Diagnostic, DiagnosticError
from claimc_dsl.limits import MAX_DEPTH, MAX_SYNTAX_ERRORS
from claimc_dsl.source import Locate
from claimc_dsl.syntax.machine import Machine, Reduce
from claimc_dsl.syntax.scanner import CLOSERS, Token, scan
from claimc_dsl.syntax.stuck import CHECKS, STATEMENTS, Stuck
from claimc_dsl.syntax.tables import END

_MAX_PENDING = 12 * MAX_DEPTH  # A level of the tree holds fewer than 12 unfinished symbols.
_CLOSING = frozenset(CLOSERS.values())
_RESTART = rf"(?m)^([ \t]*)(\}}|(?:{'|'.join(STATEMENTS + CHECKS)})\b)"


class Parser:
    """Reads one source, from one of the grammar's start symbols."""

    def __init__(self, source: str, locate: Locate, start: str, reduce: Reduce) -> None:
        self._source = source
        self._locate = locate
        self._machine = Machine(start, reduce)
        self._recent: deque[Token] = deque(maxlen=3)
        self._depth = 0

    def read(self) -> Any:
        """The value of the whole source. Raises at the first token that doesn't fit."""
        if stuck := self._feed(scan(self._source, template=self._machine.start == "template")):
            raise DiagnosticError(self._explain(stuck))
        return self._machine.values[-1]

    def read_past_errors(self, problems: list[Diagnostic]) -> Any:
        """The value of a spec without its broken statements, each of which adds a problem."""
        position, recovered = 0, False
        while stuck := self._feed(scan(self._source, position)):
            # What was skipped may have held a brace, so one that is missing now proves nothing.
            if not (recovered and stuck.token.kind in ("}", END) and not stuck.statement):
                problems.append(self._explain(stuck))
            recovered = True
            hopeless = len(problems) >= MAX_SYNTAX_ERRORS or self._too_deep()
            position = self._recover(stuck, position, give_up=hopeless)
        return self._machine.values[-1]

    def _feed(self, tokens: Iterable[Token]) -> Stuck | None:
        machine, recent = self._machine, self._recent
        for token in tokens:
            if token.starts_line or token.kind == "}":
                self._end_statement(before=token)
            if token.kind in CLOSERS:
                self._depth += 1
            elif token.kind in _CLOSING:
                self._depth -= 1
            if self._too_deep() or not machine.feed(token):
                return Stuck.at(token, machine, tuple(recent), self._source, self._locate)
            recent.append(token)
        return None

    def _too_deep(self) -> bool:
        """Stops early what `check_depth` would refuse, and brackets that make no node."""
        return self._depth > MAX_DEPTH or len(self._machine.values) > _MAX_PENDING

    def _end_statement(self, before: Token) -> None:
        """Ends the statement, if it can end here and the next token can't go on with it."""
        machine = self._machine
        if self._recent and not machine.takes(machine.terminal(before)) and machine.takes(";"):
            end = self._recent[-1].end
            machine.feed(Token(";", "", end, end))

    def _explain(self, stuck: Stuck) -> Diagnostic:
        if self._too_deep():
            return too_deep(stuck.span)
        from claimc_dsl.syntax.messages import explain

        return explain(stuck)

    def _recover(self, stuck: Stuck, position: int, *, give_up: bool) -> int:
        """Drops the broken statement. Gives the offset of the next, found by its indent."""
        source, machine = self._source, self._machine
        first = stuck.first
        machine.drop(machine.statement_base())
        blocks = list(stuck.blocks)
        line = self._line_start(first.start)
        indent = self._indent(first.start)

        # A line that was taken as the rest of this statement may be one of its own.
        after = max(line + 1, position + 1, self._line_start(stuck.token.start))
        header = re.compile(r"\{[ \t]*(#.*)?$", re.MULTILINE)
        in_header = first.text in ("task", "example") and machine.takes(first.text)
        resume, resume_indent = len(source), -1
        for found in () if give_up else re.compile(_RESTART).finditer(source, after):
            width = len(found[1])
            if in_header and header.search(source, first.start, found.start()):
                self._supply("task _ {" if first.text == "task" else 'example "" {', first.start)
                self._depth = len(blocks) + 1
                return found.start()
            in_header = False
            if width < indent or (width == indent and (found[2] != "}" or indent == 0)):
                resume, resume_indent = found.start(), width + (found[2] == "}")
                break

        while blocks and self._ends_before(blocks[-1][0], line, resume_indent):
            self._supply("}", resume)
            blocks.pop()
        self._depth = len(blocks)
        return resume

    def _ends_before(self, block: Token, broken_line: int, indent: int) -> bool:
        """Whether an open block is over before a line with this indent."""
        if indent > self._indent(block.start):
            return False
        flush = self._indent(broken_line) == 0 and block.start < broken_line
        return indent < 0 or not flush

    def _supply(self, text: str, offset: int) -> None:
        for token in scan(text):
            if token.kind != END:
                self._machine.feed(token._replace(start=offset, end=offset))

    def _line_start(self, offset: int) -> int:
        return self._source.rfind("\n", 0, offset) + 1

    def _indent(self, offset: int) -> int:
        start = end = self._line_start(offset)
        while self._source.startswith((" ", "\t"), end):
            end += 1
        return end - start
