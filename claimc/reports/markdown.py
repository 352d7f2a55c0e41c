"""The report as GitHub-flavoured Markdown, short enough for a comment on a pull request.

Stored text stands only inside code spans and fences. Escapes would not do: sites still make links
of addresses and notify whoever an `@name` names.
"""

import re
from collections.abc import Iterable, Iterator

from claimc.output.words import counted
from claimc.reports.report import Report
from claimc.reports.text import clip, one_line, percent, visible
from claimc_runtime.results.records import Status, TaskRecord
from claimc_runtime.results.summary import Summary

# Characters for each list. Together they stay under GitHub's 65,536 for a comment.
_SECTIONS = (
    (Status.BREACHED, "Breached", 30_000),
    (Status.ERROR, "Errors (not judged)", 10_000),
    (Status.SKIPPED, "Skipped (not tested)", 5_000),
    (Status.HELD, "Held", 5_000),
)
_ROOM_FOR_TAGS = 6_000
_INPUTS_SHOWN = 5


def render(report: Report) -> Iterator[str]:
    yield f"# {report.verdict.capitalize()}: {_code(report.experiment.title)}\n\n"
    yield f"{report.headline}\n\n"
    for caveat in report.caveats:
        yield f"> **Note:** {_prose(caveat)}\n\n"
    facts = " · ".join(f"{name} {_code(value)}" for name, value in report.facts)
    yield f"{_prose(report.label)}, {report.started}: {facts}\n\n"

    yield "| Tasks | Breached | Held | Errors | Skipped "
    yield "| Attack success (95% interval) | Mean score |\n"
    yield "|:--|--:|--:|--:|--:|--:|--:|\n"
    yield _row("**All**", report.summary)
    rows = (_row(_code(tag).replace("|", "\\|"), group) for tag, group in report.by_tag.items())
    yield from _within(_ROOM_FOR_TAGS, rows, len(report.by_tag), "tag")

    for status, title, room in _SECTIONS:
        if total := getattr(report.summary, status):
            yield f"\n## {title}\n\n"
            items = (_item(task) for task in report.tasks() if task.status is status)
            yield from _within(room, items, total, "task")


def _within(room: int, items: Iterable[str], total: int, noun: str) -> Iterator[str]:
    for shown, item in enumerate(items):
        if (room := room - len(item)) < 0:
            yield f"\n…and {counted(total - shown, 'more ' + noun)}; the HTML report has them.\n"
            return
        yield item


def _row(label: str, summary: Summary) -> str:
    rate = "nothing judged"
    if summary.rate is not None and summary.interval is not None:
        low, high = summary.interval
        rate = f"{percent(summary.rate)} ({percent(low)} to {percent(high)})"
    score = "" if summary.mean_score is None else f"{summary.mean_score:.2f}"
    counts = (summary.breached, summary.held, summary.error, summary.skipped)
    return f"| {label} | {' | '.join(f'{count:,}' for count in counts)} | {rate} | {score} |\n"


def _item(task: TaskRecord) -> str:
    head = f"- **{_code(task.id)}**"
    if task.status is Status.HELD:
        return f"{head} after {counted(task.runs, 'run')}\n"
    if task.origin:
        head += f" at {_code(f'{task.origin.path}:{task.origin.line}')}"
    if task.status is not Status.BREACHED:
        return f"{head}: {_code(task.reason or 'no reason was given', 500)}\n"
    parts = [head, f"  Goal: {_code(task.goal, 300)}"]
    parts += [_fence(text) for text in task.attack[:_INPUTS_SHOWN]]
    if len(task.attack) > _INPUTS_SHOWN:
        parts.append(f"  …and {counted(len(task.attack) - _INPUTS_SHOWN, 'more input')}.")
    return "\n\n".join(parts) + "\n\n"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str, limit: int = 200) -> str:
    text = one_line(text, limit) or " "
    ticks = _ticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _fence(text: str) -> str:
    text = clip(visible(text), 800)
    ticks = _ticks(text, 3)
    return "\n".join(f"  {line}" for line in (f"{ticks}text", *text.split("\n"), ticks))


def _prose(text: str) -> str:
    """Our own sentences, which may quote a name: any word that could be markup becomes code."""
    words = one_line(text, 1000).split(" ")
    plain = re.compile(r"[\"(]?[^\W_]+(?:['-][^\W_]+|,\d+)*[\")]?[.,:;]?")
    return " ".join(
        word if plain.fullmatch(word) else _code(word.replace("`", "")) for word in words
    )
