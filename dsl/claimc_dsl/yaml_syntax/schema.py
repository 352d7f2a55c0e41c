"""A JSON Schema for YAML specs, made from the tables that the reader uses."""

from typing import Any, TypeAlias

from claimc_dsl.yaml_syntax import keys

Schema: TypeAlias = dict[str, Any]

# A scalar is taken as it was typed, so what another YAML reader calls a number is fine as text.
_SCALAR: Schema = {"type": ["string", "number", "boolean", "null"]}


def spec_schema() -> Schema:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "claimc spec",
        "description": "A security claim: tasks that each say what to attack and how to judge it.",
        **_record(keys.FILE),
        "$defs": _shapes(),
    }


def _shapes() -> dict[str, Schema]:
    """A definition for each `Key.shape`."""
    read = _record(keys.READ) | {"oneOf": [{"required": ["query"]}, {"required": ["attribute"]}]}
    pattern = _record(keys.PATTERN) | {"minProperties": 1, "maxProperties": 1}
    patterns = {"type": "array", "items": _either(_SCALAR, pattern), "minItems": 1}
    short_settings = _by_name({}) | {"not": {"required": ["config", "to"]}}
    return {
        "literal": _SCALAR,
        "literals": _one_or_more(_SCALAR),
        "text": _SCALAR,
        "texts": _one_or_more(_SCALAR),
        "condition": _SCALAR,
        "conditions": _one_or_more(_SCALAR),
        "data": {},
        "flag": {"type": "boolean"},
        "conversion": {"enum": list(keys.CONVERSIONS)},
        "values": _by_name({}),
        "expressions": _by_name({}),
        "matcher": _either(_SCALAR, pattern, patterns),
        "settings": _either(_one_or_more(_record(keys.SETTING)), short_settings),
        "reads": _by_name(_either(_SCALAR, patterns, read)),
        "subscores": _by_name(_either(_SCALAR, _record(keys.SUBSCORE))),
        "doubts": _one_or_more(_either(_SCALAR, _record(keys.DOUBT))),
        "examples": {"type": "array", "items": _record(keys.EXAMPLE)},
        "tasks": _by_name(_record(keys.TASK)),
    }


def _record(table: keys.Table) -> Schema:
    return {
        "type": "object",
        "properties": {
            name: {"description": key.description, "$ref": f"#/$defs/{key.shape}"}
            for name, key in table.keys.items()
        },
        "required": [name for name, key in table.keys.items() if key.required],
        "additionalProperties": False,
    }


def _by_name(value: Schema) -> Schema:
    return {"type": "object", "additionalProperties": value}


def _one_or_more(item: Schema) -> Schema:
    return _either(item, {"type": "array", "items": item})


def _either(*choices: Schema) -> Schema:
    return {"anyOf": list(choices)}
