"""Text cut into rows and cells at one separator."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from claimc_compiler.data.codes import DataCode
from claimc_compiler.data.limits import MAX_BYTES
from claimc_compiler.data.positions import span_of
from claimc_dsl.diagnostics import Diagnostic, DiagnosticError
from claimc_dsl.spans import Span

Row = tuple[str, ...]

# No decoded file holds a lone surrogate, so this separator keeps each row in one cell.
WHOLE_LINES = "\udfff"

_TOP_LENGTH = 200_000
_QUOTED = r'"[^"]*+(?:""[^"]*+)*"(?!")'


def is_blank(row: Row) -> bool:
    return not any(map(str.strip, row))


def _lines(text: str) -> io.StringIO:
    return io.StringIO(text, newline="")


@dataclass(frozen=True)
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
        rows: list[Row] = []
        try:
            rows.extend(self._read(_lines(self.text[self.start :]), strict=True))
        except csv.Error:
            raise DiagnosticError(self._broken_quote(len(rows))) from None
        return rows

    def top(self, limit: int) -> list[Row]:
        """The first rows, read leniently: the separator may yet turn out to be the wrong one."""
        head = self.text[self.start : self.start + _TOP_LENGTH]
        rows = []
        for row in self._read(_lines(head), strict=False):
            rows.append(row)
            limit -= not is_blank(row)
            if not limit:
                return rows
        is_cut = self.start + len(head) < len(self.text)
        return rows[:-1] if is_cut and len(rows) > 2 else rows

    def span(self, row: int, column: int) -> Span:
        """Where a cell is, or the end of its row if that is too short to have it."""
        cells = list(islice(self._cells(row), column + 1))
        start, end = cells[-1]
        return span_of(self.text, self.path, start if len(cells) > column else end, end)

    def _read(self, lines: io.StringIO, *, strict: bool) -> Iterator[Row]:
        # The limit is the process's. Raising it takes nothing from another user of `csv`.
        csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
        reader = csv.reader(
            lines, delimiter=self.separator, skipinitialspace=self.spaced, strict=strict
        )
        return map(tuple, reader)

    def _cells(self, row: int) -> Iterator[tuple[int, int]]:
        """Where a row's cells start and end, which `csv` doesn't tell, up to a broken quote."""
        lines = _lines(self.text[self.start :])
        for _ in islice(self._read(lines, strict=False), row):
            pass
        separator = re.escape(self.separator)
        spaces = " *+" if self.spaced else ""
        pattern = re.compile(rf'{spaces}({_QUOTED}|"|[^{separator}\r\n]*)({separator})?')
        place = self.start + lines.tell()
        while found := pattern.match(self.text, place):
            yield found.span(1)
            if not found[2] or found[1] == '"':
                return
            place = found.end()

    def _broken_quote(self, row: int) -> Diagnostic:
        *sound, (start, end) = self._cells(row)
        where = f"row {row + 1}, column {len(sound) + 1}"
        content = self.text[start:end]
        advice = 'put the whole cell in quotes, and double each quote inside it: `"say ""hi"" now"`'
        if content == '"' or "\n" in content or "\r" in content:
            span = span_of(self.text, self.path, start, start + 1)
            message = f"the quote that opens {where} is never closed"
            return DataCode.BROKEN_QUOTE.at(span, message, "opened here", advice)
        span = span_of(self.text, self.path, end - 1, end + 1)
        message = f"{where} goes on after its closing quote"
        return DataCode.BROKEN_QUOTE.at(span, message, "this quote ends the cell", advice)
