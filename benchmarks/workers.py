"""Time a study on one core and on two, and weigh a worker's memory at ten times the subjects.

Each run is the `crosslevel` command in a fresh process and folder, with compiled code cached. The times need
an idle Linux machine. Two cores aim at `AIM` times one. It fails if tables differ or memory grows.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

AIM = 1.8
SLACK = 1.05  # by which a worker's peak memory may grow, for the allocator's sake
STUDY = ["link", "parkinson"]
BRIEF = ["--set", "blocks=1", "--set", "test_repeats=1"]


@dataclass
class Measured:
    """Seconds for the whole command, until its last network, and for each further one; then peak MB."""

    whole: float
    simulated: float
    pace: float
    worker: float
    parent: float
    tables: dict[str, bytes]


def measure(cores: int, subjects: int, *options: str) -> Measured:
    """Run the study with a worker on each of so many cores, and watch the memory of its processes."""
    peaks: dict[int, float] = {}
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    with tempfile.TemporaryDirectory() as out:
        line = [*STUDY, "--subjects", str(subjects), "--jobs", str(cores), "--out", out, "--quiet", *options]
        start = time.time()
        process = psutil.Popen(
            [sys.executable, "-m", "crosslevel", *line],
            stdout=subprocess.DEVNULL,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        )
        while process.poll() is None:
            with suppress(psutil.Error, OSError, IndexError):  # it has just ended
                for each in [process, *process.children()]:
                    status = Path(f"/proc/{each.pid}/status").read_text()
                    peaks[each.pid] = int(status.split("VmHWM:")[1].split()[0]) / 1024
            time.sleep(0.2)
        whole = time.time() - start
        if process.returncode:
            sys.exit(process.returncode)
        saved = sorted(file.stat().st_mtime for file in Path(out, "subjects").iterdir())
        tables = {file.name: file.read_bytes() for file in Path(out).glob("*.csv")}
    parent, pace = peaks.pop(process.pid), (saved[-1] - saved[cores - 1]) / (len(saved) - cores)
    return Measured(whole, saved[-1] - start, pace, max(peaks.values(), default=parent), parent, tables)


def memory() -> bool:
    """Print the peak memory with 2 and with 20 subjects a group, and return whether a worker's held."""
    few, many = (measure(2, subjects, *BRIEF) for subjects in (2, 20))
    print(
        f"Peak MB with 2 and 20 subjects a group: a worker {few.worker:.0f} and {many.worker:.0f}; ", end=""
    )
    print(f"the parent {few.parent:.0f} and {many.parent:.0f}")
    return many.worker <= SLACK * few.worker


def speed(subjects: int) -> bool:
    """Print the times on one core and on two, and return whether the tables were the same."""
    one, two = (measure(cores, subjects) for cores in (1, 2))
    for name, label in [
        ("pace", "Each further network"),
        ("simulated", "From the start to the last network"),
        ("whole", "The whole command, with its report"),
    ]:
        first, second = getattr(one, name), getattr(two, name)
        verdict = "meets" if first >= AIM * second else "misses"
        print(
            f"{label}: {first:.2f} s on one core, {second:.2f} on two; {first / second:.2f}x {verdict} {AIM}"
        )
    return one.tables == two.tables


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["memory", "speed"], help="`speed` alone needs a warm cache")
    parser.add_argument("--subjects", type=int, default=6, help="in each group of the timed study")
    arguments = parser.parse_args()
    if not arguments.only:
        measure(2, 2, *BRIEF)  # compiles
    if arguments.only != "speed" and not memory():
        sys.exit("A worker's memory grew with the subjects.")
    if arguments.only != "memory" and not speed(arguments.subjects):
        sys.exit("The tables differ between one core and two.")
