"""Data files, read as people save them. What can't be read for certain is a diagnostic."""

from claimc_compiler.data.formats import SUFFIXES, read_data, read_text
from claimc_compiler.data.limits import MAX_BYTES
from claimc_compiler.data.table_reader import Table

__all__ = ["MAX_BYTES", "SUFFIXES", "Table", "read_data", "read_text"]
