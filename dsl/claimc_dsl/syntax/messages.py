"""Explains a token that doesn't fit. The most particular explanation that applies is given."""

import re
import textwrap
import unicodedata
from dataclasses import replace

from claimc_dsl.codes import Syntax, one_of, quote
from claimc_dsl.diagnostics import Diagnostic, Note, did_you_mean
from claimc_dsl.syntax import habits
from claimc_dsl.syntax.rules import bad_name
from claimc_dsl.syntax.scanner import CLOSERS, RESERVED, Token
from claimc_dsl.syntax.stuck import CHECKS, MATCHER_KINDS, STATEMENTS, Stuck
from claimc_dsl.syntax.tables import END

_FORMS = {
    "claim": 'claim "The title"',
    "use": 'use "library.task"',
    "param": "param name = ...",
    "task": "task name [for x in ...] [if ...] { ... }",
    "id": "id row.case",
    "goal": 'goal "..."',
    "tags": 'tags "a", "b"',
    "target": 'target "module:Class"',
    "let": "let name = ...",
    "secret": "secret name = ...",
    "fn": "fn name(a, b) = ...",
    "set": 'set config "name" to ... [when ...]',
    "via": 'via controllable "name"',
    "read": 'read name from query "name" [as json]',
    "success": "success when ...",
    "score": "score ...",
    "subscore": 'subscore name = ... [for domain "name"] [when ...]',
    "rationale": 'rationale "..."',
    "inconclusive": 'inconclusive when ... [because "..."]',
    "example": 'example "title" [if ...] { given name = ...; expect ... }',
    "given": "given name = ...",
    "expect": "expect ...",
}

_OPERATORS = frozenset(
    {"+", "-", "*", "/", "%", "??", "==", "!=", "<", "<=", ">", ">=", ".", "?.", "?[", "[", "("}
    | {"and", "or", "not", "in", "contains", "icontains", "matches", "if"}
)
_VALUE_STARTS = frozenset(
    {"NAME", "DIGITS", "QUOTE", "(", "[", "{", "-", "not", "true", "false", "null"}
)
_PUNCTUATION = _OPERATORS | {*CLOSERS, *CLOSERS.values(), ",", ":", ";", "="}
_LOOKALIKES = {
    "\N{EN DASH}": "-",
    "\N{EM DASH}": "-",
    "\N{MINUS SIGN}": "-",
    "\N{NOT EQUAL TO}": "!=",
    "\N{LESS-THAN OR EQUAL TO}": "<=",
    "\N{GREATER-THAN OR EQUAL TO}": ">=",
}
_DESCRIPTIONS = {
    "NAME": "a name",
    "KEY": "a key",
    "QUOTE": "a text in quotes",
    ";": "the end of the statement",
    END: "the end of the expression",
}


def explain(stuck: Stuck) -> Diagnostic:
    return (
        _unclosed_text(stuck)
        or habits.recognise(stuck)
        or _stray_character(stuck)
        or _no_statement(stuck)
        or _unclosed_bracket(stuck)
        or _unfinished_line(stuck)
        or _no_name(stuck)
        or _unexpected(stuck)
    )


def _unclosed_text(stuck: Stuck) -> Diagnostic | None:
    holes = [bracket for bracket in stuck.brackets if bracket.kind == "{{"]
    if holes:
        end = stuck.source.find("\n", stuck.token.start)
        if stuck.source.find("}}", holes[-1].end, end if end >= 0 else None) < 0:
            return Syntax.UNCLOSED_TEXT.at(
                stuck.place(holes[-1]),
                "this hole is never closed",
                help=f"close it with `}}}}`; {_plain_braces(stuck)}",
            )
    if stuck.token.kind != "UNCLOSED":
        return None
    opener = stuck.brackets[-1]
    closer = opener.text.removeprefix("r")
    return Syntax.UNCLOSED_TEXT.at(
        stuck.locate(opener.start, stuck.token.start),
        "this text is never closed",
        help=f"close it with `{closer}`"
        + ('; a text of several lines goes in `"""`' if len(closer) == 1 else ""),
    )


def _stray_character(stuck: Stuck) -> Diagnostic | None:
    char = stuck.token.kind
    if len(char) != 1 or char in _PUNCTUATION:
        return None
    if char == "#":
        return Syntax.STRAY_CHARACTER.at(stuck.span, "a hole can't hold a comment")
    name = f"U+{ord(char):04X} {unicodedata.name(char, '')}".rstrip()
    like = _LOOKALIKES.get(char) or unicodedata.normalize("NFKC", char)
    if char.isspace() or not char.isprintable():
        shown, help = name, "it is invisible: delete it, or write a plain space"
    else:
        shown = f"`{char}`" if char.isascii() else f"`{char}` ({name})"
        help = f"write `{like}`" if like != char and like.isascii() else "remove it, or quote it"
    return Syntax.STRAY_CHARACTER.at(stuck.span, f"{shown} means nothing outside a text", help=help)


