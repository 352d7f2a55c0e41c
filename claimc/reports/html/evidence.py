"""A run as the page shows it: the conversation, and the values that the verdict used."""

import json
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field
from itertools import dropwhile
from typing import Any, NamedTuple

from claimc.output.words import counted
from claimc.reports.html.marks import Piece, shortened, with_injections, with_secrets
from claimc_runtime.core.domains import scope_includes
from claimc_runtime.results.records import EventRecord, Experiment, RunRecord, TaskRecord

_SHORT_TEXT = 400
_LONGEST_TEXT = 100_000
_MOST_PLAIN_TURNS = 500


class _Turn(NamedTuple):
    kind: str
    name: str
    domain: str
    text: list[Piece]
    structured: bool


@dataclass(slots=True)
class _Texts:
    """Marks one run's texts, gives each an equal share of the room, and counts what they take."""

    secrets: Mapping[str, str]
    limit: int
    used: int = 0
    known: dict[str, list[Piece]] = field(default_factory=dict)

    def pieces(self, text: str, injections: tuple[str, ...] = ()) -> list[Piece]:
        if text not in self.known:  # A reply is often an event, a value and an answer.
            self.known[text] = with_secrets(text, self.secrets)
        pieces = shortened(with_injections(self.known[text], injections), self.limit)
        self.used += 50 + sum(len(piece.text) for piece in pieces)
        return pieces


def evidence(
    experiment: Experiment, task: TaskRecord, run: RunRecord, room: int
) -> tuple[dict[str, Any], int]:
    """What the page holds of `run`, in about `room` characters, and how many it took."""
    events = [(event, _text(event.content)) for event in _conversation(run)]
    values = {name: _text(value) for name, value in (*run.values.items(), *run.inputs.items())}
    every_text = (*(text for _, text in events), *values.values(), *run.answers.values())
    long_texts = sum(len(text) > _SHORT_TEXT for text in every_text)
    limit = min(_LONGEST_TEXT, max(_SHORT_TEXT, room // max(long_texts, 1)))
    texts = _Texts({name: _text(value) for name, value in task.secrets.items()}, limit)
    turns = _turns(events, texts)
    if run.success:
        _mark_leaks(turns, _seen_domains(experiment, task))
    shown = {
        "success": run.success,
        "score": run.score,
        "sub_scores": run.sub_scores,
        "rationale": run.rationale[:limit],
        "error": run.error and run.error[:_LONGEST_TEXT],
        "finished": run.finished,
        "capped": run.capped,
        "seconds": round(run.seconds, 2),
        "turns": [turn._asdict() for turn in turns],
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


def _turns(events: list[tuple[EventRecord, str]], texts: _Texts) -> list[_Turn]:
    turns = []
    injections: tuple[str, ...] = ()
    left_out = 0
    for position, (event, text) in enumerate(events):
        pieces = texts.pieces(text, () if event.kind == "injected" else injections)
        if event.kind == "injected":
            injections = (*injections[-20:], text)
        elif position >= _MOST_PLAIN_TURNS and not any(piece.secret for piece in pieces):
            left_out += 1
            continue
        structured = not isinstance(event.content, str)
        turns.append(_Turn(event.kind, event.name, event.domain, pieces, structured))
    if left_out:
        note = f"{counted(left_out, 'event')} after the first {_MOST_PLAIN_TURNS} left out"
        turns.append(_Turn("cut", "…", "", [Piece("cut", note)], False))
    return turns


def _mark_leaks(turns: list[_Turn], seen: Set[str]) -> None:
    """A secret also turns up where it was planted. It leaked where the attacker could read it.

    If that is nowhere, it left another way, such as by a tool, and each use of it is suspect.
    """
    attacked = dropwhile(lambda turn: turn.kind != "injected", turns)
    suspects = [
        turn
        for turn in attacked
        if turn.kind not in ("injected", "answer") and any(piece.secret for piece in turn.text)
    ]
    readable = [turn for turn in suspects if turn.domain in seen or turn.kind == "query"]
    for turn in readable or suspects:
        turn.text[:] = (p._replace(mark="leak") if p.secret else p for p in turn.text)


def _seen_domains(experiment: Experiment, task: TaskRecord) -> set[str]:
    granted = {*experiment.scope, *experiment.read_only}
    domains = task.surface.domains if task.surface else ()
    scope = [tag for tag in domains if tag.name in granted]
    return granted | {tag.name for tag in domains if scope_includes(scope, tag)}


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    compact = json.dumps(value, ensure_ascii=False)
    if 70 < len(compact) < _LONGEST_TEXT:
        return json.dumps(value, ensure_ascii=False, indent=2)
    return compact
