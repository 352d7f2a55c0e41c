"""The `claimc` program, also as `python -m claimc`."""

from claimc import garbage


def main() -> None:
    garbage.collect_rarely()
    from claimc.cli import main as commands

    commands(prog_name="claimc")


if __name__ == "__main__":
    main()
