"""Turning a MATLAB file, with a matrix of trials and a list of its columns' names, into CSV text.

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
        if len(pairs) != 1:
            raise ValueError(
                "it needs one matrix with a row for each trial and one cell array that names its columns, "
                f"but holds {', '.join(name for name, *_ in variables[:10]) or 'nothing'}"
            )
        ((name, names, size),) = pairs
        if size > most_cells:
            raise ValueError(f"it has over {most_cells:,} cells, the limit")
        found = loadmat(file, variable_names=[name, names])
    csv.writer(sys.stdout, lineterminator="\n").writerow("".join(np.ravel(c)) for c in found[names].ravel())
    np.savetxt(sys.stdout, found[name].astype(float, casting="safe"), "%.15g", ",")


if __name__ == "__main__":
    try:
        _convert(sys.argv[1], int(sys.argv[2]))
    except Exception as error:  # SciPy raises many kinds for a damaged file, or one saved with -v7.3
        sys.exit(str(getattr(error, "strerror", None) or error)[:300])
