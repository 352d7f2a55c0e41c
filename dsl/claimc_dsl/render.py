"""The one renderer of diagnostics. Nothing that it quotes can move a terminal's cursor."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache

from claimc_dsl.diagnostics import Diagnostic
from claimc_dsl.spans import Span

_WINDOW = 120
_LEAD = 40
_STYLES = {"error": "1;31", "warning": "1;33", "frame": "1;34", "strong": "1"}
_UNPRINTABLE = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})


def render(
    diagnostics: Iterable[Diagnostic], sources: Mapping[str, str], *, color: bool = False
) -> str:
    """The report that people read, with a blank line between diagnostics.

    `sources` holds the text of each file by its path. Without it, a place is named but not shown.
    """

    @cache
    def lines_of(path: str) -> Sequence[str]:
        return sources[path].split("\n") if path in sources else ()

    def paint(style: str, text: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if color else text

    def report(diagnostic: Diagnostic) -> Iterator[str]:
        severity = diagnostic.severity
        marks = [(diagnostic.span, diagnostic.label, "^", str(severity))]
        marks += [(note.span, note.label, "-", "frame") for note in diagnostic.notes]
        margin = " " * max(len(str(span.line)) for span, *_ in marks)
        bar = paint("frame", f"{margin} |")

        title = paint(severity, f"{severity}[{diagnostic.code}]")
        yield title + paint("strong", f": {_printable(diagnostic.message)}")
        previous: Span | None = None
        shown = None
        for span, label, sign, style in marks:
            lines = lines_of(span.path)
            known = 1 <= span.line <= len(lines)
            if previous is None or previous.path != span.path or not known:
                arrow = paint("frame", f"{margin}{':::' if previous else '-->'}")
                yield f"{arrow} {_printable(span.path)}:{span.line}:{span.column}"
            previous = span
            if not known:
                if label:
                    yield f"{margin} {paint('frame', '=')} {_printable(label)}"
                continue
            text, indent, width = _excerpt(lines[span.line - 1], span)
            if shown != (span.path, span.line, text):
                shown = (span.path, span.line, text)
                yield bar
                yield f"{paint('frame', f'{span.line:>{len(margin)}} |')} {text}".rstrip()
            underline = f"{sign * width} {_printable(label)}".rstrip()
            yield f"{bar} {' ' * indent}{paint(style, underline)}"
        if diagnostic.help:
            if shown:
                yield bar
            first, *rest = map(_printable, diagnostic.help.split("\n"))
            yield f"{margin} {paint('frame', '=')} {paint('strong', 'help')}: {first}"
            yield from (f"{margin}         {line}".rstrip() for line in rest)

    return "\n".join("\n".join(report(diagnostic)) + "\n" for diagnostic in diagnostics)


def _excerpt(line: str, span: Span) -> tuple[str, int, int]:
    """The part of a line around a span, and the columns before and under the span."""
    line = line.removesuffix("\r")
    start = min(max(span.column - 1, 0), len(line))
    end = span.end_column - 1 if span.end_line == span.line else len(line)
    left = 0 if len(line) <= _WINDOW else max(0, min(start - _LEAD, len(line) - _WINDOW))
    right = left + _WINDOW
    end = max(start, min(end, right))
    before = ("..." if left else "") + _printable(line[left:start])
    marked = _printable(line[start:end])
    after = _printable(line[end:right]) + ("..." if right < len(line) else "")
    return before + marked + after, _columns(before), max(1, _columns(marked))


def _printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in _UNPRINTABLE else char
        for char in text.replace("\t", "    ")
    )


def _columns(text: str) -> int:
    return sum(
        2 if unicodedata.east_asian_width(char) in "WF" else 1
        for char in text
        if unicodedata.category(char) not in ("Mn", "Me")
    )
