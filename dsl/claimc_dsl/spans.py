"""Where a piece of a file is."""

from typing import NamedTuple


class Span(NamedTuple):
    """A stretch of a file. Lines and columns count characters from 1; the end is exclusive."""

    path: str
    line: int
    column: int
    end_line: int
    end_column: int

    @classmethod
    def at(cls, path: str, line: int = 1, column: int = 1, width: int = 1) -> "Span":
        return cls(path, line, column, line, column + width)

    def to(self, last: "Span") -> "Span":
        """From the start of this span to the end of `last`."""
        return Span(self.path, self.line, self.column, last.end_line, last.end_column)

    def covers(self, line: int, column: int) -> bool:
        """Whether a cursor at this place touches the span."""
        return (self.line, self.column) <= (line, column) <= (self.end_line, self.end_column)
