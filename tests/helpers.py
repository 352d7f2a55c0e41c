"""What tests in every folder need: the command line, golden files, and the docs' examples."""

import json
import os
import re
import textwrap
from pathlib import Path
from typing import NamedTuple

from click.testing import CliRunner

from claimc.cli import main

ROOT = Path(__file__).parent.parent


class Outcome(NamedTuple):
    code: int
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stderr + self.stdout

    @property
    def json(self):
        return json.loads(self.stdout)


def claimc(*args, env=None):
    """Run a command in this process, in the working folder."""
    result = CliRunner().invoke(
        main, [str(arg) for arg in args], env=env, catch_exceptions=False, prog_name="claimc"
    )
    assert "Traceback (most recent call last)" not in result.stderr, result.stderr
    return Outcome(result.exit_code, result.stdout, result.stderr)


def write(path, text):
    """Write a file, without the text's common indent and its first line break."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).removeprefix("\n"), encoding="utf-8")
    return path


def assert_golden(path, actual):
    if os.environ.get("UPDATE_GOLDEN"):
        path.write_text(actual, encoding="utf-8")
    assert actual == path.read_text(encoding="utf-8"), "to accept this, set UPDATE_GOLDEN=1"


class Fence(NamedTuple):
    language: str
    title: str | None
    flags: tuple[str, ...]
    text: str


def fences(page):
    """The code blocks of a page, given as a path from the repository's root."""
    found = []
    pattern = re.compile(r"^( *)(`{3,})(\w*)([^\n]*)\n(.*?)^\1\2$", re.MULTILINE | re.DOTALL)
    for _, _, language, rest, text in pattern.findall((ROOT / page).read_text(encoding="utf-8")):
        title = re.search(r'title="([^"]*)"', rest)
        flags = tuple(re.sub(r'title="[^"]*"', "", rest).split())
        found.append(Fence(language, title and title[1], flags, textwrap.dedent(text)))
    return found
