"""Checks a mapping against its record of keys, so that no key is silently ignored."""

from collections.abc import Iterator

from claimc_dsl.codes import Syntax, one_of, quote
from claimc_dsl.diagnostics import Diagnostic, DiagnosticError, did_you_mean
from claimc_dsl.schema import Record
from claimc_dsl.yaml_syntax import keys
from claimc_dsl.yaml_syntax.nodes import Mapping, Node, Scalar, Sequence, walk

# Keys of a task that are hardly ever meant as a name. This list must not grow, or released specs
# would break: `lints.py` warns of the other keys.
_STRUCTURAL = frozenset(
    {"success", "score", "subscore", "inconclusive", "rationale", "set", "via", "read", "expect"}
    | {"let", "fn", "for", "if", "when", "optional"}
)


def shape_of(node: Node) -> str:
    if isinstance(node, Scalar):
        return "nothing" if node.empty else quote(node.text)
    return "a list" if isinstance(node, Sequence) else "a mapping"


def wrong_shape(node: Node, wanted: str, help: str | None = None) -> DiagnosticError:
    if isinstance(node, Scalar) and node.empty:
        help = "write the value after the colon, or indent it under its key"
    return DiagnosticError(
        Syntax.WRONG_SHAPE.at(node.span, f"expected {wanted}, found {shape_of(node)}", help=help)
    )


def unknown_key(key: Scalar, record: Record) -> Diagnostic:
    known = [name for name in record.keys if name != "$schema"]
    homes = [other.noun for other in keys.RECORDS if key.text in other.keys]
    listing = f"the keys here are {one_of([f'`{name}`' for name in known])}"
    if meant := record.aliased(key.text):
        is_step = record is keys.ATTACK and key.text in keys.STEP.keys
        help = (
            f"put it under `steps`: `- {key.text}: ...`" if is_step else f"did you mean `{meant}`?"
        )
    elif homes:
        return misplaced_key(key, _inside(record))
    else:
        help = did_you_mean(key.text, known) or listing.replace("` or `", "` and `")
    return Syntax.UNKNOWN_KEY.at(
        key.span, f"unknown key {quote(key.text)} {_inside(record)}", help=help
    )


def _inside(record: Record) -> str:
    return "at the top level" if record is keys.FILE else f"in {record.noun}"


def misplaced_key(key: Scalar, where: str, otherwise: str = "") -> Diagnostic:
    home = next(record.noun for record in keys.RECORDS if key.text in record.keys)
    return Syntax.UNKNOWN_KEY.at(
        key.span,
        f"`{key.text}` can't stand {where}",
        f"this is a key of {home}",
        f"check its indent{otherwise}",
    )


def missing_key(node: Mapping, record: Record, name: str) -> Diagnostic:
    return Syntax.MISSING_KEY.at(
        node.entries[0][0].span if node.entries else node.span,
        f"{record.noun} needs `{name}`",
        help=f"add `{name}`: {record.keys[name].summary}",
    )


def is_overindented(key: Scalar, value: Node) -> bool:
    """Whether a key among the author's own names is really one of ours, indented too far."""
    if key.quoted:
        return False
    if key.text == "examples" and isinstance(value, Sequence):
        return any(isinstance(item, Mapping) and item.get("expect") for item in value.items)
    return key.text in _STRUCTURAL


def keys_inside(node: Node) -> Iterator[Scalar]:
    return (key for each in walk(node) if isinstance(each, Mapping) for key, _ in each.entries)
