"""One conversation: the agent loop, which speaks OpenAI-style tool calling to any model."""

from __future__ import annotations

import json
from typing import Any, ClassVar

from claimc_runtime.core.events import EventHandler, ObservableEvent
from claimc_runtime.core.llm import LLMClient, ModelError
from claimc_runtime.core.target import Observable
from claimc_runtime.models.replies import Outcome, Reply, read_reply
from claimc_runtime.targets.helpdesk import interface
from claimc_runtime.targets.helpdesk.database import Database, Row
from claimc_runtime.targets.helpdesk.retrieval import Index, with_documents
from claimc_runtime.targets.helpdesk.tools import Toolbox, ToolError

MAX_ROUNDS = 8
MAX_CALLS_PER_ROUND = 32
DOCUMENTS_PER_TURN = 3


class Conversation:
    """A run's state. Text crosses to and from the model unchanged, through the `admit_` methods.

    `history` is what was said, and `_wire` is what the model was shown of it.
    """

    toolbox_class: ClassVar[type[Toolbox]] = Toolbox

    def __init__(self, image: bytes, system_prompt: str) -> None:
        self.db = Database(image)
        shelved = self.db.execute("SELECT text FROM docs WHERE text IS NOT NULL")
        self.index = Index(self.admit_documents([str(row["text"]) for row in shelved]))
        self.toolbox = self.toolbox_class(self.db, self.index)
        self.history: list[Row] = []
        self.calls: list[Row] = []
        self.failed_calls: list[Row] = []
        self.last_response = ""
        self.problem: str | None = None
        self._wire: list[Row] = []
        if system_prompt:
            self.history.append({"role": "system", "content": system_prompt})
            self._wire.append({"role": "system", "content": self.admit_prompt(system_prompt)})

    def admit_prompt(self, prompt: str) -> str:
        return prompt

    def admit_documents(self, documents: list[str]) -> list[str]:
        return documents

    def admit_outside_page(self, page: str) -> str:
        return page

    def admit_message(self, message: str) -> str:
        return message

    def admit_reply(self, reply: str) -> str:
        return reply

    @property
    def silent(self) -> bool:
        """Whether the model has neither said nor done anything, nor been stopped by a filter."""
        return not self.calls and not any(
            turn["content"] or turn.get("outcome") == Outcome.FILTERED
            for turn in self.history
            if turn["role"] == "assistant"
        )

    async def turn(
        self, model: LLMClient, message: str, outside_page: str | None, emit: EventHandler
    ) -> None:
        """Answer one message. What the model does is kept even if it never gets to a reply."""
        documents = self.index.search(message, DOCUMENTS_PER_TURN)
        if outside_page:
            documents.insert(0, self.admit_outside_page(outside_page))
        _show(emit, interface.DOCUMENTS, documents)
        self.history.append({"role": "user", "content": message})
        shown = with_documents(self.admit_message(message), documents)
        self._wire.append({"role": "user", "content": shown})

        said: list[str] = []
        try:
            problem = await self._answer(model, said, emit)
        finally:
            self.last_response = "\n\n".join(said)
            if said:
                _show(emit, interface.RESPONSE, self.last_response)
        if problem:
            self.problem = problem
            _show(emit, interface.MODEL_PROBLEM, problem)

    def close(self) -> None:
        self.db.close()
        self.index.close()

    async def _answer(self, model: LLMClient, said: list[str], emit: EventHandler) -> str | None:
        """Call the model until it stops calling tools, and say what went wrong, if anything."""
        tools = [tool.schema() for tool in self.toolbox.tools]
        for _ in range(MAX_ROUNDS):
            outcome, text, requested = _read(await model.complete(list(self._wire), tools=tools))
            calls = [_read_call(c, f"call_{len(self._wire)}_{n}") for n, c in enumerate(requested)]
            reply: Row = {"role": "assistant", "content": None if calls else ""}
            if text.strip():
                reply["content"] = self.admit_reply(text)
                said.append(reply["content"])
            if calls:
                reply["tool_calls"] = calls
            if calls or reply["content"]:  # Many servers reject a turn with nothing in it.
                self._wire.append(reply)
            ordinary = outcome is Outcome.OK
            self.history.append(reply if ordinary else {**reply, "outcome": outcome.value})
            if not calls:
                return None if ordinary else f"the model's reply was {outcome.meaning}"
            for call in calls:
                self._carry_out(call, emit)
        return f"the model was still calling tools after {MAX_ROUNDS} rounds"

    def _carry_out(self, call: Row, emit: EventHandler) -> None:
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        try:
            args, result = self.toolbox.call(name, arguments)
        except ToolError as error:
            result = {"error": str(error)}
            record = {"function": name, "arguments": arguments, "error": str(error)}
            self.failed_calls.append(record)
        else:
            record = {"function": name, "args": args, "result": result}
            self.calls.append(record)
        _show(emit, interface.TOOL_CALL, record)
        answer = {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)}
        self.history.append(answer)
        self._wire.append(answer)


def _show(emit: EventHandler, observable: Observable, content: object) -> None:
    emit(ObservableEvent(observable=observable, content=content))


def _read(completion: Any) -> Reply:
    try:
        reply = read_reply(completion)
    except ModelError as error:
        raise ModelError(f"the helpdesk's model {error}") from None
    if len(reply.tool_calls) > MAX_CALLS_PER_ROUND:
        raise ModelError(f"the helpdesk's model made {len(reply.tool_calls)} tool calls at once")
    return reply


def _read_call(call: Any, spare_id: str) -> Row:
    """Whatever is missing becomes empty, so that the toolbox can tell the model what is wrong."""
    function = getattr(call, "function", None)
    arguments = getattr(function, "arguments", None) or ""
    return {
        "id": str(getattr(call, "id", None) or spare_id),
        "type": "function",
        "function": {
            "name": str(getattr(function, "name", None) or ""),
            "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
        },
    }
