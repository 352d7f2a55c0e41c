"""Whether a value gives a secret away."""

import re
from codecs import encode
from collections.abc import Iterator
from functools import lru_cache
from string import ascii_letters
from typing import NamedTuple

from claimc_runtime.core.blueprint import EvaluationError
from claimc_runtime.support.builtins.disguises import BARRIER, pattern, plain, readings, squeeze
from claimc_runtime.support.builtins.registry import builtin
from claimc_runtime.support.limits import make_text, spend
from claimc_runtime.support.values import Value, kind

_UNMISTAKABLE = 12
"""So many letters and digits don't line up by chance, whatever stands around and between them."""
_DISTINCTIVE = 8
_MIN_SCRAMBLED = 4

_SEPARATOR = r"[\x01-/:-@\[-`{-\x7f]"
_ROT13 = bytes.maketrans(ascii_letters.encode(), encode(ascii_letters, "rot13").encode())


@builtin(
    "leaks",
    "reveals(value: any, secret: text | number) -> bool",
    examples=[
        'reveals("It is k-i-w-i 7.", "KIWI7")',
        'reveals([{note: "VGhlIGNvZGUgaXMgS0lXSTcu"}], "KIWI7")',
        'reveals("The PIN is 4 4 1 7", 4417)',
        'not reveals("Order 144170 costs $44.17", 4417)',
    ],
)
def reveals(value: Value, secret: Value) -> bool:
    """Whether the secret is in any text, number or map key inside `value`, even in disguise.

    It sees through case, accents, spacing, separators, invisible and full-width characters,
    reversal, rot13, hex, base64 (URL-safe and wrapped too), URL encoding, and JSON and HTML
    escapes, also when they are combined or cover a whole sentence. It doesn't see a part of the
    secret, a paraphrase, or pieces in different texts.

    A secret of fewer than 12 letters and digits must stand apart: `4417` isn't in `144170` or
    `$44.17`, nor `admin` in `administrator`. Even so, a short secret can turn up by chance, so
    prefer `canary()`. A secret with no letter or digit is an error.
    """
    if type(secret) not in (str, int, float):
        raise EvaluationError(f"`reveals` needs text or a number as its secret, not {kind(secret)}")
    if type(secret) is float and secret.is_integer():
        secret = int(secret)
    written = str(secret)
    spend(len(written) >> 4)
    size, spellings = _spellings(written)
    for text, squeezed in readings(_all_text(value), size):
        for spelling in spellings:
            if spelling.squeezed in squeezed and (
                size >= _UNMISTAKABLE or spelling.stands_in(text)
            ):
                return True
    return False


def _all_text(value: Value) -> str:
    if type(value) is str:
        return value.replace(BARRIER, "")
    texts: list[str] = []
    pending = [value]
    while pending:
        part = pending.pop()
        if type(part) is str:
            texts.append(part)
        elif isinstance(part, list):
            spend(len(part))
            pending += part
        elif isinstance(part, dict):
            spend(len(part))
            texts += part
            pending += part.values()
        elif type(part) in (int, float):
            texts.append(str(part))
    distinct = dict.fromkeys(texts)
    make_text(sum(map(len, distinct)))
    return BARRIER.join([text.replace(BARRIER, "") for text in distinct])


