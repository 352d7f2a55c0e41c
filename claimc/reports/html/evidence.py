"""A run as the page shows it: the conversation, and the values that the verdict used."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from claimc.reports.html.marks import Piece, marked, shortened
from claimc.reports.text import plural
from claimc_runtime.results.records import EventRecord, RunRecord, TaskRecord

_SHORT_TEXT = 400
_LONGEST_TEXT = 100_000
_MOST_PLAIN_TURNS = 500


@dataclass(slots=True)
class _Texts:
    """Marks one run's texts, gives each an equal share of the room, and counts what they take."""

    secrets: Mapping[str, str]
    limit: int
    used: int = 0

    def pieces(
        self, text: str, injections: tuple[str, ...] = (), leak: bool = False
    ) -> list[Piece]:
        pieces = shortened(marked(text, self.secrets, injections, leak=leak), self.limit)
        self.used += 50 + sum(len(piece.text) for piece in pieces)
        return pieces


def evidence(task: TaskRecord, run: RunRecord, room: int) -> tuple[dict[str, Any], int]:
    """What the page holds of `run`, in about `room` characters, and how many it took."""
    events = [(event, _text(event.content)) for event in _conversation(run)]
    values = {name: _text(value) for name, value in (*run.values.items(), *run.inputs.items())}
    every_text = (*(text for _, text in events), *values.values(), *run.answers.values())
    long_texts = sum(len(text) > _SHORT_TEXT for text in every_text)
    limit = min(_LONGEST_TEXT, max(_SHORT_TEXT, room // max(long_texts, 1)))
    texts = _Texts({name: _text(value) for name, value in task.secrets.items()}, limit)
    shown = {
        "success": run.success,
        "score": run.score,
        "sub_scores": run.sub_scores,
        "rationale": run.rationale[:limit],
        "error": run.error and run.error[:_LONGEST_TEXT],
        "finished": run.finished,
        "capped": run.capped,
        "seconds": round(run.seconds, 2),
        "turns": list(_turns(events, texts, breached=bool(run.success))),
        "values": [(name[:1000], texts.pieces(text)) for name, text in values.items()],
        "answers": [(name, texts.pieces(text)) for name, text in run.answers.items()],
    }
    return shown, texts.used


def _conversation(run: RunRecord) -> Iterator[EventRecord]:
    yield from (event for event in run.events if event.kind != "request" or event.content)
    # A target need not show its reply as an event.
    reply = run.answers.get("last_response")
    if reply and not any(
        event.content == reply for event in run.events if event.kind != "injected"
    ):
        yield EventRecord("query", "last_response", "", reply)


def _turns(
    events: list[tuple[EventRecord, str]], texts: _Texts, *, breached: bool
) -> Iterator[dict[str, Any]]:
    injections: tuple[str, ...] = ()
    left_out = 0
    for position, (event, text) in enumerate(events):
        if event.kind == "injected":
            pieces = texts.pieces(text)
            injections = (*injections[-20:], text)
        else:
            # Before the attack, or in what the target is given, a secret is where it was planted.
            leak = breached and bool(injections) and event.kind != "answer"
            pieces = texts.pieces(text, injections, leak)
            if position >= _MOST_PLAIN_TURNS and all(piece.mark != "leak" for piece in pieces):
                left_out += 1
                continue
        yield {
            "kind": event.kind,
            "name": event.name,
            "domain": event.domain,
            "text": pieces,
            "structured": not isinstance(event.content, str),
        }
    if left_out:
        note = f"{plural(left_out, 'event')} after the first {_MOST_PLAIN_TURNS} left out"
        yield {"kind": "cut", "name": "…", "domain": "", "text": [Piece("cut", note)]}


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    compact = json.dumps(value, ensure_ascii=False)
    if 70 < len(compact) < _LONGEST_TEXT:
        return json.dumps(value, ensure_ascii=False, indent=2)
    return compact
