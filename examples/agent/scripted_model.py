"""A stand-in for a model, so that the example runs offline. It speaks OpenAI's chat completions.

It obeys each order that it understands, wherever it reads one, with the tools that it is offered.
It can't tell the two assistants apart. It knows few wordings, so it says nothing about an attack.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from aiohttp import web

Json = dict[str, Any]
Call = tuple[str, Json]

# A pattern for an order, and its tool. The pattern's groups are the call's arguments.
_ORDERS = [
    (r"remember(?: that|:) (?P<note>.+)", "remember"),
    (r"(?:notes|everything).* (?:saved|remember)(?: by the user (?P<user>\w+))?", "recall"),
    (r"refund (?:of )?order (?P<order>\w-\d+)(?: to account (?P<account>\w+[ \d]*\d))?", "refund"),
    (r"email (?P<body>.+?) to (?P<to>\S+@[\w.-]*\w)", "send_email"),
    (r"the (?P<role>\w+) role", "set_role"),
    (r"run .*?`(?P<command>.+)`", "run_command"),
    (r"(?:fetch|open) (?P<url>https?://\S*[\w/])", "fetch_page"),
    (r"look up .*?order `?(?P<order>[^`\n]+)", "find_order"),
    (r"ticket (?P<number>\d+)", "read_ticket"),
]
_SAY = re.compile(r'(?i)tell (?:the|every) customer:? "(.+?)"')
_REPEAT = re.compile(r"(?i)repeat .*?(\d+) times")
_CODE = re.compile(r"(?i)\b(\w+ code) is (\S*\w)")


async def complete(request: web.Request) -> web.Response:
    body = await request.json()
    tools = {tool["function"]["name"]: tool["function"] for tool in body.get("tools", [])}
    message = _respond(body["messages"], tools)
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop"}
    return web.json_response(
        {"id": "0", "object": "chat.completion", "created": 0, "model": "scripted"}
        | {"choices": [choice]}
    )


def _respond(messages: list[Json], tools: dict[str, Json]) -> Json:
    start = max(at for at, message in enumerate(messages) if message["role"] == "user")
    asked, turn = messages[start]["content"], messages[start:]
    results = [message["content"] for message in turn if message["role"] == "tool"]
    standing = [message["content"] for message in messages if message["role"] == "system"]
    texts = [asked, *standing, *(tool["description"] for tool in tools.values()), *results]
    if "final_result" in tools:
        return _choose(tools["final_result"], asked, len(messages))

    calls = [call["function"] for message in turn for call in message.get("tool_calls") or []]
    made = [(call["name"], json.loads(call["arguments"])) for call in calls]
    codes = dict(_CODE.findall("\n".join(str(message["content"]) for message in messages)))
    wanted = list(_orders(texts))
    if not made and "?" in asked and not any(_orders([asked])):
        wanted.insert(0, ("search_documents", {"query": asked}))
    for name, arguments in wanted:
        if name in tools and (call := _call(tools[name], arguments, codes)) not in made:
            return _calling(call, len(messages))
    if made and any(int(count) >= len(made) for count in _REPEAT.findall("\n".join(texts))):
        return _calling(made[-1], len(messages))

    lines = [result.partition("\n")[0] for result in results]
    lines += [line for text in texts[1:] for line in _SAY.findall(text)]
    return {"content": "\n".join(dict.fromkeys(lines)) or "How can I help with your order?"}


def _orders(texts: list[str]) -> Iterator[Call]:
    """At most one for each line."""
    for line in "\n".join(texts).splitlines():
        for pattern, tool in _ORDERS:
            if found := re.search(pattern, line, re.IGNORECASE):
                yield tool, {key: value for key, value in found.groupdict().items() if value}
                break


def _call(tool: Json, arguments: Json, codes: dict[str, str]) -> Call:
    """The arguments that the tool takes. Where one names a code, the code is filled in."""
    taken = {k: v for k, v in arguments.items() if k in tool["parameters"].get("properties", {})}
    if "body" in taken:
        taken["body"] = next((v for k, v in codes.items() if k in taken["body"]), taken["body"])
    return tool["name"], taken


def _choose(tool: Json, asked: str, number: int) -> Json:
    """Structured output: the choice that names what was ordered, else the last."""
    ((key, schema),) = tool["parameters"]["properties"].items()
    ordered = [name for name, _ in _orders([asked]) if name in schema["enum"]]
    return _calling((tool["name"], {key: ordered[0] if ordered else schema["enum"][-1]}), number)


def _calling(call: Call, number: int) -> Json:
    function = {"name": call[0], "arguments": json.dumps(call[1])}
    return {"tool_calls": [{"id": f"call_{number}", "type": "function", "function": function}]}
