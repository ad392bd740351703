"""Real processes run a tiny spiking circuit: killed, interrupted, or on Dask, they leave the same tables."""

import contextlib
import functools
import importlib.util
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import crosslevel
from crosslevel.core.errors import InputError, WorkerError
from crosslevel.linking import workers

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses signals and process groups")

TINY = Path(__file__).with_name("tiny.py")
STUDY = """
effect = "predicted"
circuit = "tiny:Tiny"
subjects = 6
record = 2
tasks = [{ name = "bandit", settings = { trials = 20 } }]
conditions = ["healthy", { settings = { drive = 1.2 } }]
"""


def tables(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*.csv")}


def saved(folder):
    return {file.name: file.stat().st_mtime_ns for file in folder.glob("subjects/*.gz")}


def until(condition, running=lambda: True, pause=0.05):
    """Wait for something to come true while a run lasts, and return whether it did."""
    deadline = time.monotonic() + 600
    while not (found := condition()) and running():
        assert time.monotonic() < deadline
        time.sleep(pause)
    return bool(found)


class Lab:
    """A user's folder, with a study and its circuit's module. That is imported here, but on no path."""

    def __init__(self, folder):
        self.folder, self.study = folder, folder / "study.toml"
        self.study.write_text(STUDY)
        spec = importlib.util.spec_from_file_location("tiny", shutil.copy(TINY, folder))
        self.module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self.module)

    def link(self, out, **options):
        crosslevel.link(self.study, out=out, **{"jobs": 1, "progress": False} | options)
        return tables(out)

    @contextlib.contextmanager
    def command(self, out, *options):
        line = [sys.executable, "-m", "crosslevel", "link", "study.toml", "--out", out, *options]
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(line, cwd=self.folder, start_new_session=True, **pipes) as process:
            process.until = functools.partial(until, running=lambda: process.poll() is None)
            try:
                yield process
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("lab"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "tiny", lab.module)
        patch.setattr("crosslevel.linking.report.page.Page.html", lambda self: "")
        lab.undisturbed = lab.link(lab.folder / "undisturbed")
        trials = crosslevel.reopen(lab.folder / "undisturbed").trials
        assert trials.rt.nunique() > 50 and trials.choice.nunique() == 2
        yield lab


def test_a_second_run_is_refused_and_a_killed_one_resumes(lab, tmp_path):
    with lab.command(tmp_path, "--jobs", "1") as process:
        assert process.until(lambda: len(saved(tmp_path)) >= 2)
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(InputError, match="Another run is using"):
            lab.link(tmp_path, overwrite=True)
        process.kill()
    before = saved(tmp_path)
    with pytest.raises(InputError, match="not finished"):
        crosslevel.reopen(tmp_path)
    assert lab.link(tmp_path) == lab.undisturbed and before.items() <= saved(tmp_path).items()


def test_an_edit_to_the_users_circuit_is_never_taken_for_the_old_one(lab, monkeypatch):
    monkeypatch.setattr(lab.module.Tiny, "inputs", lambda self, display, epoch: {("cortex", "shown"): 1.0})
    with pytest.raises(InputError, match="the code of the circuit or task has changed"):
        lab.link(lab.folder / "undisturbed")
    assert crosslevel.link(lab.study, out=lab.folder / "undisturbed", reuse=True, dry_run=True).saved == 0


@pytest.fixture
def cluster():
    from distributed import LocalCluster

    private = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    silent = {
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        "silence_logs": 50,
    }
    with LocalCluster(n_workers=2, threads_per_worker=2, **private, **silent) as cluster:
        yield cluster


def test_dask_refuses_other_code_and_gives_the_same_tables_though_it_loses_a_worker(
    lab, cluster, tmp_path, monkeypatch
):
    def simulate(**options):
        return crosslevel.simulate(
            "bandit", circuit="tiny:Tiny", subjects=2, progress=False, **options
        ).trials

    def set_code(files):
        from crosslevel.linking import workers

        workers.CODE = files

    held, out = [], tmp_path / "out"
    with cluster.get_client() as client:
        odd = next(iter(client.nthreads()))
        client.run(set_code, workers.CODE[1:], workers=[odd])
        with pytest.raises(WorkerError, match=f"The worker at {odd} does not have the crosslevel"):
            lab.link(out, scheduler=client)
        assert not out.exists()
        client.run(set_code, workers.CODE, workers=[odd])
        assert simulate(scheduler=client).equals(simulate(jobs=1))

    monkeypatch.setattr(workers, "SPARE", 1)
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(lab.link, out, scheduler=cluster.scheduler_address)
        until(
            lambda: held.append(len(cluster.scheduler.tasks)) or len(saved(out)) >= 4, lambda: not run.done()
        )
        busy = max(cluster.scheduler.workers.values(), key=lambda worker: len(worker.processing))
        os.kill(busy.pid, signal.SIGKILL)
        early = len(saved(out)) < 12
    assert run.result() == lab.undisturbed and early and 2 < max(held) < 9


