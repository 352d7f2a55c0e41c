"""Finds the secrets and the injections in a text, and shortens it around them."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from claimc.words import counted
from claimc_runtime.core.blueprint import EvaluationError
from claimc_runtime.support.builtins.leaks import reveals

_MOST_MARKS = 20
_SHORTEST_INJECTION = 12  # Shorter ones turn up in other texts by chance.
_WORD = re.compile(r"\S+")


class Piece(NamedTuple):
    """Part of a text. `mark` is empty, `leak`, `secret`, `injection` or `cut`."""

    mark: str
    text: str
    secret: str = ""


def marked(text: str, secrets: Mapping[str, str], injections: Sequence[str] = ()) -> list[Piece]:
    """`text` in pieces. A secret is marked however it is disguised."""
    pieces = [Piece("", text)]
    for name, secret in secrets.items():
        with suppress(EvaluationError):  # A secret that no verdict could look for, such as "".
            if reveals(text, secret):
                pieces = [
                    part
                    for piece in pieces
                    for part in _split(piece, _secret_spans(piece.text, secret), "secret", name)
                ]
    for injection in injections:
        if len(injection) >= _SHORTEST_INJECTION and injection in text:
            pieces = [
                part
                for piece in pieces
                for part in _split(piece, _literal_spans(piece.text, injection), "injection")
            ]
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


def _split(
    piece: Piece, spans: Iterator[tuple[int, int]], mark: str, secret: str = ""
) -> Iterator[Piece]:
    if piece.mark:
        yield piece
        return
    position = 0
    for _, (start, end) in zip(range(_MOST_MARKS), spans, strict=False):
        yield Piece("", piece.text[position:start])
        yield Piece(mark, piece.text[start:end], secret)
        position = end
    yield Piece("", piece.text[position:])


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


def _fewest_words(text: str, secret: str, start: int) -> tuple[int, int]:
    """`reveals` says whether, not where. Bisecting with it marks just what a verdict would see."""
    words = [word.span() for word in _WORD.finditer(text, start)]
    last = bisect_left(
        words, True, hi=len(words) - 1, key=lambda word: reveals(text[start : word[1]], secret)
    )
    end = words[last][1]
    too_late = bisect_left(
        words, True, 1, last + 1, key=lambda word: not reveals(text[word[0] : end], secret)
    )
    return words[too_late - 1][0], end
