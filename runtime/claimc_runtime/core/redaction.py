"""Values from the environment, which no output, log, error or stored file may show.

Text is scrubbed on its way out, and never on its way to a predicate or a judge, so hiding a value
can't change a verdict. Scrub the texts inside a document, not the finished document.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

VARIABLE = re.compile(r"\$\$\{|\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
"""`${NAME}`, or the `$${` that stands for a plain `${`."""

_SHORTEST = 4  # A shorter value is no secret, and hiding every `1` or `en` would wreck the results.
_WORD = 8  # A shorter value is hidden only where it is a word of its own.
_FRAGMENT = 12  # A prefix or suffix of this length is hidden anywhere.
_HEAD, _TAIL = 6, 4  # A shorter prefix or suffix is hidden next to an ellipsis or a mask.
_CUTS = ("..", "…", "**")


class _Form(NamedTuple):
    """One spelling of a value. If `fragments`, its start and its end give it away too."""

    text: str
    fragments: bool


class _Concealed(NamedTuple):
    """A text that holds none of the `clues` holds no form, which is the usual case."""

    placeholder: str
    forms: list[_Form]
    clues: frozenset[str]


_concealed: dict[tuple[str, str], _Concealed] = {}


class MissingVariable(LookupError):
    """A `${NAME}` that the environment has no value for."""

    def __str__(self) -> str:
        return f"the environment variable {self.args[0]} is not set"


def expand(text: str) -> str:
    """`text` with the value of each `${NAME}`, which is concealed from now on."""

    def value(match: re.Match[str]) -> str:
        if (name := match[1]) is None:
            return "${"
        # A key that was pasted, or read from a file, often ends in a line break.
        if not (found := os.environ.get(name, "").strip()):
            raise MissingVariable(name)
        conceal(name, found)
        return found

    return VARIABLE.sub(value, text)


def expand_value(value: Any) -> Any:
    """A JSON value with each of its texts expanded."""
    if isinstance(value, Mapping):
        return {key: expand_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return [expand_value(item) for item in value]
    return expand(value) if isinstance(value, str) else value


def conceal(name: str, value: str) -> None:
    """From now on, `scrub` writes `${name}` for `value`, however it is escaped or cut short."""
    if (name, value) in _concealed:
        return
    placeholder = "${" + name + "}"
    forms = [
        _Form(text, len(text) > _FRAGMENT and not re.search(r"\s|://", part))
        for part in _secret_parts(value)
        if len(part) >= _SHORTEST
        for text in dict.fromkeys(_spellings(part))
        if text not in placeholder
    ]
    clues = {form.text[:_HEAD] for form in forms} | {form.text[-_TAIL:] for form in forms}
    _concealed[name, value] = _Concealed(placeholder, forms, frozenset(clues))
    _scrub_logs()


def concealed_names() -> tuple[str, ...]:
    """The variables whose values `scrub` hides."""
    return tuple(sorted({name for name, _ in list(_concealed)}))


def scrub(text: str) -> str:
    """`text` without any concealed value."""
    if not _concealed:
        return text
    found = []
    for placeholder, forms, clues in list(_concealed.values()):
        if any(map(text.__contains__, clues)):
            found += [(*span, placeholder) for form in forms for span in _spans(text, form)]
    if not found:
        return text
    pieces: list[str] = []
    done = 0
    for start, end, placeholder in sorted(found, key=lambda span: (span[0], -span[1])):
        if start >= done:
            pieces += text[done:start], placeholder
        done = max(done, end)
    return "".join((*pieces, text[done:]))


def scrub_value(value: Any) -> Any:
    """A JSON value with each of its texts scrubbed."""
    if not _concealed:
        return value
    if isinstance(value, str):
        return scrub(value)
    if isinstance(value, dict):
        return {scrub_value(key): scrub_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [scrub_value(item) for item in value]
    return value


def _secret_parts(value: str) -> list[str]:
    """The value, and the credentials inside it that a server might repeat on their own."""
    patterns = (
        r"(?i)^(?:bearer|basic|token) +(\S+)$",
        r"://[^/@:]*:([^/@]+)@",
        r"[?&]\w+=([^&]{8,})",
    )
    return [value, *(part for pattern in patterns for part in re.findall(pattern, value))]


def _spellings(value: str) -> list[str]:
    import html
    import json
    from base64 import b64encode
    from urllib.parse import quote, quote_plus

    data = value.encode(errors="surrogateescape")
    in_json = json.dumps(value)[1:-1]
    in_urls = [quote(data), quote(data, safe=""), quote_plus(data)]
    spellings = [value, in_json, in_json.replace("/", r"\/"), json.dumps(in_json)[1:-1], *in_urls]
    spellings += json.dumps(value, ensure_ascii=False)[1:-1], repr(value)[1:-1], html.escape(value)
    spellings += (re.sub("%..", lambda code: code[0].lower(), text) for text in in_urls)
    if len(value) >= _WORD:
        spellings += value.lower(), value.upper()
        # Base64 reads three bytes at a time, so the value has three alignments.
        cores = (data[skip : skip + (len(data) - skip) // 3 * 3] for skip in range(3))
        spellings += (b64encode(core).decode() for core in cores)
    return spellings


def _spans(text: str, form: _Form) -> Iterator[tuple[int, int]]:
    value, size = form.text, len(form.text)
    if not form.fragments:
        for start in _occurrences(text, value):
            neighbours = text[max(start - 1, 0) : start] + text[start + size : start + size + 1]
            if size >= _WORD or not any(map(str.isalnum, neighbours)):
                yield start, start + size
        return
    for start in _occurrences(text, value[:_HEAD]):
        end = start + _common_prefix(value, text[start : start + size])
        if end - start >= _FRAGMENT or text.startswith(_CUTS, end):
            yield start, end
    for tail in _occurrences(text, value[-_TAIL:]):
        end = tail + _TAIL
        start = end - _common_prefix(value[::-1], text[max(end - size, 0) : end][::-1])
        if end - start >= _FRAGMENT or text.endswith(_CUTS, 0, start):
            yield start, end


def _common_prefix(value: str, text: str) -> int:
    """The length of their common prefix. `text` is no longer than `value`."""
    return next((at for at, char in enumerate(text) if char != value[at]), len(text))


def _occurrences(text: str, part: str) -> Iterator[int]:
    at = -1
    while (at := text.find(part, at + 1)) >= 0:
        yield at


@cache
def _scrub_logs() -> None:
    """Scrub the records of every logger, since libraries log addresses, headers and errors."""
    import logging

    make_record = logging.getLogRecordFactory()

    def make_scrubbed_record(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make_record(*args, **kwargs)
        try:
            message = record.getMessage()
        except Exception:  # Logging itself would print the arguments that don't fit.
            message = f"{record.msg} {record.args!r}"
            record.msg, record.args = message, ()
        if (clean := scrub(message)) != message:
            record.msg, record.args = clean, ()
        if record.exc_info:
            trace = logging.Formatter().formatException(record.exc_info)
            if (clean := scrub(trace)) != trace:
                record.exc_info, record.exc_text = None, clean
        return record

    logging.setLogRecordFactory(make_scrubbed_record)