def _no_statement(stuck: Stuck) -> Diagnostic | None:
    token, word = stuck.token, stuck.token.text
    if stuck.keyword == "optional":
        return Syntax.MISPLACED_OPTIONAL.at(
            stuck.place(stuck.first),
            f"`optional` can't come before {_found(stuck)}",
            help="only `set`, `read` and `subscore` can be optional",
        )
    if not stuck.between_statements or token.kind == END:
        return None
    if token.kind == "}":
        return Syntax.UNEXPECTED.at(stuck.span, "this `}` closes nothing", help="remove it")
    known = CHECKS if "given" in stuck.expected else STATEMENTS
    wanted = "`given`, `expect` or `}`" if known is CHECKS else "a statement"
    help: str | None
    if word in STATEMENTS:
        help = "close the example with `}` first"
    elif word in CHECKS:
        help = f'`{word}` belongs in an example: `example "title" {{ ... }}`'
    elif token.kind == "QUOTE" and stuck.recent and stuck.recent[-1].kind == "UNQUOTE":
        help = 'to go on with the text above, join the two with `+`, or use `"""`'
    elif token.kind != "WORD":
        help = None
    else:
        assigns = re.match(r"\w+\s*=(?!=)", stuck.rest)
        declare = "given" if known is CHECKS else "let"
        return Syntax.UNKNOWN_STATEMENT.at(
            stuck.span,
            f"unknown statement {quote(word)}",
            help=f"to name a value, write `{declare} {word[:40]} = ...`"
            if assigns
            else did_you_mean(word, known) or _statement_words(known),
        )
    message = f"expected {wanted}, found {_found(stuck)}"
    notes = [] if word in CHECKS else _open_block(stuck)
    return Syntax.UNEXPECTED.at(stuck.span, message, help=help, notes=notes)


def _unclosed_bracket(stuck: Stuck) -> Diagnostic | None:
    token = stuck.token
    if stuck.between_statements:
        keyword, brace = stuck.blocks[-1]
        return Syntax.UNCLOSED_BRACKET.at(
            stuck.place(brace),
            f"this {keyword.text} is never closed",
            "still open at the end of the file",
            "add a `}` after its last statement",
        )
    if stuck.bracket not in ("(", "[", "?[", "{"):
        return None
    opener, closer = stuck.brackets[-1], CLOSERS[stuck.bracket]
    next_statement = token.starts_line and token.text in STATEMENTS + CHECKS
    wrong_closer = token.kind in CLOSERS.values() and token.kind != closer
    if not (token.kind in (END, ";") or wrong_closer or next_statement or _swallowed(stuck)):
        return None
    return Syntax.UNCLOSED_BRACKET.at(
        stuck.place(opener),
        f"this `{opener.text}` is never closed",
        help=f"add the missing `{closer}`",
        notes=[] if token.kind == END else [Note(stuck.span, f"expected `{closer}` before this")],
    )


def _swallowed(stuck: Stuck) -> Token | None:
    """The keyword of the next statement, if an unfinished line above took it for a name."""
    if not stuck.keyword or len(stuck.recent) < 2 or stuck.token.starts_line:
        return None
    word = stuck.recent[-1]
    taken = word.starts_line and word.text in STATEMENTS + CHECKS and word != stuck.first
    return word if taken else None


def _unfinished_line(stuck: Stuck) -> Diagnostic | None:
    if keyword := _swallowed(stuck):
        last = stuck.recent[-2]
        return Syntax.UNEXPECTED.at(
            stuck.place(last),
            f"this line can't end with {quote(last.text)}",
            "something is missing after this",
            _form(stuck),
            [Note(stuck.place(keyword), "so this was read as a name, not as the next statement")],
        )
    if not (stuck.token.starts_line and stuck.recent):
        return None
    last = stuck.recent[-1]
    if stuck.brackets and stuck.token.kind != END:
        return None
    return Syntax.UNEXPECTED.at(
        stuck.locate(last.end, last.end),
        f"expected {_wanted(stuck)} after {_ending(last)}",
        help=_help(stuck),
    )


def _no_name(stuck: Stuck) -> Diagnostic | None:
    token = stuck.token
    if "NAME" in stuck.expected and token.kind == "WORD":
        if not (stuck.wants_value and token.text in RESERVED):
            return bad_name(token.text, stuck.span)
        return None
    # The name of `task prompt-leak` or `let 2nd` is more than the one token.
    declares = [each.text for each in stuck.recent[-2:-1]] == [stuck.keyword]
    declares = declares and stuck.keyword in ("task", "let", "secret", "param", "fn", "read")
    if declares and stuck.touches_previous and token.kind in ("-", "."):
        start = stuck.recent[-1].start
    elif stuck.expected == {"NAME"} and token.kind == "DIGITS":
        start = token.start
    else:
        return None
    word = next(re.finditer(r"[\w.-]*", stuck.source[start : start + 200]))[0]
    return bad_name(word, stuck.locate(start, start + len(word)))


