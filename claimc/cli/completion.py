"""`claimc completion`."""

import click

from claimc.output import terminal

# Each asks `--line` what fits. Its first line says whether the shell should offer files instead.
_SCRIPTS = {
    "bash": r"""
_claimc() {
    local kind typed line
    COMPREPLY=()
    {
        read -r kind
        IFS= read -r typed
        # Bash breaks words at `:` and `=`, and replaces only the last piece, which is $2.
        while IFS= read -r line; do
            line=${line%%$'\t'*}
            printf -v line %q "${line:${#typed} > ${#2} ? ${#typed} - ${#2} : 0}"
            COMPREPLY+=("$line")
        done
    } < <("${1/#\~/$HOME}" completion bash --line "${COMP_LINE:0:COMP_POINT}" 2>/dev/null)
    [[ $kind == words ]] && compopt +o default 2>/dev/null
    return 0
}
complete -o default -F _claimc claimc
""",
    "zsh": r"""
#compdef claimc
_claimc() {
    local -a answer
    answer=("${(@f)$(command ${(Q)~words[1]} completion zsh \
        --line "${words[1,CURRENT-1]} $PREFIX" 2>/dev/null)}")
    compset -P 1 '--*='
    if [[ $answer[1] == words ]]; then
        answer=("${(@)${(@)answer[3,-1]//:/\\:}//$'\t'/:}")
        _describe -V claimc answer
    else
        _files
    fi
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then _claimc "$@"; else compdef _claimc claimc; fi
""",
    "fish": r"""
function __claimc
    set -l answer (claimc completion fish --line (commandline -cp | string collect) 2>/dev/null)
    set -l option (string match -r -- '^--[^=]*=' (commandline -ct)); or set option ''
    if test "$answer[1]" = words
        string join \n -- $option$answer[3..-1]
    else
        __fish_complete_path (commandline -ct)
    end
end
complete --command claimc --no-files --arguments '(__claimc)'
""",
}


@click.command("completion")
@click.argument("shell", type=click.Choice(list(_SCRIPTS)))
@click.option("--line", hidden=True, help="Print what can go on with this command line.")
@click.pass_context
def command(ctx: click.Context, shell: str, line: str | None) -> None:
    """Print a completion script for a shell.

    It completes commands, options, paths, builtin:NAME, and the names of targets, optimizers and
    models. Put the line for your shell in its start-up file.

    \b
    Examples:
      eval "$(claimc completion bash)"    # ~/.bashrc
      eval "$(claimc completion zsh)"     # ~/.zshrc, after compinit
      claimc completion fish | source     # ~/.config/fish/config.fish
    """
    if line is None:
        click.echo(_SCRIPTS[shell].strip())
        return
    from claimc.cli.completers import complete

    root = ctx.find_root().command
    assert isinstance(root, click.Group)
    typed, items = complete(root, line)
    if any(item.type != "plain" for item in items):
        terminal.out("files")
    else:
        rows = ("\t".join(filter(None, (item.value, item.help))) for item in items)
        terminal.out("\n".join(["words", typed, *rows]))
