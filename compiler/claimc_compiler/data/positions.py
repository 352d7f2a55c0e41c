"""From offsets in a file's text to the lines and columns that a diagnostic shows."""

from claimc_dsl.spans import Span


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def span_of(text: str, path: str, start: int, end: int) -> Span:
    """The span of `text[start:end]`, cut at the end of its first line."""
    before = unix_lines(text[:start])
    width = len(unix_lines(text[start:end]).partition("\n")[0])
    return Span.at(path, before.count("\n") + 1, len(before) - before.rfind("\n"), max(width, 1))
