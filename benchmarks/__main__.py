"""`python -m benchmarks`."""

import os
import platform
import re
import tempfile
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path

import click

from benchmarks.measure import HERE, Bench, Failed
from benchmarks.report import Line, Ratio, Skipped, markdown
from benchmarks.rows import (
    attackers,
    check,
    compiling,
    editor,
    functions,
    intercept,
    network,
    reporting,
    tasks,
)

ROWS: dict[str, Callable[[Bench], Iterator[Line]]] = {
    "tasks": tasks.tasks,
    "scale": tasks.scale,
    "trials": tasks.trials,
    "check": check.check,
    "editor": editor.editor,
    "http": network.network,
    "intercept": intercept.intercept,
    "compile": compiling.compiling,
    "builtins": functions.functions,
    "report": reporting.reporting,
    "attackers": attackers.attackers,
}
# It needs a model and many minutes, so it runs only when it is named.
DEFAULT_ROWS = [name for name in ROWS if name != "attackers"]
PAGE = HERE.parent / "docs" / "performance.md"
# The runs that `--write` takes, and the part of the page that each one replaces.
SECTIONS: dict[tuple[str, ...], str] = {(): "costs", ("attackers",): "attackers"}


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "claimc-benchmarks"


@click.command()
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
@click.option("--no-peers", is_flag=True, help="Neither install nor run promptfoo and superred.")
@click.option(
    "--cache",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=_cache,
    help="Where the peers are installed.  [default: ~/.cache/claimc-benchmarks]",
)
@click.option("--write", is_flag=True, help="Put the results of a whole run into the docs.")
def main(rows: tuple[str, ...], no_peers: bool, cache: Path, write: bool) -> None:
    """Measure the named benchmarks, or all, and print Markdown. Exits 1 if a target is missed."""
    if write and (rows not in SECTIONS or no_peers):
        raise click.UsageError("--write needs a whole run with the peers, or `attackers` alone")
    machine = _machine()
    lines: list[Line] = []
    failed = False
    with tempfile.TemporaryDirectory(prefix="claimc-benchmarks-") as scratch:
        bench = Bench(Path(scratch), cache, peers=not no_peers)
        for name in rows or DEFAULT_ROWS:
            click.echo(f"measuring {name}", err=True)
            try:
                lines += ROWS[name](bench)
            except Failed as error:
                click.echo(f"error: {error}", err=True)
                failed = True
    text = f"{machine}\n\n{markdown(lines)}"
    click.echo(text, nl=False)
    if failed:
        raise SystemExit(2)
    if write:
        if any(isinstance(line, Skipped) for line in lines):
            raise click.UsageError("a row was skipped, so the docs were left as they are")
        page = refreshed(PAGE.read_text(encoding="utf-8"), SECTIONS[rows], text)
        PAGE.write_text(page, encoding="utf-8")
    if not all(line.met for line in lines if isinstance(line, Ratio)):
        raise SystemExit(1)


def refreshed(page: str, section: str, text: str) -> str:
    """The page, with this text between the section's two markers."""
    start, end = f"<!-- measured {section} -->\n", f"<!-- end of {section} -->\n"
    return f"{page[: page.index(start)]}{start}\n{text}\n{page[page.index(end) :]}"


def _machine() -> str:
    processor = platform.machine()
    if (info := Path("/proc/cpuinfo")).exists() and (
        found := re.search(r"model name\s*: (.+)", info.read_text())
    ):
        processor = found[1]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"claimc {version('claimc')} on Python {platform.python_version()} and "
        f"{platform.system()}, with {os.cpu_count()} cores ({processor}) and {memory:.0f} GiB. "
        f"The load average was {os.getloadavg()[0]:.1f} at the start."
    )


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
