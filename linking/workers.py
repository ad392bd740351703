"""Where networks run: in this process, in local workers, or on a Dask cluster. Workers write no results."""

import functools
import itertools
import os
import pickle
import signal
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import cloudpickle

from crosslevel.core.errors import InputError, WorkerError
from crosslevel.core.fingerprints import own_modules, source_digest

CODE = ("circuits/**/*.py", "core/*.py", "tasks/*.py", "linking/runner.py", "linking/networks.py")
"""The files of crosslevel that a worker runs, and that must be the same as here."""
LOSSES = 3
"""Local workers may be lost this often in a row, with no network finished in between."""
AHEAD, SPARE = 2, 32
"""A scheduler holds at most `AHEAD` networks for each worker, and `SPARE` for workers yet to come."""
PATIENCE = 10  # seconds for a scheduler to answer

Call = tuple[functools.partial, int]
"""A function of the subject's number, whose first argument is its `Cell`; and that number."""

_RESUME = "Repeat the command, and it will resume."
_one_at_a_time = threading.Lock()  # a process's threads share its built networks


def run_calls(calls: Sequence[Call], jobs: int, client: Any = None) -> Generator[tuple[int, bytes]]:
    """Yield each call's index and result, in any order."""
    if client is not None:
        yield from _on_cluster(calls, client)
    elif min(jobs, len(calls)) > 1:
        yield from _on_cores(calls, min(jobs, len(calls)))
    else:
        yield from ((index, function(subject)) for index, (function, subject) in enumerate(calls))


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """Yield a Dask client for an address, cluster or client, with its workers checked; for None, None.

    A client that was given stays open.
    """
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install crosslevel with its extra, `cluster`.") from None
    if not (scheduler and (isinstance(scheduler, str | Client) or hasattr(scheduler, "scheduler_address"))):
        raise InputError(
            f"--scheduler takes an address, as in tcp://HOST:8786, or a client; not {scheduler!r}."
        )
    given = isinstance(scheduler, Client)
    try:
        client = scheduler if given else Client(scheduler, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler} ({error}). Give the address that it printed, as in "
            "tcp://HOST:8786."
        ) from None
    try:
        if client.status != "running":
            raise InputError("The Dask client is closed. Give one that is connected.")
        answers = client.run(_entry(), source_digest(*CODE), on_error="ignore")
        if refused := [address for address, answer in answers.items() if answer is None]:
            raise _other_code(f"The worker at {refused[0]}")
        yield client
    finally:
        if not given:
            client.close()


def work(code: str, packed: bytes = b"", subject: int = 0) -> bytes | None:
    """In a worker, return a call's result, or None if crosslevel's code is not `code` here."""
    if source_digest(*CODE) != code:
        return None
    if not packed:
        return b""
    with _one_at_a_time:
        _import_brian()
        try:
            return pickle.loads(packed)(subject)
        except ModuleNotFoundError as error:
            raise WorkerError(f"A worker cannot import {error.name}. Install it there. {_RESUME}") from None


@functools.cache
def _import_brian() -> None:
    """Import Brian2 without its handler for Ctrl-C, which a Dask worker's thread is not allowed to set."""
    from unittest.mock import patch

    with patch("signal.signal"):
        import brian2  # noqa: F401


def _entry() -> Callable[..., bytes | None]:
    """Return `work` in a form that reaches a scheduler or worker even if it lacks this crosslevel."""

    def network(*arguments: Any) -> bytes | None:
        try:
            from crosslevel.linking.workers import work
        except ImportError:
            return None
        return work(*arguments)

    return network


def _other_code(who: str) -> WorkerError:
    return WorkerError(
        f"{who} does not have the crosslevel that this process runs, with the same releases of Brian2, Numba "
        "and NumPy. Install the same on both, and start both afresh."
    )


def _own_code(calls: Sequence[Call]) -> list[ModuleType]:
    return own_modules(list({function for function, _ in calls}))


def _pack(own: list[ModuleType], function: functools.partial) -> bytes:
    """Pickle a function with the user's `own` code, so that a worker runs just what was fingerprinted."""
    modules = [module for module in own if module.__name__ not in cloudpickle.list_registry_pickle_by_value()]
    try:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        return cloudpickle.dumps(function)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"Your circuit or task cannot be sent to workers: {error}. Make that object inside the function "
            "that needs it, or use --jobs 1."
        ) from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _on_cores(calls: Sequence[Call], jobs: int) -> Iterator[tuple[int, bytes]]:
    import joblib

    own, code, left, losses = _own_code(calls), source_digest(*CODE), dict(enumerate(calls)), 0
    pack = functools.cache(functools.partial(_pack, own))
    # Workers are kept for the next run, unless they may have imported a file that the user is editing.
    editable = any(module.__name__ != "__main__" for module in own)
    setup = os.getpid(), list(sys.path), editable and uuid.uuid4()
    while left:
        results = joblib.Parallel(
            jobs, "loky", "generator_unordered", batch_size=1, initializer=follow_parent, initargs=setup
        )(
            joblib.delayed(_numbered)(index, code, pack(function), subject)
            for index, (function, subject) in list(left.items())
        )
        try:
            for index, data in results:
                if data is None:
                    raise _other_code("A new worker")
                del left[index]
                losses = 0
                yield index, data
        except BrokenExecutor:
            if (losses := losses + 1) == LOSSES:
                raise WorkerError(
                    f"A worker died {LOSSES} times in a row, perhaps for want of memory. "
                    "Repeat the command with fewer --jobs, and it will resume."
                ) from None
        finally:
            with warnings.catch_warnings(action="ignore"):  # that work was cancelled
                results.close()


def _numbered(index: int, *arguments: Any) -> tuple[int, bytes | None]:
    return index, work(*arguments)


def follow_parent(parent: int, *_: object) -> None:
    """Leave Ctrl-C to the parent, which ends its workers; and exit if the parent is killed before it can."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _on_cluster(calls: Sequence[Call], client: Any) -> Iterator[tuple[int, bytes]]:
    from distributed import KilledWorker, as_completed
    from distributed.client import ClosedClientError, CommClosedError

    pack, code, entry = (
        functools.cache(functools.partial(_pack, _own_code(calls))),
        source_digest(*CODE),
        _entry(),
    )
    waiting, finished = enumerate(calls), as_completed(loop=client.loop)
    running: dict[Any, int] = {}
    room = functools.lru_cache(1)(lambda second: AHEAD * len(client.nthreads()) + SPARE)
    try:
        while True:
            free = max(room(int(time.monotonic())) - len(running), 0)
            for index, (function, subject) in itertools.islice(waiting, free):
                future = client.submit(entry, code, pack(function), subject, pure=False)
                running[future] = index
                finished.add(future)
            if not running:
                return
            future = next(finished)
            if (data := future.result()) is None:
                raise _other_code("A worker that joined later")
            yield running.pop(future), data
            future.release()
    except KilledWorker:
        raise WorkerError(
            f"Several workers died on the same network, perhaps for want of memory or time. {_RESUME}"
        ) from None
    except CancelledError, ClosedClientError, CommClosedError:
        raise WorkerError(f"The Dask scheduler was lost, or cancelled the work. {_RESUME}") from None
    finally:
        for future in running:
            future.release()
