"""Runs the `bosky` command for `python -m bosky`."""

from bosky._cli.commands import main

main(prog_name="bosky")
