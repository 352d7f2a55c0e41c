"""Tests of the specs themselves: their `example` blocks, for `claimc test` and pytest."""
