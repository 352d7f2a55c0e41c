"""Credentials and values from the environment, which no output, log, error or stored file may show.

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

CREDENTIAL_NAME = re.compile(
    r"(?i)(authorization|cookie|(?:api|access|secret|private).?key|token|secret|password|jwt|credentials?)$"
)
"""Matches the name of a header or a field that holds a credential."""

_SHORTEST = 4  # A shorter value is no secret, and hiding every `1` or `en` would wreck the results.
_WORD = 8  # A shorter value is hidden only where it is a word of its own.
_FRAGMENT = 12  # A prefix or suffix of this length is hidden anywhere.
_HEAD, _TAIL = 6, 4  # A shorter prefix or suffix is hidden next to an ellipsis or a mask.
_CUTS = ("..", "…", "**")
_SEPARATORS = re.compile(r"[\W_]+")
_PLACEHOLDER = re.compile(r"\$\{[^}]*\}")
_FEW = 16  # Beyond this many values, a text's n-grams are looked up in an index.
_ITEM_BREAK = "\x1f"


class _Form(NamedTuple):
    """One spelling of a value. If `fragments`, its prefix and its suffix are hidden too."""

    text: str
    fragments: bool


class _Concealed(NamedTuple):
    """`bare` forms are sought in a text without its separators and its case.

    A text that has none of the `clues`, or of the `bare_clues`, is skipped quickly.
    """

    placeholder: str
    forms: list[_Form]
    bare: list[_Form]
    clues: frozenset[str]
    bare_clues: frozenset[str]


_concealed: dict[tuple[str, str], _Concealed] = {}
_by_clue: dict[str, list[tuple[str, str]]] = {}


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
    parts = [part for part in _secret_parts(value) if len(part) >= _SHORTEST]
    forms = [
        _Form(text, len(text) > _FRAGMENT and _is_key(part))
        for part in parts
        for text in dict.fromkeys(_spellings(part))
        if text not in placeholder
    ]
    bare = [
        _Form(text, _is_key(part))
        for part in parts
        if len(text := _bare(part)) >= _FRAGMENT and text not in _bare(placeholder)
    ]
    concealed = _Concealed(placeholder, forms, bare, _clues(forms), _clues(bare))
    _concealed[name, value] = concealed
    for clue in {clue[-_TAIL:] for clue in concealed.clues | concealed.bare_clues}:
        _by_clue.setdefault(clue, []).append((name, value))
    _scrub_logs()


def conceal_credential(name: str, value: str) -> None:
    """Like `conceal`, but a value that is hidden already keeps the name that it has."""
    if (name, value) not in _concealed and not _PLACEHOLDER.fullmatch(scrub(value)):
        conceal(name, value)


def conceal_token(name: str, value: str) -> None:
    """Conceal what may be a credential, unless it looks like a setting or a stand-in.

    Hiding `theme=dark`, or the `unused` that an SDK is given for a key, would wreck the results.
    """
    is_word = len(value) < 16 and re.fullmatch(r"[A-Za-z]?[a-z_-]*|[A-Z_]*|[\d.]*", value)
    if len(value) >= _WORD and not is_word and not re.search(r"\s", value):
        conceal_credential(name, value)


def conceal_header(name: str, value: str) -> None:
    """Conceal what a header holds, if its name says that it is a credential."""
    if name.lower() == "cookie":
        for pair in value.split(";"):
            conceal_token("cookie", pair.partition("=")[2].strip(' "'))
    elif CREDENTIAL_NAME.search(name) and name.lower() != "set-cookie":  # The jar sees to those.
        conceal_token(re.sub(r"\W", "_", name.lower()), re.sub(r"^\w+ +", "", value))


def conceal_fields(value: Any) -> None:
    """Conceal each text inside a JSON value whose key says that it is a credential."""
    if isinstance(value, dict):
        for key, item in value.items():
            conceal_header(key, item) if isinstance(item, str) else conceal_fields(item)
    elif isinstance(value, list):
        for item in value:
            conceal_fields(item)


def conceal_environment(env: Mapping[str, str]) -> None:
    """Conceal each variable whose name says that it is a credential."""
    for name, value in env.items():
        if CREDENTIAL_NAME.search(name):
            conceal_token(name, value)


def concealed_names() -> tuple[str, ...]:
    """The variables whose values `scrub` hides."""
    return tuple(sorted({name for name, _ in list(_concealed)}))


def scrub(text: str) -> str:
    """`text` without any concealed value."""
    if not _concealed or len(text) < _SHORTEST:
        return text
    bare = _bare(text)
    found = []
    for placeholder, forms, bare_forms, clues, bare_clues in _candidates(text, bare):
        if any(map(text.__contains__, clues)):
            found += [(*span, placeholder) for form in forms for span in _spans(text, form)]
        if any(map(bare.__contains__, bare_clues)) and (
            spans := [span for form in bare_forms for span in _spans(bare, form)]
        ):
            at = [index for index, char in enumerate(text) if char.isalnum() for _ in char.lower()]
            found += [(at[start], at[end - 1] + 1, placeholder) for start, end in spans]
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
        if value and all(isinstance(item, str) and _ITEM_BREAK not in item for item in value):
            # Scrubbed as one text, since `split` may have spread a value over several items.
            return scrub(_ITEM_BREAK.join(value)).split(_ITEM_BREAK)
        return [scrub_value(item) for item in value]
    return value


def _candidates(*texts: str) -> list[_Concealed]:
    """An app may issue a token for each session, so there can be thousands of values."""
    if len(_concealed) <= _FEW:
        return list(_concealed.values())
    grams = {text[at : at + _TAIL] for text in texts for at in range(len(text) - _TAIL + 1)}
    keys = {key for gram in grams for key in _by_clue.get(gram, ())}
    return [_concealed[key] for key in sorted(keys) if key in _concealed]


def _bare(text: str) -> str:
    return _SEPARATORS.sub("", text).lower()


def _is_key(value: str) -> bool:
    """Sentences and addresses share their beginnings with ordinary text. Keys don't."""
    return not re.search(r"\s|://", value)


def _clues(forms: list[_Form]) -> frozenset[str]:
    return frozenset(clue for form in forms for clue in (form.text[:_HEAD], form.text[-_TAIL:]))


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
        if len(joined := _SEPARATORS.sub("", value)) >= _WORD:
            spellings.append(joined)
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
