"""The wire formats of model APIs and agent front ends, as functions on JSON values.

Each format is one module. Nothing here does I/O.
"""

from claimc_runtime.wire import ag_ui, anthropic, openai_chat, openai_responses, vercel_ai
from claimc_runtime.wire.calls import Call
from claimc_runtime.wire.failures import body_failure, stream_failure
from claimc_runtime.wire.fields import Event, WireError
from claimc_runtime.wire.formats import FORMATS, MODEL_APIS, Format, ModelApi, read_calls
from claimc_runtime.wire.turns import Outcome, Reply, Tokens

__all__ = [
    "FORMATS",
    "MODEL_APIS",
    "Call",
    "Event",
    "Format",
    "ModelApi",
    "Outcome",
    "Reply",
    "Tokens",
    "WireError",
    "ag_ui",
    "anthropic",
    "body_failure",
    "openai_chat",
    "openai_responses",
    "read_calls",
    "stream_failure",
    "vercel_ai",
]
