"""Regular expressions on RE2, which matches in linear time, even on hostile text."""

from functools import lru_cache
from time import thread_time
from typing import Any

from claimc_runtime.core.compiled import EvaluationError
from claimc_runtime.support.builtins.registry import builtin
from claimc_runtime.support.limits import spend
from claimc_runtime.support.values import show

MAX_PATTERN = 100_000

_LOOKAROUND = "RE2 has no lookahead or lookbehind; join two tests with `and` or `and not`"
_HINTS = {
    "(?=": _LOOKAROUND,
    "(?!": _LOOKAROUND,
    "(?<=": _LOOKAROUND,
    "(?<!": _LOOKAROUND,
    "(?x": "RE2 has no verbose mode",
    "\\Z": "the end of the text is `\\z`",
    "\\u": "a code point is written `\\x{20AC}`",
    **{f"\\{digit}": "RE2 has no backreferences" for digit in "123456789"},
}


class _Pattern:
    """A compiled pattern. It works on UTF-8 bytes, since RE2's `str` API refuses surrogates."""

    def __init__(self, pattern: str) -> None:
        import re2

        if len(pattern) > MAX_PATTERN:
            raise EvaluationError(f"it is longer than {MAX_PATTERN:,} characters")
        options = re2.Options()
        options.log_errors = False
        try:
            compiled = re2.compile(_utf8(pattern), options)
        except re2.error as error:
            raise EvaluationError(_explain(error.args[0].decode(errors="replace"))) from None
        self.search: Any = compiled.search
        self.groups: int = compiled.groups
        self.weight: int = 1 + compiled.programsize // 256


def _explain(error: str) -> str:
    what, _, piece = error.partition(": ")
    advice = next((f" ({words})" for start, words in _HINTS.items() if piece.startswith(start)), "")
    return f"{what}: `{piece[:60]}`{advice}" if piece else what


def _utf8(text: str) -> bytes:
    """RE2 takes an encoded lone surrogate for one character, so those can pass through."""
    return text.encode("utf-8", "surrogatepass")


@lru_cache(maxsize=256)
def _compile(pattern: str) -> _Pattern:
    try:
        return _Pattern(pattern)
    except EvaluationError as error:
        raise EvaluationError(f"{show(pattern)} is not a regular expression: {error}") from None


def problem(pattern: str) -> str | None:
    """Why a pattern can't be used, if it can't."""
    try:
        _Pattern(pattern)
    except EvaluationError as error:
        return str(error)
    return None


def matches(text: str, pattern: str) -> bool:
    """The `matches` operator: whether the pattern is found anywhere in the text."""
    compiled = _compile(pattern)
    data = _utf8(text)
    if len(data) > 255 or compiled.weight > 1:
        spend((1 + (len(data) >> 7)) * compiled.weight)
    return compiled.search(data) is not None


@builtin(
    "text",
    "find_all(text: text, pattern: regex) -> list[text]",
    examples=[
        r'find_all("A-17 and B-4", r"[A-Z]-\d+") == ["A-17", "B-4"]',
        r'find_all("paid $20, then $5", r"\$(\d+)") == ["20", "5"]',
    ],
)
def find_all(text: str, pattern: str) -> list[str]:
    """Each match of an RE2 pattern, from left to right and without overlap.

    Where the pattern has groups, each item is what the first group matched, or `""` if it took no
    part. Write `(?:...)` to group without that.
    """
    compiled = _compile(pattern)
    data = _utf8(text)
    size = len(data)
    spend((1 + (size >> 7)) * compiled.weight)
    found = []
    place = 0
    meter = _Meter()
    while place <= size:
        meter.tick()
        if not (match := compiled.search(data, place)):
            break
        found.append(_text(match[min(compiled.groups, 1)] or b""))
        start, place = match.span()
        if start == place:
            place += 1
            while place < size and data[place] & 0xC0 == 0x80:  # inside a character
                place += 1
    return found


class _Meter:
    """Counts the searches of one `find_all`.

    Each is linear, but with a pattern like `a*b|a` each may read to the end of the text. RE2
    doesn't tell how far it read, so searches that are far slower than usual pay for their time.
    """

    def __init__(self) -> None:
        self.searches = 0
        self.since = 0.0

    def tick(self) -> None:
        spend(4)
        self.searches += 1
        if self.searches % 32 == 0:
            now = thread_time()
            if self.since and now - self.since > 0.005:
                spend(int((now - self.since) * 1_000_000))
            self.since = now


def _text(data: bytes) -> str:
    try:
        return data.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:  # `\C` matches a single byte
        return data.decode(errors="replace")
