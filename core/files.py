"""Files that are written whole or not at all."""

import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from crosslevel.core.errors import StorageError

PARTIAL = ".{}.crosslevel-partial"
"""The name of anything that is still being written."""

Writer = Callable[[BinaryIO], object]


def write_file(path: Path, content: str | bytes | Writer) -> None:
    """Write a file whole or not at all: text as UTF-8, bytes, or by a function of the open file."""
    partial = path.with_name(PARTIAL.format(f"{path.name}.{os.getpid()}"))
    try:
        with writing(path):
            with opened(partial) as file:
                if callable(content):
                    content(file)
                else:
                    file.write(content.encode() if isinstance(content, str) else content)
            partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write, as on a full disk, into a short error that names `path`."""
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Could not write {path}: {error.strerror or error}. What was saved before is intact. "
            "Make room or mend the cause, and repeat the command."
        ) from error


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """Open a new file, and see that it has reached the disk before it can take another's place."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def same_content(first: Path, second: Path) -> bool:
    """Return whether `second` exists and has the bytes of `first`."""
    return second.is_file() and all(a == b for a, b in itertools.zip_longest(_chunks(first), _chunks(second)))


def count_lines(file: Path) -> int:
    """Return the number of whole lines in a file."""
    return sum(chunk.count(b"\n") for chunk in _chunks(file))


def _chunks(file: Path) -> Iterator[bytes]:
    with file.open("rb") as stream:
        yield from iter(lambda: stream.read(1 << 20), b"")
