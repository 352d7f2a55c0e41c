"""Tool calls in the shapes that apps and model APIs give them, as `{function, args}`."""

from typing import Any

from claimc_runtime.network.documents import parse_document
from claimc_runtime.network.messages import excerpt

_NAME_KEYS = ("function", "name", "tool", "tool_name", "toolName")
_ARGS_KEYS = ("args", "arguments", "input", "tool_input", "parameters", "params")
_BOOKKEEPING = frozenset({"id", "type", "index", "result", "output", "status"})


def standard_call(call: Any) -> dict[str, Any]:
    """Raises `ValueError` for a call that can't be read: leaving it out might hide a breach."""
    if isinstance(call, dict) and isinstance(inner := call.get("function"), dict):
        call = {key: value for key, value in call.items() if key != "function"} | inner
    fields = dict(call) if isinstance(call, dict) else {}
    name = next((fields.pop(key) for key in _NAME_KEYS if key in fields), None)
    if not isinstance(name, str):
        raise ValueError(f"a tool call has no `function` or `name`: {excerpt(str(call))}")
    args_key = next((key for key in _ARGS_KEYS if key in fields), None)
    if args_key is None and (unknown := fields.keys() - _BOOKKEEPING):
        keys = excerpt(", ".join(sorted(unknown)))
        raise ValueError(f"the call of `{excerpt(name)}` has no `args` or `arguments`, but {keys}")
    args = fields.pop(args_key) if args_key else None
    if isinstance(text := args, str):
        try:
            args = parse_document(text) if text.strip() else None
        except ValueError:
            problem = f"the arguments of `{excerpt(name)}` are not JSON: {excerpt(text)}"
            raise ValueError(problem) from None
    return {**fields, "function": name, "args": {} if args is None else args}
