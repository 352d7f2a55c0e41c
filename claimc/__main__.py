"""`python -m claimc`."""

from claimc.cli import main

main(prog_name="claimc")
