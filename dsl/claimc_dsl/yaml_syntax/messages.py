"""Says what is wrong with malformed YAML in the author's terms, where PyYAML uses the parser's."""

import re

from yaml import MarkedYAMLError

from claimc_dsl.codes import Syntax, quote, too_deep
from claimc_dsl.diagnostics import Diagnostic, Note
from claimc_dsl.source import Locate
from claimc_dsl.spans import Span

_QUOTE_IT = "put the whole value in single quotes, or on the lines after `>-`"
_VALUE_START = re.compile(r"""[ \t]*(?:-[ ]+)*(?:[^\s"'\[{#:][^:#\n]*:[ \t]+)?""")


def malformed(error: MarkedYAMLError, text: str, locate: Locate) -> Diagnostic:
    at = min(error.problem_mark.index if error.problem_mark else 0, len(text.rstrip("\n")))
    opened = min(error.context_mark.index, at) if error.context_mark else at
    problem, context = error.problem or "", error.context or ""
    if "simple key" in context or ("quoted scalar" in context and "escape" not in problem):
        at = opened
    line_start = text.rfind("\n", 0, at) + 1
    before, char = text[line_start:at], text[at : at + 1]
    found = _VALUE_START.match(text, line_start)
    value_start = found.end() if found else line_start
    opener = text[value_start : value_start + 1] if value_start < at else ""
    span = locate(at, at + len(char.strip("\n")))

    def explain(message: str, help: str | None, note: str | None = None) -> Diagnostic:
        notes = [Note(locate(opened, opened + 1), note)] if note and opened < at else []
        return Syntax.BAD_YAML.at(span, message, help=help, notes=notes)

    if "nesting" in problem or "depth" in problem:
        return too_deep(span, "flatten the data")
    if text.startswith("{%", value_start):
        return Syntax.TEMPLATE_TAG.at(
            locate(value_start, value_start + 2),
            "there are no `{% %}` tags",
            help="choose with `when`, or in a quoted hole: '{{ a if condition else b }}'",
        )
    if text.startswith("{{", value_start) and value_start <= at:
        return unquoted_hole(text, value_start, locate)
    if char == "\t" and not before.strip():
        return explain("YAML can't be indented with tabs", "indent with spaces")
    if "escape" in problem or "hex" in problem:
        return explain(
            "unknown escape in a YAML text in double quotes",
            "in single quotes, or after `|`, a backslash is just a backslash",
        )
    if "quoted scalar" in context:
        return explain(
            "this quote is never closed", "close it; in single quotes, write `''` for `'`"
        )
    if "simple key" in context:
        return explain(
            "this line is not `key: value`",
            "put `: ` after a key; indent the line further if it goes on with the value above",
        )
    if "mapping values" in problem:
        if ": " in before:
            return explain("a value with `: ` in it needs quotes", _QUOTE_IT)
        return explain(
            "this key is indented under a key that already has a value",
            "line it up with the keys that it belongs beside",
        )
    if "flow" in context:
        closer = "]" if text[opened : opened + 1] == "[" else "}"
        return explain(
            f"expected `,` or `{closer}`",
            "inside `[ ]` and `{ }`, quote a value that starts with a quote "
            "or holds any of `, [ ] { } ?`",
            "opened here",
        )
    if opener and opener in "\"'[{":
        what = "quote" if opener in "\"'" else "bracket"
        return explain(f"the value ended at its closing {what}, but the line goes on", _QUOTE_IT)
    if "cannot start any token" in problem or (opener and opener in "|>&*!"):
        return explain(f"a plain YAML value can't start with {opener or char!r}", _QUOTE_IT)
    if "block" in context and not before.strip():
        return explain(
            "this line doesn't line up with those above it",
            "indent the keys of one mapping, and the items of one list, alike",
            "the block that it is in starts here",
        )
    return explain(f"this is not valid YAML: {problem}", None)


def unquoted_hole(text: str, start: int, locate: Locate) -> Diagnostic:
    line = text[start : start + 200].partition("\n")[0].rstrip()
    whole = all(line.count(opener) == line.count(closer) for opener, closer in ("{}", "[]"))
    shown = line if whole and len(line) <= 50 and "#" not in line else "{{ name }} ..."
    mark = "'" if '"' in shown or "\\" in shown else '"'
    return Syntax.UNQUOTED_HOLE.at(
        locate(start, start + 2),
        "a value that starts with `{{` needs quotes",
        "YAML reads this as the start of a mapping",
        f"quote it: {mark}{shown}{mark}\nin an expression, as after `success`, drop the braces",
    )


def tag(written: str, span: Span) -> Diagnostic:
    return Syntax.UNSUPPORTED_YAML.at(
        span,
        f"{quote(written)} is a YAML tag, and tags are not supported",
        help="for negation write `not`; quote a text that starts with `!`",
    )


def forbidden(char: str, span: Span) -> Diagnostic:
    return Syntax.BAD_YAML.at(
        span,
        f"YAML can't hold the character U+{ord(char):04X} as it is",
        help=f'remove it, or write it in double quotes as "\\u{ord(char):04x}"',
    )