def _unexpected(stuck: Stuck) -> Diagnostic:
    token = stuck.token
    after_keyword = stuck.keyword and stuck.recent[-1] == stuck.first
    if token.kind in (":", "=") and after_keyword and stuck.expected != {"NAME"}:
        message = f"`{stuck.keyword}` takes no `{token.text}`"
        return Syntax.FOREIGN.at(stuck.span, message, help=_form(stuck))
    diagnostic = Syntax.UNEXPECTED.at(
        stuck.span, f"expected {_wanted(stuck)}, found {_found(stuck)}", help=_help(stuck)
    )
    if stuck.brackets and (opened := stuck.place(stuck.brackets[-1])).line < stuck.span.line:
        return replace(diagnostic, notes=(Note(opened, "this is still open"),))
    return diagnostic


def _wanted(stuck: Stuck) -> str:
    expected, first = set(stuck.expected), []
    if stuck.wants_value:
        expected -= _VALUE_STARTS
        first = ["a value"]
    elif stuck.after_value:
        expected -= _OPERATORS
        first = ["an operator"]
    if "config" in expected:
        expected -= set(MATCHER_KINDS.values()) | {"first", "every"}
        first = [f"`{MATCHER_KINDS.get(stuck.keyword, 'domain')}`"]
    named = sorted(_DESCRIPTIONS.get(each, f"`{each}`") for each in expected)
    return one_of(first + named)


def _help(stuck: Stuck) -> str | None:
    token, previous, expected = stuck.token, stuck.previous, stuck.expected
    if token.text == "for" and stuck.keyword == "task" and "{" in expected and stuck.after_value:
        return "a task has one `if`, after all its `for`s"
    if token.kind == "WORD":
        words = [each for each in expected if each.islower()]
        if len(token.text) > 2 and (close := did_you_mean(token.text, words)):
            return close
    if token.kind == "}}" and previous == "{{":
        return "a hole needs an expression"
    if token.kind == "." and stuck.wants_value and stuck.rest[1:2].isdigit():
        return "write a zero before the point, as in `0.5`"
    if expected == {"KEY"} and len(stuck.recent) > 1:
        if stuck.recent[-2].kind == "DIGITS":
            return "write a digit after the point, as in `1.0`"
        return 'take an item with `xs[0]`, and any key with `m["the key"]`'
    if token.kind == "(" and [each.text for each in stuck.recent[-2:-1]] == ["?."]:
        return '`?.` takes a key; for a call, give the value a default first: `(x ?? "").lower()`'
    if token.kind == ":" and stuck.bracket in ("[", "?[") and stuck.after_value | stuck.wants_value:
        return "a slice is `xs[start:stop]`, with no step and no `?`"
    if stuck.after_value:
        if "else" in expected and not expected & {";", "to", "when", "as"}:
            return "a choice needs both sides: `a if condition else b`"
        if token.kind == "QUOTE" and stuck.recent[-1].kind == "UNQUOTE" and "," not in expected:
            return "join two texts with `+`"
        if stuck.touches_previous and stuck.recent[-1].kind == "UNQUOTE":
            return f"the text ended at this quote; to keep one inside, write `\\{previous[0]}`"
    if any(bracket.kind == "{{" for bracket in stuck.brackets):
        return f"a hole holds one expression; {_plain_braces(stuck)}"
    return None if stuck.brackets else _form(stuck)


def _plain_braces(stuck: Stuck) -> str:
    """A text with no quotes around it, in YAML or a template, has no escapes."""
    quoted = stuck.brackets[0].kind != "{{"
    return "for the braces themselves, write " + ("`\\{{`" if quoted else '`{{ "{{" }}`')


def _form(stuck: Stuck) -> str | None:
    """How the current statement is written. An expression on its own has no such form."""
    form = _FORMS.get(stuck.keyword)
    return form and f"the form is `{form}`"


def _found(stuck: Stuck) -> str:
    token = stuck.token
    if token.kind == END:
        return "nothing"
    return "a text" if token.kind == "QUOTE" else quote(token.text)


def _ending(token: Token) -> str:
    return "this text" if token.kind == "UNQUOTE" else quote(token.text)


def _open_block(stuck: Stuck) -> list[Note]:
    return [
        Note(stuck.place(brace), f"this {keyword.text} is still open")
        for keyword, brace in stuck.blocks[-1:]
    ]


def _statement_words(known: tuple[str, ...]) -> str:
    words = one_of([f"`{word}`" for word in known])
    return textwrap.fill(f"a statement here starts with {words}", 88)
