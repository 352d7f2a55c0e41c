"""The starter for a user's own agent: an `http` target whose model calls are intercepted."""

import shlex
from pathlib import Path
from urllib.parse import urljoin

from claimc.errors import UsageError
from claimc.project import FILE_NAMES
from claimc.starter.files import require_absent
from claimc.starter.rendering import SPECS, Starter, next_steps, render
from claimc_runtime.network.messages import url_problem

_PORT = 8400


def plan_agent(folder: Path, url: str, upstream: str | None, launch: str | None) -> Starter:
    """It contacts nothing, so what it can't know is a guess, which a note points out."""
    for flag, address in ("--url", url), ("--upstream", upstream):
        if address is not None and (problem := url_problem(address)):
            raise UsageError(f"{flag} is not a usable address: {problem}")
    if "{{" in f"{url}{upstream}{launch}":
        raise UsageError("a flag can't hold `{{`, which claimc.yaml would take for a hole")
    try:
        command = shlex.split(launch or "")
    except ValueError as error:
        raise UsageError(f"--launch is not a command: {str(error).lower()}") from None
    config, spec = folder / FILE_NAMES[0], folder / SPECS / "agent.task"
    taken = [spec, *(folder / name for name in FILE_NAMES)]
    require_absent(taken, "name another folder, as in `claimc init security --url ...`")

    upstream = upstream and upstream.rstrip("/").removesuffix("/v1")  # The app's SDK adds it.
    facts = {"upstream": upstream, "command": command, "ready": urljoin(url, "/health")}
    files = {config: render("agent.yaml", url=url, port=_PORT, **facts), spec: render(spec.name)}
    guesses = (
        "`body`, `reply`, `ready` and `question`" if command else "`body`, `reply` and `question`"
    )
    notes = [f"{guesses} in {config.as_posix()} are guesses; make them fit your app"]
    if not upstream:
        notes.append("set MODEL_UPSTREAM to your model provider's address")
    if not command:
        notes.append(f"start your app with its model's address at http://127.0.0.1:{_PORT}")
    notes.append("switch your framework's own tracing off while it is tested")
    *steps, run = next_steps(folder, config, [], movable=True)
    return Starter(files, notes, [*steps, "claimc inspect", run])
