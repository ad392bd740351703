"""The ``crosslevel`` command: parsing and printing. Each command is one call of a Python function."""

import io
import sys

from crosslevel.cli import explorer, lessons, planning  # noqa: F401  (they add their commands)
from crosslevel.cli.commands import app
from crosslevel.core.errors import CrosslevelError


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit: with 0, with 1 after an error, 2 after wrong usage or 130 after Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal or pipe may lack signs such as − and ≥
    try:
        app(arguments, prog_name="crosslevel")
    except CrosslevelError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
