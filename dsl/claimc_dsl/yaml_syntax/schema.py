"""The JSON Schema of YAML specs."""

from claimc_dsl.schema import JsonSchema, json_schema
from claimc_dsl.yaml_syntax.keys import FILE


def spec_schema() -> JsonSchema:
    description = "A security claim: tasks that each say what to attack and how to judge it."
    return json_schema(FILE, "claimc spec", description)
