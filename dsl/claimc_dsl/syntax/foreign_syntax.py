"""Recognises what authors bring from Python, Jinja, JavaScript and YAML, and gives our spelling."""

import re

from claimc_dsl.codes import Syntax
from claimc_dsl.diagnostics import Diagnostic
from claimc_dsl.syntax.error_context import ErrorContext

_CHOICE = "write `a if condition else b`"
_NO_LAMBDA = "write a comprehension, `[x.name for x in xs if x.ok]`, or declare an `fn`"
_HOLE = 'every text can have holes: "Hello {{ name }}"'
_BRACKETS = "write `[... for x in xs]`; only a call's one argument can do without them"
_NO_UPDATE = "a name never changes: declare a new one with `let name = ...`"

_SIGNS = {
    "&&": "write `and`",
    "&": "write `and`",
    "||": "write `or`; for a default when a value is null, `??`",
    "!": "write `not`",
    "===": "write `==`, which never converts types",
    "!==": "write `!=`, which never converts types",
    "<>": "write `!=`",
    "=<": "write `<=`",
    "=~": 'write `text matches r"..."`',
    "~": "join two texts with `+`, or use holes",
    "**": "there are no powers: multiply",
    "^": "there are no powers: multiply; for one of two bools, write `a != b`",
    ":=": _NO_UPDATE,
    "+=": _NO_UPDATE,
    "->": "types are inferred, and a function is `fn name(a, b) = ...`",
    "\\": "no mark is needed: a statement runs on inside brackets, and around an operator",
}

_INFIXES = {
    "is": "write `==` or `!=`, as in `x != null`",
    "elif": "write `a if first else b if second else c`",
    "then": _CHOICE,
    "unless": "write `when not ...`",
    "like": "write `contains`, `icontains` or `matches`",
    "includes": "write `contains`",
    "contain": "write `contains`",
    "match": "write `matches`",
    "equals": "write `==`",
    "startswith": 'call it: `text.startswith("...")`',
    "endswith": 'call it: `text.endswith("...")`',
    "AND": "write `and`",
    "OR": "write `or`",
    "IN": "write `in`",
}

_STATEMENTS = {
    **dict.fromkeys(("def", "function", "func"), "write `fn name(a, b) = ...`"),
    **dict.fromkeys(("const", "var"), "write `let name = ...`"),
    **dict.fromkeys(("import", "include", "require", "from"), 'write `use "library.task"`'),
    **dict.fromkeys(("assert", "check"), "write `success when ...`, or in an example `expect ...`"),
    "return": "a function is one expression: `fn name(a, b) = ...`",
    "if": "put `when ...` after a `set`, or choose a value with `a if condition else b`",
    "for": "repeat a whole task: `task name for x in xs { ... }`",
}


def recognise(error: ErrorContext) -> Diagnostic | None:
    return _quotes(error) or _comments(error) or _operators(error) or _forms(error)


def _quotes(error: ErrorContext) -> Diagnostic | None:
    token, previous = error.token, error.previous
    if token.kind in set("\u201c\u201d\u201e\u2018\u2019\u00ab\u00bb"):
        return _foreign(error, "a typographic quote doesn't start a text", 'write a straight `"`')
    if token.kind == "`":
        return _foreign(error, "backticks don't start a text", _HOLE)
    if token.kind in ("${", "$"):
        return _foreign(
            error,
            f"`{token.text}` doesn't insert a value",
            'write the bare name, or in a text "{{ name }}"; '
            "a spec reads no environment variables, but can have a `param`",
        )
    if token.kind == "QUOTE" and error.touches_previous:
        prefixed = error.place(error.recent[-1], token)
        if previous.lower() in ("f", "rf", "fr"):
            return Syntax.FOREIGN.at(prefixed, "there are no f-strings", help=_HOLE)
        if previous.lower() in ("b", "u", "r", "rb", "br"):
            return Syntax.FOREIGN.at(
                prefixed, f"a text can't start with `{previous}`", help="the only prefix is `r`"
            )
    if token.kind == "{" == previous and error.touches_previous and error.bracket == "{":
        return Syntax.FOREIGN.at(
            error.place(error.recent[-1], token),
            "a `{{ }}` hole can only be inside a text",
            help="this is already an expression: leave the braces out",
        )
    return None


