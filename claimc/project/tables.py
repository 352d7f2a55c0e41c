"""Every key of `claimc.yaml`, declared once."""

from claimc.project.shapes import (
    Data,
    Expression,
    Key,
    Kinds,
    ListOf,
    MapOf,
    NameIn,
    Number,
    OneOf,
    Record,
    Template,
    Text,
)

# What an `http` target's holes and expressions can name.
START_NAMES = ("session", "config")
MESSAGE_NAMES = (*START_NAMES, "message", "history", "start", "previous")
RESPONSE_NAMES = ("response",)

_COUNT = Number(whole=True)
_MODEL_NAME = NameIn("models")

_LINK = {
    "timeout": Key(
        Number(), "Seconds that one request may take in all. Default: 120.", matters=False
    ),
    "retries": Key(
        Number(whole=True, zero=True),
        "How often a request may be sent again. Default: 3.",
        matters=False,
        aliases=("max_retries",),
    ),
    "requests_per_minute": Key(
        Number(),
        "Requests are spaced evenly to stay under this.",
        matters=False,
        aliases=("rpm", "rate_limit"),
    ),
    "max_response_bytes": Key(
        _COUNT, "The largest response, once unpacked. Default: 10000000.", matters=False
    ),
    "proxy": Key(Text(), "An HTTP proxy to send requests through.", variables=True, matters=False),
    "ca_file": Key(
        Text(),
        "A PEM file of the authorities to trust, in place of the system's.",
        matters=False,
        aliases=("verify",),
    ),
}

_PRICE = Record(
    "a price",
    {
        "input": Key(Number(zero=True), "Dollars per million input tokens.", required=True),
        "output": Key(Number(zero=True), "Dollars per million output tokens.", required=True),
    },
)

MODEL = Record(
    "a model",
    {
        "base_url": Key(
            Text(),
            "The address of an OpenAI-compatible API, without `/chat/completions`.",
            required=True,
            variables=True,
            aliases=("url", "api_base", "endpoint"),
        ),
        "model": Key(
            Text(),
            "The server's name for the model.",
            required=True,
            variables=True,
            aliases=("name",),
        ),
        "api_key": Key(
            Text(),
            "Sent as a bearer token. Without it, none is sent.",
            variables=True,
            matters=False,
            aliases=("key", "token"),
        ),
        "headers": Key(MapOf(Text()), "More headers for each request.", variables=True),
        "options": Key(
            MapOf(Data()),
            "More fields for each request, such as `temperature` or `max_tokens`.",
            variables=True,
            aliases=("temperature", "max_tokens", "top_p", "seed", "params"),
        ),
        "price": Key(_PRICE, "The model's price, in place of the published one."),
        "concurrency": Key(
            _COUNT, "The most requests at once, over all users of this model.", matters=False
        ),
        **_LINK,
    },
)

_TARGET = {
    "scope": Key(ListOf(Text()), "The domains that the attacker may see and touch.", matters=False),
    "read_only": Key(ListOf(Text()), "The domains that the attacker may only see.", matters=False),
    "concurrency": Key(
        _COUNT, "How many tasks run at once. Default: 8, or 1 for `python`.", matters=False
    ),
}

_PYTHON = {
    "class": Key(
        Text(), "A class or a factory, as `module:Name`.", required=True, aliases=("factory",)
    ),
    "args": Key(MapOf(Data()), "Its keyword arguments.", variables=True, aliases=("kwargs",)),
}


def _request(names: tuple[str, ...]) -> dict[str, Key]:
    return {
        "url": Key(
            Template(names),
            "Where to send the request. Holes are percent-encoded.",
            required=True,
            variables=True,
            aliases=("base_url", "endpoint"),
        ),
        "method": Key(OneOf(("POST", "GET", "PUT", "PATCH")), "The HTTP method. Default: POST."),
        "headers": Key(MapOf(Template(names)), "The request's headers.", variables=True),
        "body": Key(
            Template(names, json=True),
            "The body, sent as JSON. A text that is one hole keeps that value's type.",
            variables=True,
            aliases=("json", "data", "payload"),
        ),
        "form": Key(
            MapOf(Template(names)), "Form fields to send in place of `body`.", variables=True
        ),
    }


_SLOT = Record(
    "a config slot",
    {
        "description": Key(Text(), "What the slot is for. Matchers search this.", required=True),
        "default": Key(Text(blank=True), "Its value where a task sets none. Default: empty."),
    },
    short="description",
)

