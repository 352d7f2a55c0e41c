"""The `.task` spelling, and the expressions of both: scanner, grammar, parser and messages."""
