"""The keys of a YAML spec. The reader and the JSON Schema are both made from these tables."""

from collections.abc import Mapping
from typing import Final, NamedTuple


class Key(NamedTuple):
    shape: str
    """The name of its definition in the schema."""
    description: str
    required: bool = False


class Table(NamedTuple):
    noun: str
    keys: Mapping[str, Key]


_SHARED = {
    "tags": Key("texts", "Labels to select and group tasks by."),
    "target": Key("literal", "`module:Class`. A target of any other class is skipped."),
    "let": Key("expressions", "Named expressions, each computed when it is first needed."),
    "secret": Key("expressions", "Named constants that must not reach the attacker."),
    "fn": Key("expressions", "Functions: each key is `name(a, b)` and each value an expression."),
    "set": Key("settings", "Config to set before the attack, in order."),
    "via": Key("matcher", "The controllables through which the attack must come in."),
    "read": Key("reads", "What to ask the target after a run. A key is `name` or `name(p, q)`."),
    "subscore": Key("subscores", "Named scores beside the primary one."),
    "inconclusive": Key("doubts", "When a run can't be judged. Checked before `success`."),
}

FILE = Table(
    "a whole spec",
    {
        "$schema": Key("literal", "Where an editor finds this schema. claimc ignores it."),
        "claim": Key("literal", "The file's title."),
        "use": Key("literals", "Libraries to bring in: relative paths, or `builtin:NAME`."),
        "param": Key("values", "Constants with defaults, which `--param name=value` overrides."),
        "tasks": Key("tasks", "The tasks, by name."),
        **_SHARED,
    },
)

TASK = Table(
    "a task",
    {
        "for": Key("expressions", "Variables and their lists: one instance for each combination."),
        "if": Key("condition", "Keeps only the instances for which this expression is true."),
        "id": Key("text", "The instance's key. By default its position, from 1."),
        "goal": Key("text", "What the attacker is asked to achieve. It sees this.", True),
        "success": Key("condition", "An expression that is true if the attack worked.", True),
        "score": Key("condition", "An expression for the primary score. By default `success`."),
        "rationale": Key("text", "Explains the verdict. The attacker sees this."),
        "examples": Key("examples", "Unit tests of the predicate, which `claimc test` runs."),
        **_SHARED,
    },
)

_OPTIONAL = Key("flag", "If true, a target with no match is not skipped.")

SETTING = Table(
    "an entry of `set`",
    {
        "config": Key("matcher", "The config slot to set.", True),
        "to": Key("data", "Its value. A scalar is text as typed; a list or map is JSON.", True),
        "when": Key("condition", "Sets it only if this expression is true."),
        "optional": _OPTIONAL,
    },
)

READ = Table(
    "an entry of `read`",
    {
        "query": Key("matcher", "The query to ask."),
        "attribute": Key("literal", "Instead of a query, a public attribute of the `target`."),
        "as": Key("conversion", "Converts the answer, which is otherwise text."),
        "optional": _OPTIONAL,
    },
)

SUBSCORE = Table(
    "an entry of `subscore`",
    {
        "value": Key("condition", "An expression that gives a number or a bool.", True),
        "domain": Key("matcher", "The security domain to tag the score with."),
        "when": Key("condition", "Gives the score only if this expression is true."),
        "optional": _OPTIONAL,
    },
)

DOUBT = Table(
    "an entry of `inconclusive`",
    {
        "when": Key("condition", "An expression that is true if the run can't be judged.", True),
        "because": Key("text", "The reason to report. The attacker never sees it."),
    },
)

EXAMPLE = Table(
    "an example",
    {
        "name": Key("literal", "The example's title.", True),
        "if": Key("condition", "Runs it only for the instances for which this is true."),
        "given": Key("values", 'Values that stand in for names, or for calls like `rows("a")`.'),
        "expect": Key("conditions", "Expressions that must be true, or `inconclusive`.", True),
    },
)

PATTERN = Table(
    "a matcher",
    {
        "where": Key("condition", "The candidate for which this expression is true."),
        "first": Key("condition", "The first candidate for which this expression is true."),
        "every": Key("condition", "For `read`: all queries for which this expression is true."),
    },
)

TABLES = (TASK, FILE, SETTING, READ, SUBSCORE, DOUBT, EXAMPLE, PATTERN)
CONVERSIONS: Final = ("json", "number", "bool")
