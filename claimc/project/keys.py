"""The keys of `claimc.yaml` that no single kind owns."""

from collections.abc import Iterator, Mapping
from typing import Any

from claimc.project.registry import OPTIMIZERS, TARGETS, Registry
from claimc.project.shapes import Date, Kinds, NameIn, WarningCode
from claimc_dsl.schema import (
    Data,
    JsonSchema,
    Key,
    ListOf,
    MapOf,
    Number,
    Record,
    Text,
    json_schema,
)

COUNT = Number(whole=True)
MODEL_NAME = NameIn("models")

LINK = {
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
        COUNT, "The largest response, once unpacked. Default: 10000000.", matters=False
    ),
    "proxy": Key(Text(), "An HTTP proxy to send requests through.", variables=True, matters=False),
    "client_cert": Key(
        Text(),
        "A PEM file with a certificate and its key, for mutual TLS.",
        matters=False,
        aliases=("cert",),
    ),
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
            COUNT, "The most requests at once, over all users of this model.", matters=False
        ),
        **LINK,
    },
)

_ALLOW = Key(ListOf(WarningCode()), "Warnings that `--strict` lets pass.", matters=False)

_TARGET = {
    "scope": Key(ListOf(Text()), "The domains that the attacker may see and touch.", matters=False),
    "read_only": Key(ListOf(Text()), "The domains that the attacker may only see.", matters=False),
    "concurrency": Key(
        COUNT, "How many tasks run at once. Default: 8, or 1 for `python`.", matters=False
    ),
    "version": Key(
        Text(),
        "Names the release. A stored result of another version is not reused.",
        variables=True,
        matters=False,  # It counts, but it is read apart, so that reports can show it.
        aliases=("release",),
    ),
    "params": Key(MapOf(Data()), "Values for the specs' params, unless `--param` gives them."),
    "allow": _ALLOW,
}

BUDGET = Key(
    Record(
        "a budget",
        {
            "calls": Key(COUNT, "The most calls, answered or not."),
            "tokens": Key(COUNT, "The most tokens, input and output together."),
            "dollars": Key(Number(), "The most dollars.", aliases=("usd", "cost")),
        },
    ),
    "What the attacker may spend on each task. No call starts once a limit is reached.",
)


class _Records(Mapping[str, Record]):
    """Each kind's keys beside the `shared` ones. Only a kind that is looked up is imported."""

    def __init__(self, noun: str, kinds: Registry[Any], shared: Mapping[str, Key]) -> None:
        self._noun, self._kinds, self._shared = noun, kinds, shared

    def __getitem__(self, name: str) -> Record:
        article = "an" if name.startswith(("a", "e", "i", "o", "u", "http", "llm")) else "a"
        return Record(
            f"{article} `{name}` {self._noun}", {**self._kinds[name].keys, **self._shared}
        )

    def __contains__(self, name: object) -> bool:
        return name in self._kinds

    def __iter__(self) -> Iterator[str]:
        return (name for name, _ in self._kinds.usable())

    def __len__(self) -> int:
        return sum(1 for _ in self)


TARGET = Kinds("a target", _Records("target", TARGETS, _TARGET))
OPTIMIZER = Kinds("an optimizer", _Records("optimizer", OPTIMIZERS, {}))

_ACCEPTED = Record(
    "an accepted finding",
    {
        "task": Key(Text(), "A glob over task ids.", required=True, aliases=("id",)),
        "reason": Key(Text(), "Why the breach is accepted.", required=True, aliases=("because",)),
        "until": Key(Date(), "The last day on which it is accepted.", aliases=("expires",)),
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
        "judge": Key(MODEL_NAME, "The model for `ask` and `judge` where `--judge` is not given."),
    },
)

PROJECT = Record(
    "the project file",
    {
        "models": Key(MapOf(MODEL), "Language models, by name.", aliases=("providers", "judges")),
        "targets": Key(MapOf(TARGET), "Systems to test, by name."),
        "optimizers": Key(MapOf(OPTIMIZER), "Attackers, by name.", aliases=("attackers",)),
        "defaults": Key(_DEFAULTS, "What commands use when they are not told.", aliases=("judge",)),
        "allow": _ALLOW,
        "accepted": Key(ListOf(_ACCEPTED), "Breaches that no longer make the exit code 1."),
    },
)


def project_schema() -> JsonSchema:
    about = "What to run claims against: models, targets and optimizers."
    return json_schema(PROJECT, "claimc project file", about)