def _comments(error: ErrorContext) -> Diagnostic | None:
    kind = error.token.kind
    if kind == "//" and error.after_value and re.match(r"//\s*(\d|\w+\s*($|[(),<>=]))", error.rest):
        return _foreign(error, "there is no `//`", "divide with `/`; a comment starts with `#`")
    if kind in ("//", "/*"):
        return _foreign(error, f"`{kind}` doesn't start a comment", "write `#`")
    if kind == "{%":
        return _foreign(
            error,
            "there are no `{% %}` tags",
            "choose with `a if condition else b`, or `set ... when condition`\n"
            "repeat with `task name for x in xs`, or `[... for x in xs]`",
        )
    return None


def _operators(error: ErrorContext) -> Diagnostic | None:
    text = error.token.text
    if text == ":=" and "=" in error.expected:
        return _foreign(error, "there is no `:=`", "write `=`")
    if help := _SIGNS.get(error.token.kind):
        return _foreign(error, f"there is no `{text}`", help)
    if text == "|":
        if found := re.match(r"\|\s*([a-z_]\w{0,30})(\()?", error.rest):
            name = {"length": "len", "trim": "strip", "tojson": "to_json"}.get(found[1], found[1])
            call = "x ?? ..." if name == "default" else f"x.{name}({'...' if found[2] else ''})"
            return _foreign(error, "there are no `|` filters", f"write `{call}`; for logic, `or`")
        return _foreign(error, "there is no `|`", "write `or`")
    if text == "?":
        return _foreign(
            error, "there is no `? :`", f"{_CHOICE}; for a key that may be absent, `m?.key`"
        )
    if text == "=>":
        return _foreign(error, "there is no `=>`", f"to compare, write `>=`; else {_NO_LAMBDA}")
    if not error.after_value:
        return None
    if text == "=" and error.bracket == "(" and error.touches_previous:
        return _foreign(
            error, "arguments have no names", "pass them in order; to compare, write `==`"
        )
    if text == "=" and "to" not in error.expected:
        return _foreign(error, "`=` doesn't compare", "write `==`")
    if error.previous == "lambda":
        return Syntax.FOREIGN.at(
            error.place(error.recent[-1]), "there is no `lambda`", help=_NO_LAMBDA
        )
    if error.previous == "NOT":
        return Syntax.FOREIGN.at(
            error.place(error.recent[-1]), "there is no `NOT`", help="write `not`"
        )
    if error.token.kind == "WORD" and text in _INFIXES:
        return _foreign(error, f"there is no operator `{text}`", _INFIXES[text])
    return None


def _forms(error: ErrorContext) -> Diagnostic | None:
    text, expected = error.token.text, error.expected
    if error.between_statements:
        help = _STATEMENTS.get(text)
        return _foreign(error, f"there is no `{text}` statement", help) if help else None
    if text in ("{", ":") and "else" in expected and error.line.startswith("if "):
        return _foreign(error, "there is no `if` statement", _STATEMENTS["if"])
    if text == "if" and error.wants_value:
        return _foreign(error, "a choice doesn't start with `if`", _CHOICE)
    if text == "/" and error.wants_value:
        return _foreign(error, "a pattern isn't written between slashes", 'write r"..."')
    if text == "," and error.bracket == "(" and error.after_value:
        if "for" in expected:
            return _foreign(error, "this comprehension needs square brackets", _BRACKETS)
        return _foreign(error, "there are no tuples", "write a list: `[a, b]`")
    if text == "(" and error.previous == "for":
        return _foreign(error, "a loop's names take no parentheses", "write `for k, v in ...`")
    if text == "for" and error.bracket == "{":
        return _foreign(error, "a comprehension can't make a map", "make a list of maps")
    if text == "for" and error.after_value and "{" not in expected and not error.token.starts_line:
        return _foreign(error, "this comprehension needs square brackets", _BRACKETS)
    if text in (",", "}") and expected == {":"} and "{{" not in error.line[-80:]:
        return _foreign(
            error, "an entry of a map needs a value", "for a set, write a list: `[a, b]`"
        )
    return None


def _foreign(error: ErrorContext, message: str, help: str) -> Diagnostic:
    return Syntax.FOREIGN.at(error.span, message, help=help)
