"""Finds the rows of a table that sum up the others, and would be taken for data."""

import re
from collections.abc import Iterator, Sequence
from math import fsum, isclose

from claimc_compiler.data.sheet import Row

_LABEL = re.compile(
    r"\b(?:(?:sub|grand)?tota(?:ls?|le|al|lt|ux)|sum|(?:zwischen|gesamt)?summe|gesamt\w*|ergebnis"
    r"|summa|suma|soma|somme|razem|celkem|toplam|yhteensä|итого|всего"
    r"|average|avg|mean|median|count|overall)\b|[合总總小][计計]|합계",
    re.IGNORECASE,
)
_MAX_LABEL = 40
_FIGURE = re.compile(r"\W{0,3}(?:[A-Z]{3} )?\d[\d.,' \xa0]*(?:\W{0,3}|\w{1,10})|=[A-Z]+\(.*\)")
_DECIMALS = re.compile(r"[.,](\d{1,2})$")
_LAST_ROWS = 3


def summary_rows(rows: Sequence[Row]) -> Iterator[int]:
    """The index of each row of totals.

    Such a row has a figure and two of three signs: a label such as `Total`, an empty cell in a
    column that is mostly filled, and a figure that is the sum of the column above it.
    """
    if len(rows) < 2:
        return
    sample = rows[: min(len(rows) - 1, 200)]
    filled = (sum(bool(cell.strip()) for cell in cells) for cells in zip(*sample, strict=True))
    dense = [column for column, count in enumerate(filled) if count >= 0.6 * len(sample)]
    for index, row in enumerate(rows[1:], 1):
        is_near_end = index >= len(rows) - _LAST_ROWS
        has_gap = any(not row[column].strip() for column in dense)
        if not (has_gap or is_near_end):
            continue
        figures = [n for n, cell in enumerate(row) if _FIGURE.fullmatch(cell.strip())]
        words = [cell for n, cell in enumerate(row) if cell.strip() and n not in figures]
        if not figures or len(words) > 1:
            continue
        labelled = _is_label(next(cell for cell in row if cell.strip()))
        if labelled and has_gap:
            yield index
        elif is_near_end and (labelled or has_gap):
            # Unless its first cell is blank, the 3 under a 1 and a 2 may be a row's number.
            least = 1 if labelled else 3 if row[0].strip() else 2
            if any(_is_sum(rows[: index + 1], column, least) for column in figures):
                yield index


def _is_label(cell: str) -> bool:
    """`Grand total` and `Total (3 cases)` are labels, and `Reveal the total` is not."""
    words = cell.partition("(")[0]
    return len(cell) <= _MAX_LABEL and len(words.split()) <= 2 and bool(_LABEL.search(words))


def _is_sum(rows: Sequence[Row], column: int, least: int) -> bool:
    """Whether the last row adds up at least `least` figures above it."""
    *parts, total = (_amount(row[column]) for row in rows)
    is_sum = isclose(fsum(parts), total, abs_tol=0.011)
    return rows[-1][column].startswith("=") or (is_sum and sum(map(bool, parts)) >= least)


def _amount(cell: str) -> float:
    """A figure in any locale's spelling, to two decimals; else 0."""
    if len(cell) > _MAX_LABEL or not _FIGURE.fullmatch(cell.strip()):
        return 0.0
    digits = re.sub(r"[^\d.,]", "", cell)
    decimals = _DECIMALS.search(digits)
    size = int(re.sub(r"\D", "", digits) or 0) / 10.0 ** (len(decimals[1]) if decimals else 0)
    return -size if "-" in cell else size
