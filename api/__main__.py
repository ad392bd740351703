"""``python -m crosslevel`` is the ``crosslevel`` command."""

from crosslevel.cli import main

if __name__ == "__main__":
    main()
