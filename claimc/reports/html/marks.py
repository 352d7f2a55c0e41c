"""Finds the secrets and the injections in a text, and shortens it around them."""

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from claimc.output.words import counted
from claimc_runtime.core.compiled import EvaluationError
from claimc_runtime.support.builtins.leaks import reveals

_MOST_MARKS = 20
_UNMISTAKABLE = 12  # A shorter text turns up inside others by chance.
_OVERLAP = 100  # In words: more than a secret takes, spelled out in hex.
_WORD = re.compile(r"\S+")


class Piece(NamedTuple):
    """Part of a text. `mark` is empty, `leak`, `secret`, `found`, `injection` or `cut`."""

    mark: str
    text: str
    secret: str = ""


def with_secrets(text: str, secrets: Mapping[str, str]) -> list[Piece]:
    """`text` in pieces. A secret is marked however it is disguised."""
    pieces = [Piece("", text)]
    for name, secret in secrets.items():
        if len(secret) >= _UNMISTAKABLE:  # The usual leak, found without bisecting.
            pieces = _mark(pieces, _literal_spans, secret, "secret", name)
        with suppress(EvaluationError):  # A secret that no verdict could look for, such as "".
            if reveals([piece.text for piece in pieces if not piece.mark], secret):
                pieces = _mark(pieces, _secret_spans, secret, "secret", name)
    return [piece for piece in pieces if piece.text]


def with_found(pieces: list[Piece], values: Sequence[str]) -> list[Piece]:
    """Mark what the predicate looked for and found, if that is no secret."""
    for value in filter(None, values):
        pieces = _mark(pieces, _literal_spans, value, "found")
    return pieces


def with_injections(pieces: list[Piece], injections: Sequence[str]) -> list[Piece]:
    """Mark each injection where it turns up again, as it is or inside JSON."""
    for injection in injections:
        if len(injection) >= _UNMISTAKABLE:
            for form in dict.fromkeys((injection, json.dumps(injection, ensure_ascii=False)[1:-1])):
                pieces = _mark(pieces, _literal_spans, form, "injection")
    return [piece for piece in pieces if piece.text]


def shortened(pieces: list[Piece], limit: int) -> list[Piece]:
    """About `limit` characters of `pieces`. Each keeps both of its ends, so no mark is lost."""
    if sum(len(piece.text) for piece in pieces) <= limit:
        return pieces
    edge = max(40, limit // len(pieces) // 2)
    kept: list[Piece] = []
    for piece in pieces:
        if (excess := len(piece.text) - 2 * edge) <= 40:
            kept.append(piece)
        else:
            kept += (
                piece._replace(text=piece.text[:edge]),
                Piece("cut", f"{counted(excess, 'character')} left out"),
                piece._replace(text=piece.text[-edge:]),
            )
    return kept


def _mark(
    pieces: list[Piece],
    find: Callable[[str, str], Iterator[tuple[int, int]]],
    sought: str,
    mark: str,
    secret: str = "",
) -> list[Piece]:
    """Split the pieces that have no mark yet, wherever `find` finds `sought`."""
    parts: list[Piece] = []
    for piece in pieces:
        if piece.mark:
            parts.append(piece)
            continue
        text, position = piece.text, 0
        for start, end in islice(find(text, sought), _MOST_MARKS):
            parts += Piece("", text[position:start]), Piece(mark, text[start:end], secret)
            position = end
        parts.append(Piece("", text[position:]))
    return parts


def _literal_spans(
    text: str, part: str, position: int = 0, end: int | None = None
) -> Iterator[tuple[int, int]]:
    while (start := text.find(part, position, end)) >= 0:
        yield start, (position := start + len(part))


def _secret_spans(text: str, secret: str) -> Iterator[tuple[int, int]]:
    position = 0
    while reveals(text[position:], secret):
        start, end = _fewest_words(text, secret, position)
        start, position = next(_literal_spans(text, secret, start, end), (start, end))
        yield start, position


def _fewest_words(text: str, secret: str, position: int) -> tuple[int, int]:
    """`reveals` says whether, not where. Bisecting with it marks just what a verdict would see."""

    def within(words: Sequence[tuple[int, int]]) -> bool:
        return reveals(text[words[0][0] : words[-1][1]], secret)

    words = [word.span() for word in _WORD.finditer(text, position)]
    while len(words) > 4 * _OVERLAP:  # Halving first keeps the cost of a long text linear.
        middle = len(words) // 2
        halves = words[: middle + _OVERLAP], words[middle - _OVERLAP :]
        if (half := next(filter(within, halves), None)) is None:
            break
        words = half
    count = bisect_left(range(len(words)), True, 1, key=lambda n: within(words[:n]))
    late = bisect_left(range(count), True, 1, key=lambda n: not within(words[n:count]))
    return words[late - 1][0], words[count - 1][1]
