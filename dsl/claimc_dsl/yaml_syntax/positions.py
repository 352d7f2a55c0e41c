"""Finds where a character of a scalar's value stands in the file.

Quoting, folding and indenting change a scalar's white space and spell some characters with several,
but keep the others in order. So the nth visible character of the value is the nth of the file.
"""

import re
from bisect import bisect_left

from claimc_dsl.source import Locate, locator
from claimc_dsl.spans import Span
from claimc_dsl.yaml_syntax.nodes import Scalar

_VISIBLE = re.compile(r"\S")
_UNITS = {
    "'": re.compile(r"''|\S"),
    '"': re.compile(
        r"""(?P<blank> \\[\sntrvfN_LP] )
          | \\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w
          | \\(?P<code> x\w{2} | u\w{4} | U\w{8} )
          | \\. | \S""",
        re.VERBOSE,
    ),
}


def scalar_locator(scalar: Scalar) -> Locate:
    origin, text, written = scalar.span, scalar.text, scalar.written
    if not written:
        return lambda start, end: origin
    if origin.line == origin.end_line and text in (written, written[1:-1]):
        column = origin.column + (text != written)
        path, line = origin.path, origin.line
        return lambda start, end: Span(path, line, column + start, line, column + end)

    offsets = [found.start() for found in _VISIBLE.finditer(text)]
    units = _units(written) if scalar.quoted else [u.span() for u in _VISIBLE.finditer(written)]
    if not units or len(units) != len(offsets):
        return lambda start, end: origin
    within = locator(written, origin.path)

    def locate(start: int, end: int) -> Span:
        first, after = bisect_left(offsets, start), bisect_left(offsets, end)
        if first < after:
            inner = within(units[first][0], units[after - 1][1])
        else:
            point = units[first - 1][1] if first else units[0][0]
            inner = within(point, point)
        return Span(
            origin.path,
            origin.line + inner.line - 1,
            inner.column + (origin.column - 1 if inner.line == 1 else 0),
            origin.line + inner.end_line - 1,
            inner.end_column + (origin.column - 1 if inner.end_line == 1 else 0),
        )

    return locate


def _units(written: str) -> list[tuple[int, int]]:
    """Where each visible character of a quoted or block scalar is spelled."""
    if written[0] in _UNITS:
        found = _UNITS[written[0]].finditer(written, 1, len(written) - 1)
        return [unit.span() for unit in found if not _blank(unit)]
    body = len(written.partition("\n")[0]) if written[0] in "|>" else 0
    return [unit.span() for unit in _VISIBLE.finditer(written, body)]


def _blank(unit: re.Match[str]) -> bool:
    if unit.lastgroup == "code":
        return chr(int(unit["code"][1:], 16)).isspace()
    return unit.lastgroup == "blank"
