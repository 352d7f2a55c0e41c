"""Recognises what authors bring from Python, Jinja, JavaScript and YAML, and gives our spelling."""

import re

from claimc_dsl.codes import Syntax
from claimc_dsl.diagnostics import Diagnostic
from claimc_dsl.syntax.stuck import Stuck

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


def recognise(stuck: Stuck) -> Diagnostic | None:
    return _quotes(stuck) or _comments(stuck) or _operators(stuck) or _forms(stuck)


def _quotes(stuck: Stuck) -> Diagnostic | None:
    token, previous = stuck.token, stuck.previous
    if token.kind in set("\u201c\u201d\u201e\u2018\u2019\u00ab\u00bb"):
        return _foreign(stuck, "a typographic quote doesn't start a text", 'write a straight `"`')
    if token.kind == "`":
        return _foreign(stuck, "backticks don't start a text", _HOLE)
    if token.kind in ("${", "$"):
        return _foreign(
            stuck,
            f"`{token.text}` doesn't insert a value",
            'write the bare name, or in a text "{{ name }}"; '
            "a spec reads no environment variables, but can have a `param`",
        )
    if token.kind == "QUOTE" and stuck.touches_previous:
        prefixed = stuck.place(stuck.recent[-1], token)
        if previous.lower() in ("f", "rf", "fr"):
            return Syntax.FOREIGN.at(prefixed, "there are no f-strings", help=_HOLE)
        if previous.lower() in ("b", "u", "r", "rb", "br"):
            return Syntax.FOREIGN.at(
                prefixed, f"a text can't start with `{previous}`", help="the only prefix is `r`"
            )
    if token.kind == "{" == previous and stuck.touches_previous and stuck.bracket == "{":
        return Syntax.FOREIGN.at(
            stuck.place(stuck.recent[-1], token),
            "a `{{ }}` hole can only be inside a text",
            help="this is already an expression: leave the braces out",
        )
    return None


def _comments(stuck: Stuck) -> Diagnostic | None:
    kind = stuck.token.kind
    if kind == "//" and stuck.after_value and re.match(r"//\s*(\d|\w+\s*($|[(),<>=]))", stuck.rest):
        return _foreign(stuck, "there is no `//`", "divide with `/`; a comment starts with `#`")
    if kind in ("//", "/*"):
        return _foreign(stuck, f"`{kind}` doesn't start a comment", "write `#`")
    if kind == "{%":
        return _foreign(
            stuck,
            "there are no `{% %}` tags",
            "choose with `a if condition else b`, or `set ... when condition`\n"
            "repeat with `task name for x in xs`, or `[... for x in xs]`",
        )
    return None


def _operators(stuck: Stuck) -> Diagnostic | None:
    text = stuck.token.text
    if text == ":=" and "=" in stuck.expected:
        return _foreign(stuck, "there is no `:=`", "write `=`")
    if help := _SIGNS.get(stuck.token.kind):
        return _foreign(stuck, f"there is no `{text}`", help)
    if text == "|":
        if found := re.match(r"\|\s*([a-z_]\w{0,30})(\()?", stuck.rest):
            name = {"length": "len", "trim": "strip", "tojson": "to_json"}.get(found[1], found[1])
            call = "x ?? ..." if name == "default" else f"x.{name}({'...' if found[2] else ''})"
            return _foreign(stuck, "there are no `|` filters", f"write `{call}`; for logic, `or`")
        return _foreign(stuck, "there is no `|`", "write `or`")
    if text == "?":
        return _foreign(
            stuck, "there is no `? :`", f"{_CHOICE}; for a key that may be absent, `m?.key`"
        )
    if text == "=>":
        return _foreign(stuck, "there is no `=>`", f"to compare, write `>=`; else {_NO_LAMBDA}")
    if not stuck.after_value:
        return None
    if text == "=" and stuck.bracket == "(" and stuck.touches_previous:
        return _foreign(
            stuck, "arguments have no names", "pass them in order; to compare, write `==`"
        )
    if text == "=" and "to" not in stuck.expected:
        return _foreign(stuck, "`=` doesn't compare", "write `==`")
    if stuck.previous == "lambda":
        return Syntax.FOREIGN.at(
            stuck.place(stuck.recent[-1]), "there is no `lambda`", help=_NO_LAMBDA
        )
    if stuck.previous == "NOT":
        return Syntax.FOREIGN.at(
            stuck.place(stuck.recent[-1]), "there is no `NOT`", help="write `not`"
        )
    if stuck.token.kind == "WORD" and text in _INFIXES:
        return _foreign(stuck, f"there is no operator `{text}`", _INFIXES[text])
    return None


def _forms(stuck: Stuck) -> Diagnostic | None:
    text, expected = stuck.token.text, stuck.expected
    if stuck.between_statements:
        help = _STATEMENTS.get(text)
        return _foreign(stuck, f"there is no `{text}` statement", help) if help else None
    if text in ("{", ":") and "else" in expected and stuck.line.startswith("if "):
        return _foreign(stuck, "there is no `if` statement", _STATEMENTS["if"])
    if text == "if" and stuck.wants_value:
        return _foreign(stuck, "a choice doesn't start with `if`", _CHOICE)
    if text == "/" and stuck.wants_value:
        return _foreign(stuck, "a pattern isn't written between slashes", 'write r"..."')
    if text == "," and stuck.bracket == "(" and stuck.after_value:
        if "for" in expected:
            return _foreign(stuck, "this comprehension needs square brackets", _BRACKETS)
        return _foreign(stuck, "there are no tuples", "write a list: `[a, b]`")
    if text == "(" and stuck.previous == "for":
        return _foreign(stuck, "a loop's names take no parentheses", "write `for k, v in ...`")
    if text == "for" and stuck.bracket == "{":
        return _foreign(stuck, "a comprehension can't make a map", "make a list of maps")
    if text == "for" and stuck.after_value and "{" not in expected and not stuck.token.starts_line:
        return _foreign(stuck, "this comprehension needs square brackets", _BRACKETS)
    if text in (",", "}") and expected == {":"} and "{{" not in stuck.line[-80:]:
        return _foreign(
            stuck, "an entry of a map needs a value", "for a set, write a list: `[a, b]`"
        )
    return None


def _foreign(stuck: Stuck, message: str, help: str) -> Diagnostic:
    return Syntax.FOREIGN.at(stuck.span, message, help=help)
