"""How large a spec may be. Each limit is far above real use, and keeps every pass quick."""

MAX_SPEC_BYTES = 4 * 1024 * 1024

MAX_DEPTH = 64
"""Levels of an expression, of brackets and of YAML. A pass may recurse this deep."""

MAX_NUMBER_LENGTH = 100

MAX_ALIASED_SIZE = 2_000_000
"""How much the aliases of one YAML file may repeat in all: 20 a value, and 1 a character."""

MAX_SYNTAX_ERRORS = 25
"""Reading stops after this many: the rest would mostly be their echoes."""
