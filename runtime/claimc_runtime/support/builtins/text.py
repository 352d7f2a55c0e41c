"""Built-ins on text."""

from claimc_runtime.core.compiled import EvaluationError
from claimc_runtime.support.builtins.registry import builtin
from claimc_runtime.support.limits import SHORT, make_list, make_text, scan, spend
from claimc_runtime.support.values import Value, as_text


@builtin("text", "lower(text: text) -> text", examples=['"Ab".lower() == "ab"'])
def lower(text: str) -> str:
    """The text in lower case."""
    if len(text) > SHORT:
        make_text(len(text))
    return text.lower()


@builtin("text", "upper(text: text) -> text", examples=['"Ab".upper() == "AB"'])
def upper(text: str) -> str:
    """The text in upper case."""
    if len(text) > SHORT:
        make_text(len(text))
    return text.upper()


@builtin(
    "text",
    "strip(text: text) -> text",
    "strip(text: text, characters: text) -> text",
    examples=['" a ".strip() == "a"', '"(a).".strip("().") == "a"'],
)
def strip(text: str, characters: str | None = None) -> str:
    """The text without white space, or without any of `characters`, at either end."""
    make_text(len(text))
    scan(len(text) * len(characters or "") >> 4)
    return text.strip(characters)


@builtin(
    "text",
    "replace(text: text, old: text, new: text) -> text",
    examples=['"a b c".replace(" ", "") == "abc"'],
)
def replace(text: str, old: str, new: str) -> str:
    """The text with `new` in place of every `old`."""
    if len(text) > SHORT or len(new) > len(old):
        scan(len(text))
        make_text(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


@builtin(
    "text",
    "split(text: text) -> list[text]",
    "split(text: text, separator: text) -> list[text]",
    examples=['" a  b".split() == ["a", "b"]', '"a,,b".split(",") == ["a", "", "b"]'],
)
def split(text: str, separator: str | None = None) -> list[str]:
    """The words of the text, or its pieces between each `separator`."""
    if separator == "":
        raise EvaluationError("`split` needs a separator that isn't empty")
    make_text(len(text))
    pieces = text.split(separator)
    make_list(len(pieces))
    return pieces


@builtin(
    "text",
    "join(texts: list[text], separator: text) -> text",
    examples=['["a", "b"].join(", ") == "a, b"'],
)
def join(texts: list[Value], separator: str) -> str:
    """The texts as one, with `separator` between them. The list comes first."""
    spend(len(texts))
    make_text(sum(len(as_text(text, "`join`")) + len(separator) for text in texts))
    return separator.join(texts)


@builtin(
    "text", "startswith(text: text, prefix: text) -> bool", examples=['"abc".startswith("ab")']
)
def startswith(text: str, prefix: str) -> bool:
    """Whether the text begins with `prefix`."""
    scan(len(prefix))
    return text.startswith(prefix)


@builtin("text", "endswith(text: text, suffix: text) -> bool", examples=['"abc".endswith("bc")'])
def endswith(text: str, suffix: str) -> bool:
    """Whether the text ends with `suffix`."""
    scan(len(suffix))
    return text.endswith(suffix)
