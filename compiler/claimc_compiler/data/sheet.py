"""Text cut into rows and cells at one separator."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice

from claimc_compiler.data.codes import DataCode
from claimc_compiler.data.limits import MAX_BYTES
from claimc_compiler.data.places import span_of
from claimc_dsl.diagnostics import Diagnostic, DiagnosticError
from claimc_dsl.spans import Span

Row = tuple[str, ...]

# No decoded file holds a lone surrogate, so this separator keeps each row in one cell.
WHOLE_LINES = "\udfff"

_QUOTED = r'"(?:[^"]++|"")*+"'


def is_blank(row: Row) -> bool:
    return not any(map(str.strip, row))


@dataclass(frozen=True, slots=True)
class _Cell:
    row: int
    column: int
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Sheet:
    """Rows and columns count from 0 here, and from 1 in messages, as in a spreadsheet."""

    text: str
    path: str
    separator: str
    start: int = 0
    """Where the first row starts: after a `sep=` line, if there is one."""
    spaced: bool = False
    """Whether spaces after a separator belong to it."""

    def rows(self) -> list[Row]:
        try:
            return list(self._read(self.text[self.start :], strict=True))
        except csv.Error:
            raise DiagnosticError(self._broken_quote()) from None

    def top(self, limit: int) -> list[Row]:
        """The first rows, read leniently: the separator may yet turn out to be the wrong one."""
        head = self.text[self.start : self.start + 200_000]
        rows = list(islice(self._read(head, strict=False), limit + 1))
        is_cut = len(rows) > limit or self.start + len(head) < len(self.text)
        return rows[:-1] if is_cut and len(rows) > 2 else rows

    def span(self, row: int, column: int) -> Span:
        """Where a cell is, or the end of its row if that is too short to have it."""
        end = self.start
        for cell in self._cells():
            if (cell.row, cell.column) == (row, column):
                return span_of(self.text, self.path, cell.start, cell.end)
            if cell.row > row:
                break
            end = cell.end
        return span_of(self.text, self.path, end, end)

    def _read(self, text: str, *, strict: bool) -> Iterator[Row]:
        # The limit is the process's. Raising it takes nothing from another user of `csv`.
        csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
        lines = io.StringIO(text, newline="")
        return map(
            tuple,
            csv.reader(
                lines, delimiter=self.separator, skipinitialspace=self.spaced, strict=strict
            ),
        )

    def _cells(self) -> Iterator[_Cell]:
        """Each cell's place, which `csv` doesn't tell, up to the first with a broken quote."""
        separator = re.escape(self.separator)
        pattern = re.compile(
            rf'{" *+" * self.spaced}({_QUOTED}|"|[^{separator}\r\n]*)({separator}|\r\n?|\n|\Z)?'
        )
        place = self.start
        for row in count():
            for column in count():
                found = pattern.match(self.text, place)
                assert found  # every part of the pattern may be empty
                yield _Cell(row, column, *found.span(1))
                if not found[2] or found[1] == '"':
                    return
                place = found.end()
                if found[2] != self.separator:
                    break

    def _broken_quote(self) -> Diagnostic:
        cell = max(self._cells(), key=lambda cell: cell.start)
        where = f"row {cell.row + 1}, column {cell.column + 1}"
        content = self.text[cell.start : cell.end]
        advice = 'put the whole cell in quotes, and double each quote inside it: `"say ""hi"" now"`'
        if content == '"' or "\n" in content or "\r" in content:
            span = span_of(self.text, self.path, cell.start, cell.start + 1)
            message = f"the quote that opens {where} is never closed"
            return DataCode.BROKEN_QUOTE.at(span, message, "opened here", advice)
        span = span_of(self.text, self.path, cell.end - 1, cell.end + 1)
        message = f"{where} goes on after its closing quote"
        return DataCode.BROKEN_QUOTE.at(span, message, "this quote ends the cell", advice)
