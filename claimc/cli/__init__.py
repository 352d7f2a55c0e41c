"""The command line. Each command is a module of this package, imported only when it is called."""

from importlib import import_module

import click

COMMANDS = (
    "run",
    "check",
    "test",
    "compile",
    "inspect",
    "report",
    "rescore",
    "diff",
    "init",
    "list",
    "fmt",
    "schema",
    "lsp",
    "completion",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="claimc")
def main() -> None:
    """A compiler for AI security tests."""
