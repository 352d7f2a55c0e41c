"""A project's entries by name, and what they need from the environment and the disk."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from claimc.errors import SpecError, UsageError
from claimc.project.checks import check_addresses
from claimc.project.codes import ProjectCode
from claimc.project.entries import Entry
from claimc.project.importing import BadClass, Maker, T
from claimc.project.shapes import Section
from claimc.project.tables import BUILT_IN, OPTIMIZER, PROJECT, TARGET
from claimc_dsl.diagnostics import Code, did_you_mean
from claimc_dsl.spans import Span
from claimc_runtime.core.redaction import conceal, expand, expand_value
from claimc_runtime.models.settings import Model, Price
from claimc_runtime.network.messages import Link

_COMMAND_LINE = Span.at("<command line>")
_KEY_LENGTH = 16  # Anything shorter is a stand-in such as `none`, and not a real key.


class Catalog:
    """Names on the command line become entries too, so that both are built in one way."""

    def __init__(self, path: Path | None, text: str, cwd: Path, files: dict[Path, bytes]) -> None:
        self.cwd = cwd
        self.folder = path.parent if path else cwd
        self.sources: dict[str, str] = {}
        self._files = files
        self._root = Entry(PROJECT, _COMMAND_LINE)
        if path is not None:
            from claimc.project.reader import read_project

            self.sources[shown(path, cwd)] = text
            self._root, problems = read_project(text, shown(path, cwd))
            if problems:
                raise SpecError(problems, self.sources)

    def default(self, role: str) -> str | None:
        name: str | None = self._root.get("defaults", {}).get(role)
        return name

    def section(self, section: Section) -> Mapping[str, Entry]:
        entries: Mapping[str, Entry] = self._root.get(section, {})
        return entries

    def entry(self, section: Section, name: str) -> Entry:
        """The entry that `name` means, once all that it needs from the environment is there."""
        entry = self.section(section).get(name) or self._implied(section, name)
        used = [entry]
        if section != "models" and "model" in entry.values:
            used.append(self.section("models")[entry["model"]])
        unset = [
            ProjectCode.UNSET_VARIABLE.at(
                span,
                f"the environment variable `{variable}` is "
                + ("empty" if variable in os.environ else "not set"),
                f"`{name}` needs it",
                f"set it first, as in `export {variable}=...`",
            )
            for each in used
            for variable, span in each.variables.items()
            if not os.environ.get(variable, "").strip()
        ]
        if problems := unset or [p for each in used for p in check_addresses(each, expand)]:
            raise SpecError(problems, self.sources)
        return entry

    def _implied(self, section: Section, name: str) -> Entry:
        records = (TARGET if section == "targets" else OPTIMIZER).records
        kind, _, argument = name.partition("=")
        if section == "optimizers" and kind == "prompts":
            values = {"file": str(self.cwd / argument) if argument else self._usual_prompts()}
        elif section == "optimizers" and kind == "llm":
            values = {"model": self._attacker_model(argument)}
        elif name in BUILT_IN[section]:
            values = {}
        elif section != "models" and (":" in name or "." in name):
            kind, values = "python", {"class": name}
        else:
            raise self._unknown(section, name)
        return Entry(records[kind], _COMMAND_LINE, kind, values=values)

    def _usual_prompts(self) -> str:
        for file in self.cwd / "prompts.txt", self.folder / "prompts.txt":
            if file in self._files or file.is_file():
                return str(file)
        raise UsageError(
            "the `prompts` optimizer needs a file with one prompt on each line: "
            "save it as prompts.txt, or name it as in `--optimizer prompts=attacks.txt`"
        )

    def _attacker_model(self, name: str) -> str:
        models = self.section("models")
        if name and name not in models:
            raise self._unknown("models", name)
        if name or len(models) == 1:
            return name or next(iter(models))
        if not models:
            raise UsageError(
                "the `llm` optimizer needs a model: declare one under `models` in claimc.yaml"
            )
        options = " or ".join(f"`--optimizer llm={model}`" for model in models)
        raise UsageError(f"say which model the `llm` optimizer should use: {options}")

    def _unknown(self, section: Section, name: str) -> UsageError:
        known = [*self.section(section), *BUILT_IN[section]]
        hints = [did_you_mean(name, known)]
        if known:
            listed = ", ".join(f"`{each}`" for each in known)
            hints.append(f"choose from {listed}" + (section != "models") * ", or `module:Name`")
        if not (known and self.sources):
            where = next(iter(self.sources), "claimc.yaml, which was not found here or above")
            hints.append(f"your own go under `{section}` in {where}")
        problem = f"no {section.removesuffix('s')} is named `{name}`"
        return UsageError("\n  help: ".join([problem, *filter(None, hints)]))

    def model(self, name: str) -> Model:
        entry = self.section("models")[name]
        if len(key := entry.get("api_key", "")) >= _KEY_LENGTH and "${" not in key:
            conceal("api_key", key)
        return Model(
            **entry.pick("base_url", "model", "api_key", "headers", "options"),
            price=Price(**entry["price"].values) if "price" in entry.values else None,
            link=self.link(entry, **entry.pick("concurrency")),
            name=name,
        )

    def link(self, entry: Entry, **settings: Any) -> Link:
        if "ca_file" in entry.values:
            import ssl

            file = self.folder / entry["ca_file"]
            try:
                ssl.create_default_context(cafile=file)
            except (OSError, ValueError) as error:
                why = "holds no PEM certificate" if isinstance(error, ssl.SSLError) else _why(error)
                self.refuse(entry, "ca_file", ProjectCode.BAD_FILE, f"`{entry['ca_file']}` {why}")
            settings["ca_file"] = str(file)
        keys = "timeout", "retries", "requests_per_minute", "max_response_bytes", "proxy"
        return Link(**entry.pick(*keys), **settings)

    def maker(self, entry: Entry, base: type[T]) -> Maker[T]:
        args = expand_value(entry.get("args", {}))
        try:
            return Maker(entry["class"], base, args, (self.cwd, self.folder))
        except BadClass as error:
            self.refuse(entry, "class", ProjectCode.BAD_CLASS, error.problem, error.help)

    def file(self, entry: Entry, key: str, limit: int) -> tuple[str, bytes]:
        """The name to show, and the content, which is kept so that workers get the same."""
        path = self.folder / entry[key]
        name = shown(path, self.cwd)
        if path not in self._files:
            try:
                with path.open("rb") as file:
                    self._files[path] = file.read(limit + 1)
            except (OSError, ValueError) as error:
                self.refuse(entry, key, ProjectCode.BAD_FILE, f"`{name}` {_why(error)}")
        return name, self._files[path]

    def refuse(
        self, entry: Entry, key: str, code: Code, problem: str, hint: str | None = None
    ) -> NoReturn:
        """Point into the project file, if that is where the entry came from."""
        if (span := entry.spans.get(key)) is None:
            raise UsageError(f"{problem}\n  help: {hint}" if hint else problem) from None
        raise SpecError([code.at(span, problem, help=hint)], self.sources) from None


def shown(path: Path, cwd: Path) -> str:
    """A path as messages give it: from the working folder, unless that is a long way round."""
    try:
        relative = os.path.relpath(path, cwd)
    except ValueError:  # It is on another drive.
        return str(path)
    return relative if len(relative) <= len(str(path)) else str(path)


def _why(error: Exception) -> str:
    return f"can't be read: {(getattr(error, 'strerror', None) or str(error)).lower()}"
