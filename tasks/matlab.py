"""Turning a MATLAB file, with a matrix of trials and a list of its columns' names, into text cells."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat, whosmat

from crosslevel.core.errors import InputError

_TEXT = ("cell", "char")


def read_matlab(path: Path, most_cells: int) -> pd.DataFrame:
    """Return the matrix's cells as text, indexed by row from 1. NaN is an empty cell."""
    remedy = "Save the trials as CSV, with writetable."
    try:
        variables = whosmat(str(path), appendmat=False)
        lists = {name: max(shape) for name, shape, kind in variables if kind in _TEXT}
        pairs = [
            (name, names, math.prod(shape))
            for name, shape, kind in variables
            for names, length in lists.items()
            if kind not in (*_TEXT, "struct", "sparse") and shape[1:] == (length,) and length > 1
        ]
        if len(pairs) != 1:
            raise InputError(
                f"{path} must hold one matrix with a row for each trial, and one cell array that names its "
                f"columns. It holds {', '.join(name for name, *_ in variables[:10]) or 'nothing'}. {remedy}"
            )
        ((name, names, size),) = pairs
        if size > most_cells:
            raise InputError(f"{path} has over {most_cells:,} cells, the limit. Split it by subject.")
        found = loadmat(str(path), appendmat=False, variable_names=[name, names])
        header = ["".join(np.ravel(cell)).strip() for cell in found[names].ravel()]
        values, places = np.unique(found[name].astype(float, casting="safe"), return_inverse=True)
        text = np.array(["" if np.isnan(value) else f"{value:.15g}" for value in values], object)
        rows = len(found[name])
        return pd.DataFrame(
            text[places].reshape(rows, len(header)), np.arange(rows) + 1, header, dtype=object
        )
    except InputError:
        raise
    except Exception as error:  # SciPy raises many kinds for a damaged file, or one saved with -v7.3
        reason = getattr(error, "strerror", None) or error
        raise InputError(
            f"Cannot read {path} as a MATLAB file: {str(reason).rstrip('.')}. {remedy}"
        ) from None
