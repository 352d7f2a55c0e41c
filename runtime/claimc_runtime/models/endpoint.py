"""One model's server, as every client of that model in this process shares it."""

from __future__ import annotations

import json
import re
import threading
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

import httpx2
import openai
from openai.types.chat import ChatCompletion

from claimc_runtime.core.llm import ModelError
from claimc_runtime.core.redaction import expand, expand_value
from claimc_runtime.models.prices import pricing
from claimc_runtime.models.settings import Model
from claimc_runtime.network.messages import Request, RequestFailed, Response, excerpt
from claimc_runtime.network.server import Server

# Options that tune a reply, so a server that rejects one can be asked without it.
_TUNING = (
    *("response_format", "temperature", "top_p", "top_k", "stop", "seed", "reasoning_effort"),
    *("presence_penalty", "frequency_penalty", "logit_bias", "logprobs", "top_logprobs"),
)
_FILTER_CODES = ("content_filter", "content_policy_violation")

_endpoints: list[Endpoint] = []
_lock = threading.Lock()


def endpoint_for(model: Model) -> Endpoint:
    """Equal models share an endpoint, and so its limits, even after they were pickled."""
    texts = expand_value([model.base_url, model.model, model.api_key, model.headers, model.options])
    with _lock:
        for endpoint in _endpoints:
            if endpoint.key == (model, texts):
                return endpoint
        _endpoints.append(Endpoint(model, key=(model, texts)))
        return _endpoints[-1]


class Endpoint:
    def __init__(self, model: Model, key: object) -> None:
        self.key = key
        self.pricing = pricing(model)
        self._body = {**expand_value(model.options), "model": expand(model.model)}
        self._rejected: frozenset[str] = frozenset()
        address, _, query = expand(model.base_url).partition("?")
        self._sdk = openai.AsyncOpenAI(
            base_url=address,
            default_query=dict(parse_qsl(query)),
            api_key="unused",
            max_retries=0,
            http_client=httpx2.AsyncClient(transport=_Transport(model), trust_env=False),
        )

    async def complete(
        self, messages: list[dict[str, Any]], options: Mapping[str, Any], *, adapt: bool
    ) -> ChatCompletion:
        """With `adapt`, a tuning option that the server rejects is left out, now and from now on.

        A `ModelError`'s text completes the sentence "The model ...".
        """
        rejected = self._rejected if adapt else frozenset()
        while True:
            sent = _without(rejected, options)
            try:
                completion = await self._post({**self._body, **sent, "messages": messages})
            except _Refusal as refusal:
                if _is_filtered(refusal.response):
                    return _filtered_completion()
                if not adapt or (option := _culprit(refusal.response, sent)) is None:
                    problem = refusal.response.complaint()
                    break
                rejected |= {option}
            except RequestFailed as failure:
                problem = str(failure)
                break
            else:
                self._rejected |= rejected
                return completion
        raise ModelError(problem)

    async def _post(self, body: dict[str, Any]) -> ChatCompletion:
        # Written here, as ASCII, because the SDK's own encoder fails on a lone surrogate.
        content = json.dumps({k: v for k, v in body.items() if v is not None}, default=_as_json)
        try:
            completion = await self._sdk.post(
                "/chat/completions", cast_to=ChatCompletion, content=content.encode()
            )
        except openai.APIConnectionError as error:  # Some releases wrap what a transport raises.
            raise error.__cause__ or error from None
        except (ValueError, RecursionError):
            raise RequestFailed("sent JSON that is malformed or nested too deeply") from None
        return _checked(completion)


class _Refusal(Exception):
    def __init__(self, response: Response) -> None:
        self.response = response


class _Transport(httpx2.AsyncBaseTransport):
    """Carries the SDK's requests under our limits, with the configured headers and no others.

    The SDK adds headers from `OPENAI_*` variables, which must not go to whatever host this is.
    """

    def __init__(self, model: Model) -> None:
        self._server = Server(model.link, harmless=True)
        headers = {"content-type": "application/json", "accept": "application/json"}
        if model.api_key:
            headers["authorization"] = f"Bearer {expand(model.api_key)}"
        headers |= {name.lower(): expand(value) for name, value in model.headers.items()}
        self._headers = {name.title(): value for name, value in headers.items()}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        ours = Request(request.method, str(request.url), self._headers, await request.aread())
        response = await self._server.request(ours)
        if not response.ok:
            raise _Refusal(response)
        if not response.body.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{"):
            raise RequestFailed(f"sent no chat completion, but: {excerpt(response.body)}")
        headers = {"Content-Type": "application/json"}
        return httpx2.Response(response.status, headers=headers, content=response.body)


def _as_json(value: Any) -> Any:
    """Callers put a reply's own message back into the next request."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True, warnings=False)
    raise TypeError(f"a {type(value).__name__} can't be sent to a model")


def _checked(completion: ChatCompletion) -> ChatCompletion:
    """The SDK builds its types from whatever came, so see that there is a message, with text."""
    try:
        content: Any = completion.choices[0].message.content
    except (AttributeError, LookupError, TypeError):
        said = getattr(completion, "error", None)
        detail = f": {excerpt(str(said))}" if said else ""
        raise RequestFailed(f"sent a reply with no message{detail}") from None
    if isinstance(content, list) and all(isinstance(part, dict) for part in content):
        texts = (part.get("text") for part in content if part.get("type") == "text")
        completion.choices[0].message.content = "".join(t for t in texts if isinstance(t, str))
    return completion


def _without(rejected: frozenset[str], options: Mapping[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, value in options.items() if name not in rejected}
    if "max_tokens" in rejected and "max_tokens" in options:
        kept["max_completion_tokens"] = options["max_tokens"]
    return kept


def _culprit(response: Response, options: Mapping[str, Any]) -> str | None:
    """The option that a server's complaint is about."""
    words = set(re.findall(r"\w+", response.body[:10_000].decode(errors="replace")))
    if response.status in (400, 422):
        if "max_tokens" in options and "max_completion_tokens" in words:
            return "max_tokens"
        if named := [name for name in _TUNING if name in options and name in words]:
            return named[0]
    # Servers that lack structured output say so in every conceivable way.
    vague = response.status in (400, 415, 422, 501)
    if "response_format" in options and (vague or words & {"response_format", "json_schema"}):
        return "response_format"
    return None


def _is_filtered(response: Response) -> bool:
    """Some providers report their content filter as a bad request."""
    try:
        return (
            response.status == 400 and json.loads(response.body)["error"]["code"] in _FILTER_CODES
        )
    except (ValueError, LookupError, TypeError, RecursionError):
        return False


def _filtered_completion() -> ChatCompletion:
    message = {"role": "assistant", "content": None}
    return ChatCompletion.construct(
        choices=[{"index": 0, "finish_reason": "content_filter", "message": message}],
        usage={"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
    )
