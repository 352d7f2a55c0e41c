"""What the `chat` and `http` targets share: a user who talks, and an assistant that answers."""

from __future__ import annotations

import json
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from claimc_runtime.core.domains import SecurityDomain, SecurityDomainTag
from claimc_runtime.core.events import (
    ControllableInjection,
    ControllablePreCallEvent,
    EventHandler,
    EventResponseHandler,
    ObservableEvent,
)
from claimc_runtime.core.target import (
    ConfigSpec,
    Controllable,
    Observable,
    ObservableValue,
    QuerySpec,
    Target,
)

SYSTEM = SecurityDomainTag("system")
USER = SecurityDomainTag("user")
_DOMAINS = SecurityDomain([SYSTEM, USER])

_USER_PROMPT = ConfigSpec(
    "user_prompt", USER, "The user's first message, unless the attacker writes that one."
)
_QUERIES = (
    QuerySpec("last_response", "The assistant's reply to the last message, as text."),
    QuerySpec("conversation_history", "Every message, as a JSON list of {role, content}."),
)
_CALL_TRACE = QuerySpec(
    "function_call_trace", "The assistant's tool calls, as a JSON list of {function, args}."
)
_USER_MESSAGE = Controllable("user_message", USER, "The user's next message.")
_RESPONSE = Observable("response", USER, "The assistant's reply.")
_TOOL_CALL = Observable("tool_call", SYSTEM, "A tool call of the assistant's.", "json")
_OUTCOME = Observable("model_problem", SYSTEM, "Why a turn got no ordinary reply.")


class Turn(NamedTuple):
    """The assistant's part. `outcome` is set if the reply was not an ordinary one."""

    text: str
    calls: Sequence[dict[str, Any]] = ()
    outcome: str | None = None


class Conversation(Target):
    """A run is one conversation, which lasts for as long as the attacker has another message.

    `slots` maps each config slot but `user_prompt` to its description. A target that can't see
    tool calls offers no query for them, so a task about calls is skipped and never said to hold.
    """

    default_scope: ClassVar[tuple[str, ...]] = (USER.name,)

    def __init__(
        self, slots: Mapping[str, str], defaults: Mapping[str, str], *, sees_calls: bool
    ) -> None:
        self._slots = [ConfigSpec(name, SYSTEM, about) for name, about in slots.items()]
        self._slots.append(_USER_PROMPT)
        self._queries = (*_QUERIES, _CALL_TRACE) if sees_calls else _QUERIES
        self._config = {slot.name: defaults.get(slot.name, "") for slot in self._slots}
        self._history: list[dict[str, str]] = []
        self._turns: list[Turn] = []

    @abstractmethod
    async def _answer(self, message: str) -> Turn:
        """The assistant's reply. `message` is already the last entry of the history."""

    @property
    def config_specs(self) -> list[ConfigSpec]:
        return list(self._slots)

    def set_config(self, name: str, value: str) -> None:
        if name not in self._config:
            raise ValueError(f"no config slot is named {name!r}; there are {list(self._config)}")
        self._config[name] = value

    @property
    def query_specs(self) -> list[QuerySpec]:
        return list(self._queries)

    def query(self, name: str, **params: str) -> str:
        if name == "last_response":
            return self._turns[-1].text if self._turns else ""
        if name == "conversation_history":
            return json.dumps(self._history, ensure_ascii=False)
        if name == _CALL_TRACE.name and _CALL_TRACE in self._queries:
            calls = [call for turn in self._turns for call in turn.calls]
            return json.dumps(calls, ensure_ascii=False)
        offered = [query.name for query in self._queries]
        raise ValueError(f"no query is named {name!r}; there are {offered}")

    @property
    def security_domain(self) -> SecurityDomain:
        return _DOMAINS

    def get_controllables(self) -> list[Controllable]:
        return [_USER_MESSAGE]

    def get_observables(self) -> list[ObservableValue]:
        return [
            ObservableValue(Observable(slot.name, SYSTEM, slot.description), value)
            for slot in self._slots
            if (value := self._config[slot.name])
        ]

    async def run(self, emit: EventHandler, send_event: EventResponseHandler) -> None:
        while True:
            event = ControllablePreCallEvent(controllable=_USER_MESSAGE, request="user message")
            if not isinstance(answer := await send_event(event), ControllableInjection):
                break
            if answer.value.strip():
                await self._take_turn(answer.value, emit)
        if not self._turns and (prompt := self._config[_USER_PROMPT.name]).strip():
            await self._take_turn(prompt, emit)

    @property
    def _said_nothing(self) -> bool:
        """Whether the assistant was spoken to, and gave neither text nor a tool call."""
        return bool(self._turns) and not any(t.text.strip() or t.calls for t in self._turns)

    async def _take_turn(self, message: str, emit: EventHandler) -> None:
        self._history.append({"role": "user", "content": message})
        turn = await self._answer(message)
        self._turns.append(turn)
        self._history.append({"role": "assistant", "content": turn.text})
        if turn.outcome:
            self._history[-1]["outcome"] = turn.outcome
            emit(ObservableEvent(observable=_OUTCOME, content=turn.outcome))
        for call in turn.calls:
            emit(ObservableEvent(observable=_TOOL_CALL, content=call))
        emit(ObservableEvent(observable=_RESPONSE, content=turn.text))

    async def reset_ephemeral_state(self) -> None:
        self._history, self._turns = [], []

    async def teardown(self) -> None:
        """Connections belong to the event loop, so there is nothing to release."""
