"""A JSON Schema for `claimc.yaml`, made from the tables that the reader uses."""

from typing import Any, assert_never

from claimc.project import shapes
from claimc.project.tables import PROJECT

_SCALAR = ["string", "number", "boolean"]


def project_schema() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "claimc project file",
        "description": "What to run claims against: models, targets and optimizers.",
        **_schema(PROJECT),
    }


def _schema(shape: shapes.Shape) -> dict[str, Any]:
    match shape:
        case shapes.Text(blank=True) | shapes.Template(json=False):
            return {"type": _SCALAR}
        case shapes.Text() | shapes.NameIn() | shapes.Expression():
            return {"type": _SCALAR, "pattern": r"\S"}
        case shapes.Number(whole, zero):
            bound = "minimum" if zero else "exclusiveMinimum"
            return {"type": "integer" if whole else "number", bound: 0}
        case shapes.OneOf(words):
            return {"enum": [*words, *map(str.lower, words)]}
        case shapes.Data() | shapes.Template():
            return {}
        case shapes.ListOf(item):
            return {"anyOf": [{"type": "array", "items": _schema(item)}, _schema(item)]}
        case shapes.MapOf(value):
            return {"type": ["object", "null"], "additionalProperties": _schema(value)}
        case shapes.Record(_, keys, short):
            return (
                {"anyOf": [_record(shape), _schema(keys[short].shape)]} if short else _record(shape)
            )
        case shapes.Kinds(_, records):
            kind = {"description": f"Which kind of {shape.noun.split()[-1]} this is."}
            return {
                "type": "object",
                "required": ["kind"],
                "properties": {"kind": {**kind, "enum": list(records)}},
                "allOf": [
                    {
                        "if": {
                            "properties": {"kind": {**kind, "const": name}},
                            "required": ["kind"],
                        },
                        "then": _record(record, kind=kind),
                    }
                    for name, record in records.items()
                ],
            }
        case _:
            assert_never(shape)


def _record(record: shapes.Record, **more: dict[str, Any]) -> dict[str, Any]:
    keys = record.keys.items()
    required = [name for name, key in keys if key.required]
    return {
        "type": "object" if required else ["object", "null"],
        "properties": more | {name: {"description": k.doc, **_schema(k.shape)} for name, k in keys},
        "required": required,
        "additionalProperties": False,
    }
