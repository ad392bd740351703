"""Each kind of report, as a browser shows it."""

import pandas as pd
import pytest

import crosslevel
from crosslevel.abstractions import simulate_model

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")  # as for a figure that cannot be drawn
QUIET = {"jobs": 1, "progress": False}
FAULTY = """<!DOCTYPE html><p style="width: 500px">Wide</p><script>missing()</script>
<img src="data:image/png;base64,AAAA" alt="a plot"><link rel="stylesheet" href="elsewhere.css">"""


def test_a_report_is_sound_and_a_faulty_page_is_caught(visit, tmp_path):
    trials = pd.DataFrame({"subject": [1, 2] * 40, "choice": list("ABCD") * 20, "gain": 50, "loss": 0})
    crosslevel.score(trials.assign(condition="x" * 60), "iowa-gambling", out=tmp_path)
    tab = visit(tmp_path / "report.html")
    assert tab.page.locator("img").count() > 1 and tab.faults() == []

    (tmp_path / "faulty.html").write_text(FAULTY, encoding="utf-8")
    kinds = {fault.partition(":")[0] for fault in visit(tmp_path / "faulty.html").faults()}
    assert kinds >= {"script error", "outside request", "broken image", "overflow"}


def groups(model, task, subjects, **settings):
    """Return the trials of two groups, of which the second has other `settings`."""
    named = {"controls": None, "patients": settings}
    return pd.concat(simulate_model(model, task, of, subjects, 1, name) for name, of in named.items())


def simulate(out, request):
    settings, conditions = {"trials": 60}, ["healthy", "stn-dbs"]
    crosslevel.simulate(
        "random-dots",
        circuit="basal-ganglia",
        conditions=conditions,
        settings=settings,
        subjects=3,
        out=out,
        **QUIET,
    )


def score(out, request):
    crosslevel.score(groups("ddm", "random-dots", 6, boundary=2.0), "random-dots", out=out)


def fit(out, request):
    trials = groups("q-learning", "bandit", 8, alpha=0.5)
    crosslevel.fit(trials, "bandit", ["q-learning", "q-gain-loss"], out=out, **QUIET)


def hierarchical(out, request):
    trials, sampler = groups("q-learning", "bandit", 6, alpha=0.5), {"warmup": 150, "draws": 200, "rounds": 1}
    crosslevel.fit(trials, "bandit", "q-learning", method="hierarchical", sampler=sampler, out=out, **QUIET)


def judging(out, request):
    trials, models = groups("q-learning", "bandit", 6, alpha=0.5), ["q-learning", "q-gain-loss"]
    few = {"splits": 1, "folds": 2, "runs": 10}
    crosslevel.fit(trials, "bandit", models, starts=1, checks="all", judging=few, out=out, **QUIET)


def recover(out, request):
    crosslevel.recover("bandit", ["q-learning", "q-gain-loss"], subjects=20, out=out, **QUIET)


def sweep(out, request, **changes):
    models = [{"name": "q-learning", "pooled": True}, {"name": "q-gain-loss", "pooled": True, "rival": True}]
    crosslevel.link(request.getfixturevalue("study") | {"models": models} | changes, out=out, **QUIET)


def comparison(out, request):
    sweep(out, request, factors=[], expect=[], conditions=["healthy", "sharp"])


def distinguish(out, request):
    crosslevel.distinguish(subjects=3, trials=20, out=out, progress=False)


@pytest.mark.reproduction
@pytest.mark.parametrize(
    "make", [simulate, score, fit, hierarchical, judging, recover, sweep, comparison, distinguish]
)
def test_each_kind_of_report_is_sound(make, visit, tmp_path, request):
    make(tmp_path, request)
    tab = visit(tmp_path / "report.html")
    assert tab.page.locator("img").count() > 0 and tab.faults() == []
