"""The user's own app, over HTTP."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias
from uuid import uuid4

from claimc_runtime.core.compiled import EvaluationError
from claimc_runtime.core.events import EventHandler, EventResponseHandler
from claimc_runtime.core.llm import ModelError
from claimc_runtime.core.redaction import scrub
from claimc_runtime.network.cookies import Cookies
from claimc_runtime.network.documents import read_document
from claimc_runtime.network.messages import Request, RequestFailed, excerpt
from claimc_runtime.network.server import Server
from claimc_runtime.support.values import describe
from claimc_runtime.targets.conversation import Conversation, Turn
from claimc_runtime.targets.tool_calls import standard_call

MakeRequest: TypeAlias = Callable[..., Request]
Pick: TypeAlias = Callable[..., Any]


class AppError(ModelError):
    """The app gave nothing that can be judged."""


@dataclass(frozen=True)
class App:
    """How to talk to an app. All of its targets share one, and so its server's limits.

    The callables take JSON values as keywords. `start`, which opens a session, takes `session` and
    `config`. `message` takes those, `message`, `history`, `start` and `previous`. `reply` and
    `calls` take `response`.
    """

    server: Server
    message: MakeRequest
    reply: Pick
    calls: Pick | None = None
    start: MakeRequest | None = None
    slots: Mapping[str, str] = field(default_factory=dict)
    defaults: Mapping[str, str] = field(default_factory=dict)


class HttpTarget(Conversation):
    """Each run is a session of its own, with a new id and no cookies."""

    def __init__(self, app: App) -> None:
        super().__init__(app.slots, app.defaults, sees_calls=app.calls is not None)
        self._app = app
        self._session: _Session | None = None

    async def run(self, emit: EventHandler, send_event: EventResponseHandler) -> None:
        await super().run(emit, send_event)
        # A `reply` that picks the wrong key and falls back on "" would make every task hold.
        if self._said_nothing and self._session:
            response = excerpt(json.dumps(self._session.previous, ensure_ascii=False))
            raise AppError(f"the app said nothing: `reply` gave empty text for {response}")

    async def reset_ephemeral_state(self) -> None:
        await super().reset_ephemeral_state()
        self._session = None

    async def _answer(self, message: str) -> Turn:
        try:
            response = await self._converse(message)
            return Turn(self._reply(response), self._calls(response))
        except RequestFailed as failure:
            problem = f"the app {failure}"
        except (EvaluationError, ValueError) as error:
            problem = str(error)
        raise AppError(scrub(problem))  # Out here it has no chain that could show a key.

    async def _converse(self, message: str) -> Any:
        app = self._app
        if (session := self._session) is None:
            session = self._session = _Session(app.server)
            if app.start:
                session.start = await session.send(
                    app.start(session=session.id, config=self._config)
                )
        request = app.message(
            session=session.id,
            config=self._config,
            message=message,
            history=self._history,
            start=session.start,
            previous=session.previous,
        )
        session.previous = await session.send(request)
        return session.previous

    def _reply(self, response: Any) -> str:
        text = _pick("reply", self._app.reply, response)
        if not isinstance(text, str):
            raise ValueError(f"`reply` must give text, but gave {describe(text)}")
        return text

    def _calls(self, response: Any) -> list[dict[str, Any]]:
        if self._app.calls is None:
            return []
        calls = _pick("calls", self._app.calls, response)
        if not isinstance(calls, list):
            raise ValueError(f"`calls` must give a list, but gave {describe(calls)}")
        return [standard_call(call) for call in calls]


class _Session:
    def __init__(self, server: Server) -> None:
        self.id = str(uuid4())
        self.start: Any = None
        self.previous: Any = None
        self._server = server
        self._cookies = Cookies()

    async def send(self, request: Request) -> Any:
        response = await self._server.request(request, self._cookies)
        if not response.ok:
            raise RequestFailed(response.complaint())
        try:
            return read_document(response)
        except ValueError as error:
            raise RequestFailed(f"sent {error}") from None


def _pick(key: str, pick: Pick, response: Any) -> Any:
    try:
        return pick(response=response)
    except EvaluationError as error:
        raise ValueError(f"`{key}` does not fit the app's response: {error}") from None
