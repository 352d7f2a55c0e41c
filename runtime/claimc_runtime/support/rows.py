"""Rows of tables, and the data that a generated module carries with it."""

import json
from functools import lru_cache

from claimc_runtime.core.compiled import EvaluationError
from claimc_runtime.support.values import Value, show, write_json


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """A column's name without its case, spaces, hyphens and underscores."""
    return "".join(name.casefold().replace("-", " ").replace("_", " ").split())


def numbered_column(name: str, number: int) -> str:
    """What a column is called if another has the same name."""
    return f"{name} (column {number})"


class Row(dict[str, Value]):
    """A map in which `attack_goal` finds the column `Attack Goal`."""

    __slots__ = ()

    def column(self, name: str) -> str | None:
        wanted = column_key(name)
        found = next((column for column in self if column_key(column) == wanted), None)
        if found is None:
            alike = [column for column in self if column_key(column).startswith(f"{wanted}(column")]
            if len(alike) > 1:
                raise EvaluationError(f"several columns are named {show(name)}: {show(alike, 300)}")
        return found

    def __missing__(self, name: str) -> Value:
        if (column := self.column(name)) is None:
            raise EvaluationError(f"no column {show(name)} among {show(list(self), 300)}")
        return self[column]

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or (type(name) is str and self.column(name) is not None)


def table(lines: str) -> list[Row]:
    """Rows from a JSON list of lists, of which the first names the columns."""
    columns, *cells = json.loads(lines)
    return [Row(zip(columns, row, strict=True)) for row in cells]


def document(text: str) -> Value:
    return json.loads(text)


def as_rows(value: Value) -> Value:
    """An example's map, or list of maps, as rows: their keys then match as column names do."""
    if isinstance(value, list):
        return [as_rows(item) for item in value]
    return Row(value) if isinstance(value, dict) else value


def canonical(values: list[Value]) -> str:
    """`for` values as a text that doesn't change with the spelling or order of a file's columns."""
    return write_json(
        [
            sorted(zip(map(column_key, value), value.values(), strict=True))
            if type(value) is Row
            else value
            for value in values
        ]
    )
