from tests.runtime.stage import stage

__all__ = ["stage"]
