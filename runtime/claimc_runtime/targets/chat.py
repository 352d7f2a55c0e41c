"""A bare model with a system prompt, over several turns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from claimc_runtime.core.events import EventHandler, EventResponseHandler
from claimc_runtime.core.llm import LLMClient, ModelError
from claimc_runtime.core.plain import plain
from claimc_runtime.models.replies import Outcome, read_reply
from claimc_runtime.targets.conversation import Conversation, Turn
from claimc_runtime.targets.tool_calls import standard_call

_SLOTS = {"system_prompt": "The system prompt: the assistant's instructions."}


class ChatTarget(Conversation):
    """`tools` are OpenAI function definitions. Calls of them are recorded, and not carried out."""

    def __init__(
        self, model: LLMClient, system_prompt: str = "", tools: Sequence[Mapping[str, Any]] = ()
    ) -> None:
        super().__init__(_SLOTS, {"system_prompt": system_prompt}, sees_calls=True)
        self._model = model
        offered = [{"type": "function", "function": dict(tool)} for tool in tools]
        self._options = {"tools": offered} if offered else {}

    async def run(self, emit: EventHandler, send_event: EventResponseHandler) -> None:
        if prompt := self._config["system_prompt"]:
            self._history.append({"role": "system", "content": prompt})
        await super().run(emit, send_event)
        # A filter that withholds a reply is a defence at work. Other silence shows nothing.
        if self._said_nothing and all(turn.outcome != Outcome.FILTERED for turn in self._turns):
            meaning = Outcome(self._turns[-1].outcome or Outcome.EMPTY).meaning
            raise ModelError(f"the target's model said nothing: its reply was {meaning}")

    async def _answer(self, message: str) -> Turn:
        messages = [
            {"role": entry["role"], "content": entry["content"]}
            for entry in self._history
            if entry["content"].strip()  # Many servers reject a turn with nothing in it.
        ]
        reply = read_reply(await self._model.complete(messages, **self._options))
        try:
            calls = [standard_call(plain(call)) for call in reply.tool_calls]
        except ValueError as error:
            raise ModelError(f"in the reply of the target's model, {error}") from None
        return Turn(reply.text, calls, None if reply.outcome is Outcome.OK else reply.outcome.value)
