"""A project's entries by name, and what they need from the environment and the disk."""

from __future__ import annotations

import os
from collections.abc import Mapping
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from claimc.errors import SpecError, UsageError
from claimc.project.addresses import check_model
from claimc.project.codes import ProjectCode
from claimc.project.entries import Entry
from claimc.project.keys import OPTIMIZER, PROJECT, TARGET
from claimc.project.registry import KINDS
from claimc.project.shapes import Section
from claimc_dsl.diagnostics import Code, did_you_mean
from claimc_dsl.spans import Span
from claimc_runtime.core.redaction import conceal, expand, expand_value
from claimc_runtime.network.messages import Link

if TYPE_CHECKING:
    from claimc_runtime.models import Model

_COMMAND_LINE = Span.at("<command line>")
_KEY_LENGTH = 16  # Anything shorter is a stand-in such as `none`, and not a real key.


class Catalog:
    """Names on the command line become entries too, so that both are built in one way."""

    def __init__(self, path: Path | None, text: str, cwd: Path, files: dict[Path, bytes]) -> None:
        self.cwd = cwd
        self.folder = path.parent if path else cwd
        self.sources: dict[str, str] = {}
        self.path = path
        self.params: Mapping[str, Any] = {}
        """The command's values for the specs' params."""
        self._files = files
        self.root = Entry(PROJECT, _COMMAND_LINE)
        if path is not None:
            from claimc.project.reader import read_project

            self.sources[shown(path, cwd)] = text
            self.root, problems = read_project(text, shown(path, cwd))
            if problems:
                raise SpecError(problems, self.sources)

    def with_params(self, params: Mapping[str, Any]) -> Catalog:
        catalog = copy(self)
        catalog.params = params
        return catalog

    def default(self, role: str) -> str | None:
        name: str | None = self.root.get("defaults", {}).get(role)
        return name

    def section(self, section: Section) -> Mapping[str, Entry]:
        entries: Mapping[str, Entry] = self.root.get(section, {})
        return entries

    def entry(self, section: Section, name: str, defaulted: bool = False) -> Entry:
        """The entry that `name` means, once all that it needs from the environment is there."""
        folder = self.folder if defaulted else self.cwd
        entry = self.section(section).get(name) or self._implied(section, name, folder)
        used = [(entry, KINDS[section][entry.kind].check if entry.kind else check_model)]
        if model := self.model_of(entry):
            used.append((model, check_model))
        unset = [
            ProjectCode.UNSET_VARIABLE.at(
                span,
                f"the environment variable `{variable}` is "
                + ("empty" if variable in os.environ else "not set"),
                f"`{name}` needs it",
                f"set it first, as in `export {variable}=...`",
            )
            for each, _ in used
            for variable, span in each.variables.items()
            if not os.environ.get(variable, "").strip()
        ]
        if problems := unset or [p for each, check in used for p in check(each, expand)]:
            raise SpecError(problems, self.sources)
        return entry

    def model_of(self, entry: Entry) -> Entry | None:
        """The entry under `models` that a target or an optimizer names as its `model`."""
        return self.section("models").get(entry.get("model")) if entry.kind else None

    def _implied(self, section: Section, name: str, folder: Path) -> Entry:
        if (kinds := KINDS.get(section)) is None:
            raise self.unknown(section, name)
        word, _, argument = name.partition("=")
        if word in kinds and (read := kinds[word].argument):
            values = read(argument, self)
        elif name in kinds and not kinds[name].needs_entry:
            word, values = name, {}
        elif found := kinds.referenced(name, folder):
            word, values = found
        else:
            raise self.unknown(section, name)
        records = (TARGET if section == "targets" else OPTIMIZER).records
        return Entry(records[word], _COMMAND_LINE, word, values=values)

    def unknown(self, section: Section, name: str) -> UsageError:
        known = [*self.section(section), *(KINDS[section].standalone() if section in KINDS else ())]
        hints = [did_you_mean(name, known)]
        if known:
            listed = ", ".join(f"`{each}`" for each in known)
            hints.append(f"choose from {listed}" + (section != "models") * ", or `module:Name`")
        if not (known and self.sources):
            where = next(iter(self.sources), "claimc.yaml, which was not found here or above")
            hints.append(f"your own go under `{section}` in {where}")
        problem = f"no {section.removesuffix('s')} is named `{name}`"
        return UsageError("\n  help: ".join([problem, *filter(None, hints)]))

    def expand(self, value: Any) -> Any:
        """A key's value with its `${NAME}`s filled in. No output will show what they hold."""
        return expand_value(value)

    def model(self, name: str) -> Model:
        from claimc_runtime.models.settings import Model, Price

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
        for key in "ca_file", "client_cert":
            if key in entry.values:
                settings[key] = self._pem(entry, key)
        keys = "timeout", "retries", "requests_per_minute", "max_response_bytes", "proxy"
        return Link(**entry.pick(*keys), **settings)

    def _pem(self, entry: Entry, key: str) -> str:
        import ssl

        file, context = self.folder / entry[key], ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            if key == "ca_file":
                context.load_verify_locations(file)
            else:
                context.load_cert_chain(file, password="")  # Or OpenSSL would prompt for one.
        except (OSError, ValueError) as error:
            lacks = "certificate" if key == "ca_file" else "certificate with its unencrypted key"
            why = f"holds no PEM {lacks}" if isinstance(error, ssl.SSLError) else _why(error)
            self.refuse(entry, key, ProjectCode.BAD_FILE, f"`{entry[key]}` {why}")
        return str(file)

    def has_file(self, path: Path) -> bool:
        return path in self._files or path.is_file()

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