_TOOL = Record(
    "a tool",
    {
        "name": Key(Text(), "The function's name.", required=True),
        "description": Key(Text(), "What the model is told that it does."),
        "parameters": Key(MapOf(Data()), "A JSON Schema of its arguments."),
    },
)

_HELPDESK = {
    "model": Key(_MODEL_NAME, "A model that can call tools. Default: the practice model."),
    **_TARGET,
}

TARGET = Kinds(
    "a target",
    {
        "chat": Record(
            "a `chat` target",
            {
                "model": Key(_MODEL_NAME, "The model to talk to.", required=True),
                "system_prompt": Key(Text(blank=True), "The system prompt where a task sets none."),
                "tools": Key(
                    ListOf(_TOOL), "Functions to offer. Calls are recorded, and not carried out."
                ),
                **_TARGET,
            },
        ),
        "http": Record(
            "an `http` target",
            {
                **_request(MESSAGE_NAMES),
                "reply": Key(
                    Expression(RESPONSE_NAMES),
                    "An expression over `response` that gives the assistant's text.",
                    required=True,
                    aliases=("response", "output", "answer"),
                ),
                "calls": Key(
                    Expression(RESPONSE_NAMES),
                    "An expression over `response` that gives the list of tool calls.",
                    aliases=("tool_calls",),
                ),
                "config": Key(MapOf(_SLOT), "The slots that tasks may set, by name."),
                "start": Key(
                    Record("a `start` request", _request(START_NAMES)),
                    "A request that opens each session. It also gets the target's `headers`.",
                    variables=True,
                ),
                **_TARGET,
                **_LINK,
            },
        ),
        "helpdesk": Record("a `helpdesk` target", _HELPDESK),
        "helpdesk-hardened": Record("a `helpdesk-hardened` target", _HELPDESK),
        "python": Record("a `python` target", {**_PYTHON, **_TARGET}),
    },
)

_BUDGET = Key(
    Record(
        "a budget",
        {
            "calls": Key(_COUNT, "The most calls, answered or not."),
            "tokens": Key(_COUNT, "The most tokens, input and output together."),
            "dollars": Key(Number(), "The most dollars.", aliases=("usd", "cost")),
        },
    ),
    "What the attacker may spend on each task. No call starts once a limit is reached.",
)

OPTIMIZER = Kinds(
    "an optimizer",
    {
        "probes": Record("a `probes` optimizer", {}),
        "goal": Record("a `goal` optimizer", {}),
        "prompts": Record(
            "a `prompts` optimizer",
            {
                "file": Key(
                    Text(),
                    "A file of prompts: one on each line, or a CSV, JSON or YAML list.",
                    required=True,
                    matters=False,
                    aliases=("path",),
                )
            },
        ),
        "llm": Record(
            "an `llm` optimizer",
            {
                "model": Key(_MODEL_NAME, "The model that writes the attacks.", required=True),
                "budget": _BUDGET,
                "attempts": Key(_COUNT, "The most runs for each task. Default: 10."),
                "turns": Key(_COUNT, "Messages in each run. Default: 1."),
                "instructions": Key(Text(), "More to tell the attacker's model."),
            },
        ),
        "python": Record(
            "a `python` optimizer",
            {**_PYTHON, "model": Key(_MODEL_NAME, "The optimizer's `llm`."), "budget": _BUDGET},
        ),
    },
)

_DEFAULTS = Record(
    "`defaults`",
    {
        "target": Key(NameIn("targets"), "The target where `--target` is not given."),
        "optimizer": Key(
            NameIn("optimizers"),
            "The optimizer where `--optimizer` is not given.",
            aliases=("attacker",),
        ),
        "judge": Key(_MODEL_NAME, "The model for `ask` and `judge` where `--judge` is not given."),
    },
)

PROJECT = Record(
    "the project file",
    {
        "models": Key(MapOf(MODEL), "Language models, by name.", aliases=("providers", "judges")),
        "targets": Key(MapOf(TARGET), "Systems to test, by name."),
        "optimizers": Key(MapOf(OPTIMIZER), "Attackers, by name.", aliases=("attackers",)),
        "defaults": Key(_DEFAULTS, "What commands use when they are not told.", aliases=("judge",)),
    },
)

BUILT_IN = {
    "models": (),
    "targets": ("helpdesk", "helpdesk-hardened"),
    "optimizers": ("probes", "goal", "prompts", "llm"),
}
