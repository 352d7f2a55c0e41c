"""Tells a secret from a chance meeting of its letters. The shorter it is, the more that takes."""

import re
from collections.abc import Iterator
from string import digits
from typing import Literal, NamedTuple

from claimc_runtime.support.builtins.disguises import pattern, plain, squeeze
from claimc_runtime.support.limits import spend

# From so many letters and digits on, a secret is believed...
_ANYWHERE = 12
_INSIDE_WORDS = 8  # and with any separators
_WITH_PUNCTUATION = 6  # as a number such as `12.34.56`
_INSIDE_WORDS_IF_MIXED = 5  # with both letters and digits
_WITHOUT_ITS_SIGNS = 4  # else `C++` would be found in any `c`

_SEPARATOR = r"[\x01-/:-@\[-`{-\x7f]"


class _Place(NamedTuple):
    before: str
    found: str
    after: str


class Spelling(NamedTuple):
    """One way to write a secret, plain and in lower case: with its separators, and without."""

    written: str
    squeezed: str

    @classmethod
    def of(cls, secret: str) -> "Spelling":
        written = plain(secret).casefold().strip()
        return cls(written, squeeze(written))

    def stands_in(self, text: str) -> bool:
        """Given that the text has these letters in a row, whether they are the secret."""
        if len(self.squeezed) >= _ANYWHERE:
            return True
        is_secret = self._is_number if self.squeezed.isdigit() else self._is_word
        for start, end in self._places(text):
            spend(8)
            before, after = text[max(start - 20, 0) : start], text[end : end + 20]
            if is_secret(_Place(before, text[start:end], after)):
                return True
        return False

    def _places(self, text: str) -> Iterator[tuple[int, int]]:
        if (start := text.find(self.written)) >= 0:
            yield start, start + len(self.written)  # the usual leak, with no pattern to compile
        if len(self.squeezed) < _WITHOUT_ITS_SIGNS and self.written != self.squeezed:
            source = r"\s*+".join(map(re.escape, "".join(self.written.split())))
        else:
            source = f"{_SEPARATOR}*+".join(self.squeezed)
        if self.written[-1].isdigit():
            source += "(?![0-9])"  # passes quickly over a long number
        search = re.compile(source).search
        start = 0
        while found := search(text, start):
            yield found.span()
            start = found.start() + 1

    def _is_word(self, place: _Place) -> bool:
        size = len(self.squeezed)
        is_unbroken = place.found in (self.written, self.squeezed)
        if "\u11a8" <= place.after[:1] <= "\u11ff":  # the rest of a Korean syllable
            return False
        if glue := _glue(place):
            least = _INSIDE_WORDS if self.squeezed.isalpha() else _INSIDE_WORDS_IF_MIXED
            return "digit" not in glue and is_unbroken and size >= least
        if is_unbroken or size >= _INSIDE_WORDS or 2 * len(_gaps(place)) > size:
            return True
        return not pattern(r"[^0-9][.,;:!?]\s+[^0-9\s]").search(place.found)  # two clauses

    def _is_number(self, place: _Place) -> bool:
        before, found, after = place
        size = len(self.squeezed)
        if _glue(place):
            return False
        if size >= _INSIDE_WORDS:
            return True
        if found == self.squeezed:  # unless it is one side of a decimal point
            return not (pattern(r"[0-9]\.\Z").search(before) or pattern(r"\.0*[1-9]").match(after))
        if found == self.written:
            return True
        gaps = _gaps(place)
        if len(gaps) == size - 1 > 1:  # spelled out, unless more is, as in `1 4 4 1 7 9`
            return not (_spells_on(gaps[0][::-1], before[::-1]) or _spells_on(gaps[-1], after))
        if _goes_on(gaps[0][::-1], before[::-1]) or _goes_on(gaps[-1], after):
            return False
        is_in_thousands = pattern(r"[0-9]{1,3}[.,][0-9]{3}").fullmatch(found)
        is_punctuated = pattern(r"[.,:;/$]").search(found)
        return size >= _WITH_PUNCTUATION or bool(is_in_thousands) or not is_punctuated


def _gaps(place: _Place) -> list[str]:
    return pattern(f"{_SEPARATOR}++").findall(place.found)


def _goes_on(gap: str, text: str) -> bool:
    """Whether the same separator leads on to a digit."""
    return text.startswith(tuple(gap + digit for digit in digits))


def _spells_on(gap: str, text: str) -> bool:
    """Whether the same separator leads on to a digit that stands alone."""
    return _goes_on(gap, text) and not text[len(gap) + 1 :][:1].isdigit()


def _glue(place: _Place) -> set[str]:
    """What makes this a mere stretch of a longer word or number, at either end."""
    ends = ((place.found[0], place.before[-1:]), (place.found[-1], place.after[:1]))
    return {sort for end, beside in ends if (sort := _sort(end)) and sort == _sort(beside)}


def _sort(character: str) -> Literal["digit", "letter"] | None:
    """Most scripts from Thai onwards put no spaces around a word, so their letters join none."""
    if character.isdigit():
        return "digit"
    return "letter" if character.isalpha() and not "\u0e00" <= character < "\U0001f000" else None
