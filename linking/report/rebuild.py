"""``crosslevel report``: a result folder's report, made again from its tables."""

import os

from crosslevel.core.errors import InputError
from crosslevel.core.files import write_file
from crosslevel.core.folders import locked
from crosslevel.linking.results import Result, reopen


def report(folder: str | os.PathLike) -> Result:
    """Write the ``report.html`` of a simulation or study again, without simulating or fitting anything.

    Parameters
    ----------
    folder : path
        A finished result folder.

    Returns
    -------
    Result
        As from `crosslevel.reopen`.
    """
    result = reopen(folder)
    if not hasattr(type(result), "page"):
        raise InputError(
            f"The report of `{result.settings.get('command')}` needs more than the tables in {folder}. "
            "Repeat that command."
        )
    with locked(folder) as path:
        write_file(path / "report.html", result.page().html())
    return result
