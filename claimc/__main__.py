"""The `claimc` program, also as `python -m claimc`."""

import gc

from claimc import shutdown


def main() -> None:
    # Importing makes many objects and no garbage, and Python's default looks after every 700.
    gc.set_threshold(50_000)
    shutdown.skip_collection()
    from claimc.cli import main as commands

    commands(prog_name="claimc")


if __name__ == "__main__":
    main()
