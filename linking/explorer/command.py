"""``crosslevel explore``: move sliders, and watch a circuit and its fitted parameters follow."""

import importlib.util
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from crosslevel.core.errors import InputError
from crosslevel.core.jobs import count_jobs
from crosslevel.core.parameters import Parameter

if TYPE_CHECKING:
    from crosslevel.linking.explorer.server import Explorer

USUAL_JOBS = 4
_PORT = Parameter("port", 0, 0, 65535)
_open: list[Explorer] = []


def explore(
    task: str = "random-dots",
    *,
    circuit: Any = "basal-ganglia",
    sliders: Mapping[str, Sequence[float] | str] | None = None,
    subjects: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    port: int = 0,
) -> Explorer:
    """Start the live explorer on this machine, in place of any that this process started before.

    It returns at once, and simulates nothing until its page is opened.

    Parameters
    ----------
    task : {"random-dots", "probabilistic-selection"}
    circuit : str or Circuit
        ``basal-ganglia``, or your own subclass of it.
    sliders : mapping, optional
        Further settings of the circuit, each with its levels, such as ``{"d2_antagonist": [0.3, 0.6]}``.
    subjects : int, optional
        Networks at each position of the sliders; by default 16.
    seed : int
    jobs : int, optional
        Processes that simulate; by default one less than the cores, and at most 4. One more fits.
    port : int
        By default, a free one.

    Returns
    -------
    Explorer
        A notebook shows it. In a script, open its ``url`` and call its ``join()``.
    """
    if importlib.util.find_spec("bokeh") is None:
        raise InputError("The explorer needs Bokeh. Install crosslevel with its extra, `teach`.")
    from crosslevel.linking.explorer.laboratory import Laboratory
    from crosslevel.linking.explorer.server import Explorer

    workers = min(max(count_jobs(None) - 1, 1), USUAL_JOBS) if jobs is None else count_jobs(jobs)
    laboratory, port = Laboratory(task, circuit, sliders, subjects, seed, workers), _PORT.check(port)
    while _open:  # a notebook's cell is often run again
        _open.pop().close()
    _open.append(Explorer(laboratory, port))
    return _open[0]
