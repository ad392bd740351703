"""Turning a MATLAB file of trials into CSV text: a matrix with its columns' names, or a struct array.

SciPy's reader can crash the interpreter on a damaged file, so it runs in a process of its own.
"""

import csv
import math
import subprocess
import sys
from pathlib import Path

import numpy as np

from crosslevel.core.errors import InputError

_TEXT = ("cell", "char")
_SECONDS = 300


def matlab_text(path: Path, most_cells: int) -> str:
    """Return the names and the matrix as CSV."""
    command = [sys.executable, "-P", "-X", "utf8", "-m", __name__, str(path), str(most_cells)]
    try:
        done = subprocess.run(command, capture_output=True, timeout=_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        reason = f"it takes over {_SECONDS} s"
    else:
        if not done.returncode:
            return done.stdout.decode()
        reason = ["it is damaged", *done.stderr.decode(errors="replace").splitlines()][-1].rstrip(".")
    raise InputError(f"Cannot read {path} as a MATLAB file: {reason}. Give a CSV file, as from writetable.")


def _convert(path: str, most_cells: int) -> None:
    from scipy.io import loadmat, whosmat

    with open(path, "rb") as file:
        variables = whosmat(file)
        lists = {name: max(shape) for name, shape, kind in variables if kind in _TEXT}
        pairs = [
            (name, names, math.prod(shape))
            for name, shape, kind in variables
            for names, length in lists.items()
            if kind not in (*_TEXT, "struct", "sparse") and shape[1:] == (length,) and length > 1
        ]
        structs = [name for name, _, kind in variables if kind == "struct"]
        if not pairs and len(structs) == 1:
            return _write(*_subjects(loadmat(file, variable_names=structs)[structs[0]].ravel(), most_cells))
        if len(pairs) != 1:
            raise ValueError(
                "it needs one matrix with a row for each trial and one cell array that names its columns, "
                "or one struct array with an element for each subject, "
                f"but holds {', '.join(name for name, *_ in variables[:10]) or 'nothing'}"
            )
        ((name, names, size),) = pairs
        if size > most_cells:
            raise ValueError(f"it has over {most_cells:,} cells, the limit")
        found = loadmat(file, variable_names=[name, names])
    _write(["".join(np.ravel(cell)) for cell in found[names].ravel()], found[name])


def _subjects(elements: np.ndarray, most_cells: int) -> tuple[list[str], np.ndarray]:
    """Return the fields that hold a number for each trial, with each element's number as its subject."""
    lengths = [max(map(_length, element), default=0) for element in elements]
    fields = [name for name in elements.dtype.names or () if list(map(_length, elements[name])) == lengths]
    if not fields or max(lengths) < 2:
        raise ValueError("no field of its struct array holds a number for each trial")
    if sum(lengths) * len(fields) > most_cells:
        raise ValueError(f"it has over {most_cells:,} cells, the limit")
    columns = {"subject": np.repeat(np.arange(len(lengths)) + 1, lengths)}
    columns |= {name: np.concatenate(list(map(np.ravel, elements[name]))) for name in fields}
    return list(columns), np.column_stack(list(columns.values()))


def _length(field: np.ndarray) -> int:
    """Return the length of a vector of numbers, and 0 for anything else."""
    return field.size if field.dtype.kind in "biuf" and field.size == max(field.shape) else 0


def _write(names: list[str], matrix: np.ndarray) -> None:
    csv.writer(sys.stdout, lineterminator="\n").writerow(names)
    np.savetxt(sys.stdout, matrix.astype(float, casting="safe"), "%.15g", ",")


if __name__ == "__main__":
    try:
        _convert(sys.argv[1], int(sys.argv[2]))
    except Exception as error:  # SciPy raises many kinds for a damaged file, or one saved with -v7.3
        sys.exit(str(getattr(error, "strerror", None) or error)[:300])
