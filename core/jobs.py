"""How many cores a command may use."""

from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter

MAX_JOBS = 512
_WHOLE = Parameter("jobs", 1)


def count_jobs(jobs: int | None) -> int:
    """Return the number of workers or threads for `jobs`, where None and -1 mean one for each core."""
    if jobs is None or jobs == -1:
        import joblib

        return joblib.cpu_count()
    count = _WHOLE.check(jobs)
    if not 1 <= count <= MAX_JOBS:
        raise InputError(
            f"jobs must be from 1 to {MAX_JOBS}, not {count}. The nearest valid value is "
            f"{min(max(count, 1), MAX_JOBS)}; leave it out to use every core."
        )
    return count
