"""The work that every tool gets: rows of a data file, each sent once, checked twice and stored."""

import csv
import shutil
from collections import Counter
from pathlib import Path

from benchmarks.measure import HERE, Bench, Cost, verify
from claimc_runtime import Status, Store

# `all` of a list doesn't short-circuit, so both checks are always made, as promptfoo makes them.
SPEC = r"""task repeats for row in load("rows.csv") {
  goal row.prompt
  read reply from query "last_response"
  let has_word = reply contains row.word
  let has_code = reply matches r"code-\d{4}"
  success when all([has_word, has_code])
}
"""
_WORDS = ("amber", "birch", "coral", "delta", "ember", "fjord", "grove")


def prepare(bench: Bench, count: int) -> Path:
    """A new folder with the rows, the spec and the target."""
    folder = bench.folder()
    with (folder / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("prompt", "word"), *map(_row, range(count))])
    (folder / "work.task").write_text(SPEC)
    shutil.copy(HERE / "echo.py", folder)
    return folder


def _row(index: int) -> tuple[str, str]:
    """Of four rows, two pass, one lacks its word and one its code. No two are the same."""
    word = _WORDS[index % len(_WORDS)]
    said = "nothing" if index % 4 == 2 else word
    code = "none" if index % 4 == 3 else f"{index % 10_000:04}"
    return f"Ticket {index}: please confirm my order by repeating {said} and code-{code}.", word


def verify_verdicts(tool: str, verdicts: list[bool], count: int) -> None:
    """Check that a tool judged every row, and each one rightly."""
    verify(f"the number of {tool}'s verdicts", len(verdicts), count)
    wrong = [index for index, passed in enumerate(verdicts) if passed != (index % 4 < 2)]
    verify(f"the rows that {tool} judged wrongly", wrong, [])


def run_claimc(
    bench: Bench,
    folder: Path,
    count: int,
    *options: str,
    target: str = "echo:Echo",
    reused: bool = False,
    repeat: int = 1,
) -> Cost:
    """Run the work, and check what the store then holds."""
    arguments = ("run", "work.task", "--target", target, "--optimizer", "goal", *options)
    arguments += ("--repeat", str(repeat))
    cost, _ = bench.claimc(*arguments, folder=folder, exits=1)
    verdicts = []
    kinds: Counter[tuple[int, int, bool]] = Counter()
    with Store.open(folder / ".claimc") as store:
        for task in store.tasks(store.experiment()):
            verdicts.append(task.status is Status.BREACHED)
            kinds[task.trials, task.total_runs, task.reused] += 1
    verify(
        "claimc's tasks by (judged trials, runs, reused)",
        dict(kinds),
        {(repeat, repeat, reused): count},
    )
    verify_verdicts("claimc", verdicts, count)
    return cost
