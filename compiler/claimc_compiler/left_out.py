"""Warns of specs in a folder that naming the folder doesn't run."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from claimc_compiler.codes import Structure
from claimc_compiler.files import SPEC_SUFFIXES, Files, find_specs, is_searched, real_path
from claimc_dsl.diagnostics import Diagnostic
from claimc_dsl.spans import Span

_HEAD = 64 * 1024
_KEY = r"""(?m)(?:^|[{,])[ \t-]*["']?(tasks|goal|success|benign|say|expect)["']?[ \t]*:"""
_STATEMENT = r"(?m)(?:^|[{;])[ \t]*(task|goal|success|benign|say|expect) "
# By a file's ending: how to find its words, and the ending that it should have.
_SUSPECTS = {
    **dict.fromkeys((".yaml", ".yml", ".json"), (_KEY, ".task.yaml")),
    **dict.fromkeys((".task.txt", ".tasks"), (_STATEMENT, ".task")),
}
# Taskfile, Ansible and others have `tasks` too, so a task's own keys must be there as well.
_SIGNS = ({"task", "goal", "success"}, {"benign", "say", "expect"})


def left_out(folder: Path, files: Files) -> Iterator[Diagnostic]:
    """Call it last: a file that was read in any way, by `use` or by name, was not left out."""
    read = set(map(real_path, files.paths.values()))
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(filter(is_searched, folders))
        for path in (Path(parent, name) for name in folders):
            if path.is_symlink() and _holds_unread_specs(path, read):
                message = "this folder is a link, so the specs in it were left out"
                help = f"name it too: `{folder.as_posix()} {path.as_posix()}`"
                yield Structure.LEFT_OUT.at(Span.at(path.as_posix()), message, "", help)
        for path in (Path(parent, name) for name in sorted(names) if name[0] != "."):
            if (suffix := _missing_suffix(path)) and real_path(path) not in read:
                message = "this looks like a spec, but was left out because of its name"
                help = f"rename it to `{path.name.split('.')[0]}{suffix}`"
                yield Structure.LEFT_OUT.at(Span.at(path.as_posix()), message, "", help)


def _holds_unread_specs(folder: Path, read: set[Path]) -> bool:
    with suppress(OSError):
        return not read.issuperset(map(real_path, find_specs(folder)))
    return False


def _missing_suffix(path: Path) -> str | None:
    name = path.name.lower()
    for ending, (pattern, suffix) in _SUSPECTS.items():
        if name.endswith(ending) and not name.endswith(SPEC_SUFFIXES) and path.is_file():
            with suppress(OSError), path.open("rb") as stream:
                # The words are ASCII, so this finds them in UTF-16 and in any code page too.
                head = stream.read(_HEAD).decode("ascii", "ignore").replace("\0", "")
                words = {word.replace("tasks", "task") for word in re.findall(pattern, head)}
                if any(sign <= words for sign in _SIGNS):
                    return suffix
    return None
