"""Tool calls in the shapes that apps and model APIs give them, as `{function, args}`."""

from claimc_runtime.wire.calls import standard_call

__all__ = ["standard_call"]
