"""The former name of `rows`."""

from claimc_runtime.support.rows import Row, as_rows, canonical, column_key, document, table

__all__ = ["Row", "as_rows", "canonical", "column_key", "document", "table"]
