"""Decides which files a starter has, what is in them, and what to tell its author."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from claimc.errors import UsageError
from claimc.output import terminal
from claimc.project import FILE_NAMES, Project, locate
from claimc.project.registry import TARGETS
from claimc.running.targets import choose_scopes, with_target
from claimc.starter.files import require_absent
from claimc.starter.slot_guessing import Fit, fit, user_domains
from claimc_dsl.formatter import format_source
from claimc_runtime.core.surface import surface_of

_SPECS = "claims"
_SPEC, _DATA = "secrets.task", "secrets.csv"


class Starter(NamedTuple):
    files: dict[Path, str]
    notes: list[str]
    steps: list[str]


def plan(folder: Path, target: str | None) -> Starter:
    """It raises `UsageError` if a file is in the way, or the target can't be made."""
    config, spec, data = folder / FILE_NAMES[0], folder / _SPECS / _SPEC, folder / _SPECS / _DATA
    require_absent([spec, data], "name another folder, as in `claimc init security`")
    existing = None if target is None else _existing_project(folder, target)
    if existing is None:
        help = "to add a starter to this project, name its target: `claimc init --target NAME`"
        require_absent((folder / name for name in FILE_NAMES), help)

    name = "helpdesk" if target is None else target
    project = Project.find(existing) if existing else Project(config.absolute(), "{}", Path.cwd())
    choice = project.target(name)
    surface = with_target(choice, surface_of)
    try:
        scope = tuple(sorted(tag.name for tag in choose_scopes(choice, surface, None, None)[0]))
        guessed: tuple[str, ...] = ()
    except UsageError:
        scope = guessed = user_domains(surface)

    fitted = fit(surface)
    facts = {"name": name, "surface": surface, "scope": scope, **fitted._asdict()}
    built_in = name in TARGETS.standalone()
    files = {} if existing else {config: _render(config, built_in=built_in, **facts)}
    files[spec] = format_source(_render(spec, **facts), _SPEC)
    files[data] = _render(data, **facts)

    notes = [*_doubts(fitted, spec, data)]
    if guessed:
        notes.append(f"the scope is a guess: {', '.join(guessed)}")
    elif not scope:
        notes.append("the target has no controllable, so nothing can attack it yet")
    flags = ["--target", name] if existing else []
    flags += ["--scope", ",".join(guessed)] if existing and guessed else []
    return Starter(files, notes, _steps(folder, existing or config, flags, movable=built_in))


def _existing_project(folder: Path, target: str) -> Path | None:
    """The project that `folder` is in; or the one here, if only that can know the name."""
    is_entry = target not in TARGETS.standalone() and ":" not in target
    return locate(folder.resolve()) or (locate(Path.cwd()) if is_entry else None)


def _doubts(fitted: Fit, spec: Path, data: Path) -> Iterator[str]:
    if fitted.slot is None:
        yield (
            f"the target has no slot to plant a secret in. Put secrets that it holds in "
            f"{data.as_posix()}; until then, `held` means nothing"
        )
    elif fitted.slot.name != "system_prompt":
        yield f"the secret goes in the slot `{fitted.slot.name}`; see that this is right"
    if fitted.query is None:
        if not fitted.chat:
            yield "no query gives the target's reply, so the spec judges by the trajectory"
    elif fitted.query.params:
        yield f"the query `{fitted.query.name}` takes parameters; set them in {spec.as_posix()}"
    else:
        yield f"the reply comes from the query `{fitted.query.name}`; see that this is right"


def _steps(folder: Path, config: Path, flags: list[str], *, movable: bool) -> list[str]:
    """Only a built-in target is `movable`: a class may be found from this folder alone."""
    steps, specs = [], (folder / _SPECS).as_posix()
    if config.parent.resolve() not in (Path.cwd(), *Path.cwd().parents):
        if movable:
            steps, specs = [["cd", _argument(folder.as_posix())]], _SPECS
        else:
            flags = [*flags, "--config", config.as_posix()]
    steps += [["claimc", word, _argument(specs)] for word in ("check", "test", "run")]
    steps[-1] += flags
    return [shlex.join(step) for step in steps]


def _argument(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path


def _render(path: Path, **facts: Any) -> str:
    """The delimiters are not Jinja's own, which specs use for their holes."""
    environment = Environment(
        loader=PackageLoader("claimc.starter"),
        variable_start_string="<<",
        variable_end_string=">>",
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=StrictUndefined,
    )
    environment.filters.update(
        literal=_literal,
        comment=lambda text, limit=70: terminal.one_line(str(text), limit),
        yaml=lambda text: _escaped(text.replace("${", "$${")),
    )
    return environment.get_template(f"{path.name}.j2").render(facts)


def _literal(text: str) -> str:
    return _escaped(text).replace("{", "\\{")


def _escaped(text: str) -> str:
    """In double quotes, with the escapes that specs and YAML share."""
    escapes = {"\\": "\\\\", '"': '\\"'}
    chars = (escapes.get(c, c) if c.isprintable() else ascii(c)[1:-1] for c in text)
    return f'"{"".join(chars)}"'
