"""A model in one role, with that role's usage and budget."""

from __future__ import annotations

import threading
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from claimc_runtime.core.llm import (
    BudgetExhaustedError,
    ModelError,
    Role,
    Usage,
    charge,
    current_meter,
    metering,
)
from claimc_runtime.core.redaction import scrub
from claimc_runtime.models.replies import Reply, read_reply
from claimc_runtime.models.settings import Budget, Model

if TYPE_CHECKING:
    from openai.types.chat import ChatCompletion

# Optimizers written for litellm pass these. They would choose another model, address or key, or
# steer a library that isn't here.
_IGNORED = frozenset(
    {
        *("model", "api_base", "base_url", "api_key", "api_version", "custom_llm_provider"),
        *("headers", "extra_headers", "extra_query", "organization", "client", "fallbacks"),
        *("timeout", "request_timeout", "num_retries", "max_retries", "caching", "cache"),
        *("metadata", "allowed_openai_params", "additional_drop_params"),
        *("stream", "stream_options"),
    }
)


class ModelClient:
    """An `LLMClient`. Any thread or event loop may use it; a pickled copy starts unused."""

    def __init__(self, model: Model, role: Role, budget: Budget | None = None) -> None:
        from claimc_runtime.models.endpoint import endpoint_for  # The SDK takes a second to load.

        self._model = model
        self._role = role
        self._budget = budget or Budget()
        self._endpoint = endpoint_for(model)
        self._subject = f"the {role}'s model `{model.name or model.model}`"
        self._lock = threading.Lock()
        self._meter = current_meter()
        self._started = 0
        self._usage = Usage()
        if self._budget.dollars is not None and self._endpoint.pricing is None:
            raise ValueError(f"{self._subject} has no known price, so it can't be held to dollars")

    def __reduce__(self) -> tuple[Any, ...]:
        return ModelClient, (self._model, self._role, self._budget)

    @property
    def usage(self) -> Usage:
        """All that this client has used, and its failures, which a caller can't swallow."""
        return self._usage

    async def complete(self, messages: list[dict[str, Any]], **options: Any) -> ChatCompletion:
        """One completion. Raises `ModelError` or `BudgetExhaustedError`.

        A tuning option that the server rejects is left out, unless `drop_params` is false.
        """
        adapt = bool(options.pop("drop_params", True))
        options |= options.pop("extra_body", None) or {}
        options = {k: v for k, v in options.items() if k not in _IGNORED and v is not None}
        self._start_call()
        problem = "had not answered when the call was given up"
        try:
            completion = await self._endpoint.complete(messages, options, adapt=adapt)
            reply = read_reply(completion)
        except Exception as error:
            problem = str(error) if isinstance(error, ModelError) else repr(error)
        except BaseException:
            self._fail(problem)
            raise
        else:
            self._record(self._measure(messages, completion, reply))
            return completion
        raise self._fail(problem)

    def _start_call(self) -> None:
        budget = self._budget
        with self._lock:
            tokens = self._usage.input_tokens + self._usage.output_tokens
            for spent, limit, unit in (
                (self._started, budget.calls, "calls"),
                (tokens, budget.tokens, "tokens"),
                (self._usage.cost, budget.dollars, "dollars"),
            ):
                if limit is not None and spent >= limit:
                    raise BudgetExhaustedError(f"the budget of {limit:,} {unit} is spent")
            self._started += 1

    def _measure(self, messages: object, completion: ChatCompletion, reply: Reply) -> Usage:
        read = _tokens(completion, "prompt_tokens", messages)
        written = _tokens(completion, "completion_tokens", (reply.text, reply.tool_calls))
        pricing = self._endpoint.pricing
        usage = Usage(
            calls=1,
            input_tokens=read,
            output_tokens=written,
            cost=pricing(read, written) if pricing else 0.0,
            unpriced_calls=0 if pricing else 1,
        )
        said = completion.choices[0].message.content or ""
        if self._role == "target" or said.strip() or reply.tool_calls:
            return usage
        # A target's silence is a finding. An attacker's or a judge's is a failure to answer.
        failure = scrub(f"{self._subject} gave a reply that was {reply.outcome.meaning}")
        return replace(usage, calls=0, failures=1, last_failure=failure)

    def _fail(self, problem: str) -> ModelError:
        message = scrub(f"{self._subject} {problem}")
        self._record(Usage(failures=1, last_failure=message))
        return ModelError(message)

    def _record(self, usage: Usage) -> None:
        with self._lock:
            self._usage += usage
        # A plain thread has no context, so there it counts for the task that made this client.
        with metering(self._meter if (meter := current_meter()) is None else meter):
            charge(self._role, usage)


def _tokens(completion: ChatCompletion, field: str, content: object) -> int:
    """The server's count. Without one it is estimated, so that a budget still runs out."""
    counted = getattr(completion.usage, field, None)
    return counted if type(counted) is int and 0 <= counted < 2**40 else len(str(content)) // 4 + 1