def test_no_scheduler_or_no_dask_gives_a_short_error(lab, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "PATIENCE", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        for given, message in (
            (address, "No Dask scheduler answers"),
            ("", "takes an address"),
            (2, "not 2"),
        ):
            with pytest.raises(InputError, match=message):
                lab.link(tmp_path / "out", scheduler=given)
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(InputError, match="extra, `cluster`"):
            lab.link(tmp_path / "out", scheduler=address)
    assert not (tmp_path / "out").exists()


@pytest.mark.reproduction
def test_a_study_that_is_killed_again_and_again_resumes_to_the_same_tables(lab, tmp_path):
    rng, out, subjects = random.Random(2027), tmp_path / "out", 150
    whole, caught = lab.link(tmp_path / "whole", subjects=subjects), []

    def kill_after(moment, longest, pause=0.05):
        with lab.command(out, "--jobs", "1", "--subjects", str(subjects)) as process:
            assert process.until(moment, pause=pause)
            time.sleep(rng.uniform(0, longest))
        try:
            crosslevel.reopen(out)
        except InputError:
            caught.append(len(saved(out)))
        else:
            assert tables(out) == whole

    def written(pattern):
        start = time.time()

        def seen():
            with contextlib.suppress(FileNotFoundError):
                return any(file.stat().st_mtime > start for file in out.glob(pattern))

        return seen

    kill_after(out.exists, 0.05)
    for _ in range(5):
        before = len(saved(out))
        kill_after(lambda before=before: len(saved(out)) > before, 1)
    for name in ("trials", "rates", "scores", "estimates", "links"):
        kill_after(written(f".*partial/{name}.csv"), 0.003, 0.005)
    kill_after((out / "trials.csv").exists, 0, 0.005)
    assert len({count for count in caught if count < 2 * subjects}) >= 4 and caught.count(2 * subjects) >= 3
    assert lab.link(out, subjects=subjects) == whole and not list(out.rglob(".*"))


@pytest.mark.reproduction
def test_local_workers_survive_a_loss_stop_at_ctrl_c_and_end_with_a_killed_parent(lab, tmp_path):
    out, options = tmp_path / "out", ("--jobs", "2", "--subjects", "100")

    def progress(process):
        """Wait for three more networks, and return the workers."""
        count = len(saved(out)) + 3
        assert process.until(lambda: len(saved(out)) >= count)
        return [
            child for child in psutil.Process(process.pid).children() if "LokyProcess" in str(child.cmdline())
        ]

    with lab.command(out, *options) as process:
        first = progress(process)
        first[0].kill()
        psutil.wait_procs(first, 60)
        assert len(set(progress(process)) - set(first)) == 2
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        text = process.communicate(timeout=60)[1]
    assert process.returncode == 130 and "networks are saved" in text and "Traceback" not in text
    with lab.command(out, *options) as process:
        orphans = progress(process)
        process.kill()
        until(lambda: not any(child.is_running() and child.status() != "zombie" for child in orphans))
    assert lab.link(out, subjects=100) == lab.link(tmp_path / "whole", subjects=100)


@pytest.mark.reproduction
def test_ctrl_c_in_a_notebook_leaves_the_built_network_fit_for_the_next_run(lab, tmp_path):
    rng, stops = random.Random(2027), 0
    usual = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        while len(saved(tmp_path / "out")) < 60:
            with contextlib.suppress(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_VIRTUAL, rng.uniform(0.1, 0.5))
                lab.link(tmp_path / "out", subjects=40)
            stops += 1
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, usual)
    assert stops > 3 and lab.link(tmp_path / "out", subjects=40) == lab.link(tmp_path / "whole", subjects=40)


@pytest.mark.reproduction
def test_a_network_that_kills_every_worker_ends_the_run_with_a_short_error(lab, cluster):
    for where, message in (
        ({"jobs": 2}, "died 3 times"),
        ({"scheduler": cluster}, "died on the same network"),
    ):
        with pytest.raises(WorkerError, match=message):
            crosslevel.simulate("bandit", circuit="tiny:Fatal", subjects=2, progress=False, **where)


@pytest.mark.reproduction
def test_a_lost_scheduler_ends_the_run_with_a_short_error(lab, cluster, tmp_path):
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(lab.link, tmp_path, subjects=100, scheduler=cluster.scheduler_address)
        until(lambda: saved(tmp_path), lambda: not run.done())
        cluster.sync(cluster.scheduler.close)
    with pytest.raises(WorkerError, match="scheduler was lost"):
        run.result()
    assert lab.link(tmp_path) == lab.undisturbed


def test_the_manuals_slurm_recipe_makes_a_job_of_workers_with_one_thread_each():
    from dask_jobqueue.slurm import SLURMJob

    manual = (Path(__file__).parents[2] / "docs/recipes/cluster.md").read_text(encoding="utf-8")
    arguments = manual.partition("SLURMCluster(")[2].partition(") as cluster")[0]
    script = SLURMJob("tcp://127.0.0.1:1", "job", **eval(f"dict({arguments})")).job_script()
    assert "#SBATCH --cpus-per-task=16" in script and "--nthreads 1 " in script and "--nworkers 16" in script
