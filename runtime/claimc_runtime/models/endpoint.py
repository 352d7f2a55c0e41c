"""One model's server, as every client of that model in this process shares it."""

from __future__ import annotations

import json
import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from claimc_runtime.core.redaction import expand, expand_value
from claimc_runtime.models.completions import as_json
from claimc_runtime.models.prices import pricing
from claimc_runtime.models.settings import Model
from claimc_runtime.network.json_values import parse_document
from claimc_runtime.network.messages import Request, RequestFailed, Response, excerpt
from claimc_runtime.network.server import Server
from claimc_runtime.wire import openai_chat
from claimc_runtime.wire.failures import is_filter

# Options that tune a reply, so a server that rejects one can be asked without it.
_TUNING = (
    *("response_format", "temperature", "top_p", "top_k", "stop", "seed", "reasoning_effort"),
    *("presence_penalty", "frequency_penalty", "logit_bias", "logprobs", "top_logprobs"),
)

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
        url = address.rstrip("/") + openai_chat.PATH + (query and f"?{query}")
        headers = {"Content-Type": "application/json", "Accept": "application/json"}
        if model.api_key:
            headers["Authorization"] = f"Bearer {expand(model.api_key)}"
        headers |= {name.title(): expand(value) for name, value in model.headers.items()}
        self._request = Request("POST", quote(url, safe="%/:?[]@!$&'()*+,;="), headers)
        self._server = Server(model.link, harmless=True, restate=_with_stated_status)

    async def complete(
        self, messages: list[dict[str, Any]], options: Mapping[str, Any], *, adapt: bool
    ) -> dict[str, Any]:
        """The response's body. Raises `RequestFailed`.

        With `adapt`, a tuning option that the server rejects is left out, now and from now on.
        """
        rejected = self._rejected if adapt else frozenset()
        while True:
            tuning = {name: value for name, value in options.items() if name not in rejected}
            body = {**self._body, **tuning, "messages": messages}
            if "max_tokens" in rejected and (limit := {**self._body, **options}.get("max_tokens")):
                body |= {"max_tokens": None, "max_completion_tokens": limit}
            body = {name: value for name, value in body.items() if value is not None}
            content = json.dumps(body, default=_message).encode()
            response = await self._server.request(replace(self._request, body=content))
            if response.ok:
                self._rejected |= rejected
                return _json_object(response)
            with suppress(RequestFailed):
                if response.status == 400 and is_filter(refusal := _json_object(response)):
                    return refusal
            option = _rejected_option(response, tuning, body) if adapt else None
            if option is None or option in rejected:
                raise response.failure()
            rejected |= {option}


def _json_object(response: Response) -> dict[str, Any]:
    text = response.text.removeprefix("\ufeff")
    if not text.lstrip().startswith("{"):
        raise RequestFailed(f"sent no chat completion, but: {excerpt(text)}")
    try:
        body: dict[str, Any] = parse_document(text)
    except ValueError:
        raise RequestFailed("sent JSON that is malformed or nested too deeply") from None
    return body


def _with_stated_status(response: Response) -> Response:
    """Some gateways answer 200, and give the real status in the body's `error`."""
    if response.ok and '"error"' in response.text:
        with suppress(RequestFailed):
            if isinstance(error := _json_object(response).get("error"), dict):
                for stated in map(str, map(error.get, ("code", "status", "status_code"))):
                    if re.fullmatch(r"[45][0-9][0-9]", stated):
                        return replace(response, status=int(stated))
    return response


def _message(value: Any) -> Any:
    """Callers put a reply's own message back into the next request."""
    if hasattr(value, "model_dump"):
        return as_json(value)
    raise TypeError(f"a {type(value).__name__} can't be sent to a model")


def _rejected_option(
    response: Response, tuning: Mapping[str, Any], body: Mapping[str, Any]
) -> str | None:
    """The option that a server's complaint is about. The project's own are never dropped."""
    words = set(re.findall(r"\w+", response.text[:10_000]))
    if response.status in (400, 422):
        if "max_tokens" in body and "max_completion_tokens" in words:
            return "max_tokens"
        if named := [name for name in _TUNING if name in tuning and name in words]:
            return named[0]
    # Servers that lack structured output word their complaints in many ways.
    vague = response.status in (400, 415, 422, 501)
    if "response_format" in tuning and (vague or words & {"response_format", "json_schema"}):
        return "response_format"
    return None