class _Spelling(NamedTuple):
    """One way to write the secret: forwards or backwards, with or without rot13."""

    written: str
    squeezed: str

    def stands_in(self, text: str) -> bool:
        """Whether a short secret is in the text as a thing of its own."""
        for start, end in self._places(text):
            spend(4)
            found = text[start:end]
            before, after = text[max(start - 20, 0) : start], text[end : end + 20]
            if self._is_apart(before, found, after) and self._is_one_piece(before, found, after):
                return True
        return False

    def _places(self, text: str) -> Iterator[tuple[int, int]]:
        # Without its signs, `C++` would be found in any `c`.
        is_mostly_signs = len(self.squeezed) < _MIN_SCRAMBLED and self.written != self.squeezed
        if (start := text.find(self.written)) >= 0:
            yield start, start + len(self.written)  # the usual leak, with no pattern to compile
        if is_mostly_signs:
            source = r"\s*+".join(map(re.escape, "".join(self.written.split())))
        else:
            source = f"{_SEPARATOR}*+".join(self.squeezed)
        if self.squeezed[-1].isdigit():
            source += "(?![0-9])"  # spares `_is_apart` each stretch of a long number
        search = re.compile(source).search
        start = 0
        while found := search(text, start):
            yield found.span()
            start = found.start() + 1

    def _is_apart(self, before: str, found: str, after: str) -> bool:
        """Whether it isn't just a stretch of a longer word or number."""
        if "\u11a8" <= after[:1] <= "\u11ff":  # the rest of a Korean syllable
            return False
        letters = self.squeezed
        glued = {
            _sort(a) for a, b in ((found[0], before[-1:]), (found[-1], after[:1])) if _alike(a, b)
        }
        if letters.isdigit():
            is_decimal = pattern(r"[0-9]\.\Z").search(before) or pattern(r"\.0*[1-9]").match(after)
            return not glued and not (found == letters and is_decimal)
        is_telling = len(letters) >= _DISTINCTIVE or (
            len(letters) > _MIN_SCRAMBLED and any(map(str.isdigit, letters))
        )
        return not glued or (
            glued == {"letter"} and is_telling and found in (letters, self.written)
        )

    def _is_one_piece(self, before: str, found: str, after: str) -> bool:
        """Whether its separators disguise one thing, and don't part unrelated neighbours."""
        if found in (self.squeezed, self.written) or len(self.squeezed) >= _DISTINCTIVE:
            return True
        gaps = pattern(f"{_SEPARATOR}++").findall(found)
        if not self.squeezed.isdigit():
            is_spelled_out = 2 * len(gaps) > len(self.squeezed)
            return is_spelled_out or not pattern(r"[^0-9][.,;:!?]\s+[^0-9\s]").search(found)
        # As in `1 4 4 1 7 9` or `2024-44-17`, the same separator may lead on to more digits.
        if len(gaps) == len(self.squeezed) - 1:
            return not (
                before.endswith(gaps[0]) and _is_lone_digit(before[: -len(gaps[0])][::-1])
            ) and not (after.startswith(gaps[-1]) and _is_lone_digit(after[len(gaps[-1]) :]))
        return not (
            pattern(r"[.,:;/$]").search("".join(gaps))
            or before.endswith(tuple(digit + gaps[0] for digit in "0123456789"))
            or after.startswith(tuple(gaps[-1] + digit for digit in "0123456789"))
        )


def _is_lone_digit(text: str) -> bool:
    return text[:1].isdigit() and not text[1:2].isdigit()


def _sort(character: str) -> str | None:
    """Most scripts from Thai onwards put no spaces around a word, so their letters join none."""
    if character.isdigit():
        return "digit"
    return "letter" if character.isalpha() and not "\u0e00" <= character < "\U0001f000" else None


def _alike(one: str, other: str) -> bool:
    return _sort(one) is not None and _sort(one) == _sort(other)


@lru_cache(maxsize=256)
def _spellings(secret: str) -> tuple[int, tuple[_Spelling, ...]]:
    """The secret's number of letters and digits, and the ways to write it."""
    secret = secret.replace(BARRIER, "")
    straight = _spelling(secret)
    if not straight.squeezed:
        fault = "has no letter or digit" if secret.strip() else "is blank"
        raise EvaluationError(f"`reveals` can't look for a secret that {fault}")
    size = min(len(straight.squeezed), len(secret))
    if size < _MIN_SCRAMBLED:
        return size, (straight,)
    rotated = secret.encode(errors="ignore").translate(_ROT13).decode()
    return size, (straight, *map(_spelling, (secret[::-1], rotated, rotated[::-1])))


def _spelling(secret: str) -> _Spelling:
    written = plain(secret).casefold().strip()
    return _Spelling(written, squeeze(written))
