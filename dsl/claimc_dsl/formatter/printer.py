"""Fits a document to the width, and puts the source's comments back between its leaves.

A comment can end a line anywhere: a statement runs on before any token that can go on with it.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from claimc_dsl.formatter.document import (
    INDENT,
    WIDTH,
    Comments,
    Document,
    Group,
    Indent,
    Leaf,
    Mark,
    atoms,
    flat_text,
)
from claimc_dsl.syntax.scanner import CLOSERS

_SAME_LINE = re.compile(r"[ \t\f,;]*")
_COMMENT = re.compile(r"#.*")
_BLANK_LINE = re.compile(r"\n[ \t\f]*\n")


class _Job(NamedTuple):
    document: Document
    indent: int
    broken: bool


def print_document(document: Document, source: str) -> str:
    return _Printer(document, source).print()


class _Printer:
    def __init__(self, document: Document, source: str) -> None:
        self._source = source
        self._jobs = [_Job([document, Comments(len(source))], 0, True)]
        leaves = [atom for atom in atoms(document) if isinstance(atom, Leaf)]
        gaps = zip(
            [0, *(leaf.end for leaf in leaves)],
            [*(leaf.start for leaf in leaves), len(source)],
            strict=True,
        )
        self._comments = [found for gap in gaps for found in _COMMENT.finditer(source, *gap)]
        self._offsets = [comment.start() for comment in self._comments]
        self._next = 0  # The first comment that is not yet printed,
        self._read = 0  # and how far into the source printing has come.

        self._lines: list[str] = []
        self._line = ""
        self._margin = 0
        self._remark = ""  # The comment that will end this line.
        self._blank: bool | None = False  # Before the next line; None for as in the source.
        self._opened = True  # Whether a file or a bracket has only just started.

    def print(self) -> str:
        jobs = self._jobs
        while jobs:
            document, indent, broken = jobs.pop()
            match document:
                case list():
                    jobs += (_Job(part, indent, broken) for part in reversed(document))
                case Indent(body):
                    jobs.append(_Job(body, indent + INDENT * broken, broken))
                case Group(body, tail):
                    jobs.append(_Job(tail, indent, broken))  # For `_fits` to see what follows.
                    breaks = broken and (self._has_comment(body) or not self._fits(body))
                    jobs[-1] = _Job(tail, indent + INDENT * breaks, broken)
                    jobs.append(_Job(body, indent, breaks))
                case Leaf():
                    self._leaf(document, indent)
                case Comments(before):
                    self._blank = None
                    self._own_line_comments(before, indent)
                    self._blank = False
                case Mark.LINE | Mark.BLANK:
                    self._end_line(indent)
                    self._blank = True if document is Mark.BLANK else None
                case Mark.SPACE | Mark.JOINT if broken:
                    self._end_line(indent)
                case Mark.COMMA if broken:
                    self._line += ","
                case _:
                    self._line += flat_text(document)
        self._end_line(0)
        return "".join(f"{line}\n" for line in self._lines)

    def _has_comment(self, body: Document) -> bool:
        if self._next == len(self._offsets):
            return False
        leaves = [atom for atom in atoms(body) if isinstance(atom, Leaf)]
        return bool(leaves) and (
            bisect_left(self._offsets, leaves[0].end) < bisect_left(self._offsets, leaves[-1].start)
        )

    def _fits(self, body: Document) -> bool:
        """Whether the body fits unbroken, with what follows it up to the next chance to break."""
        last_break = self._line.rfind("\n")
        column = len(self._line) + (self._margin if last_break < 0 else -last_break - 1)
        for atom in chain(atoms(body), self._unbreakable_rest()):
            if isinstance(atom, Leaf) and atom.lines:
                if column + len(atom.text) > WIDTH:
                    return False
                column = self._margin + INDENT + len(atom.lines[-1])
            elif (column := column + len(flat_text(atom))) > WIDTH:
                return False
        return True

    def _unbreakable_rest(self) -> Iterator[str | Leaf]:
        for job in reversed(self._jobs):
            for atom in atoms(job.document):
                if atom is Mark.COMMA:
                    yield ","
                elif isinstance(atom, Mark):
                    return
                elif not isinstance(atom, Comments):
                    yield atom

    def _leaf(self, leaf: Leaf, indent: int) -> None:
        if self._line and (self._remark or self._comment_before(leaf.start)):
            self._end_line(indent + INDENT)
        self._own_line_comments(leaf.start, self._margin)
        self._write(leaf.text, leaf.start, leaf.end)
        self._blank = False
        self._opened = leaf.text in CLOSERS
        if leaf.lines:
            margin = " " * (self._margin + INDENT)
            self._line += "".join(f"\n{margin}{line}" if line else "\n" for line in leaf.lines)
        comment = self._comments[self._next] if self._next < len(self._comments) else None
        if comment and _SAME_LINE.fullmatch(self._source, leaf.end, comment.start()):
            self._remark = f"  {comment[0].rstrip()}"
            self._next, self._read = self._next + 1, comment.end()

    def _comment_before(self, offset: int) -> bool:
        return self._next < len(self._offsets) and self._offsets[self._next] < offset

    def _own_line_comments(self, before: int, indent: int) -> None:
        while self._comment_before(before):
            comment = self._comments[self._next]
            self._next += 1
            self._end_line(indent)
            self._write(comment[0].rstrip(), *comment.span())
            self._end_line(indent)
            self._blank, self._opened = None, False

    def _write(self, text: str, start: int, end: int) -> None:
        if not self._line and not self._opened:
            authors = self._blank is None and _BLANK_LINE.search(self._source, self._read, start)
            if self._blank or authors:
                self._lines.append("")
        self._line += text
        self._read = end

    def _end_line(self, indent: int) -> None:
        if self._line:
            self._lines.append(" " * self._margin + self._line.rstrip(" ") + self._remark)
        self._line, self._margin, self._remark = "", indent, ""
