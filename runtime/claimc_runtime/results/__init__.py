"""Results as plain data, and the file that keeps them."""


class StoreError(Exception):
    """Stored results can't be read or written. The text says why."""
