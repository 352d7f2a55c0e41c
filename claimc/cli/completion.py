"""`claimc completion`."""

import click
from click.shell_completion import get_completion_class

from claimc.cli import COMPLETE_VARIABLE


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print a completion script for a shell.

    It completes commands, options, paths, builtin:NAME, and the names of targets, optimizers and
    models. Put the line for your shell in its start-up file.

    \b
    Examples:
      eval "$(claimc completion bash)"    # ~/.bashrc
      eval "$(claimc completion zsh)"     # ~/.zshrc, after compinit
      claimc completion fish | source     # ~/.config/fish/config.fish
    """
    completion = get_completion_class(shell)
    assert completion is not None
    click.echo(completion(ctx.find_root().command, {}, "claimc", COMPLETE_VARIABLE).source())
