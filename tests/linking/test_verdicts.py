import numpy as np
import pandas as pd
import pytest

from crosslevel.linking.study import Gates
from crosslevel.linking.verdicts import check_sweep, judge

STILL = {"low": -0.02, "high": 0.02, "moves": False}
MOVING = {"low": 0.3, "high": 0.5, "moves": True}
VAGUE = {"low": -0.3, "high": 0.4, "moves": False}
USUAL = {"term": "", "span": 2.0, "margin": 0.1, "n_levels": 5, "recovery": 0.9, "recovery_gain": 1.0}


def verdicts(failure="", **quantities):
    rows = [
        USUAL | {"bend": False, "at_bound": False, "spread": 0.0, "parameter": name} | row
        for name, row in quantities.items()
    ]
    return judge(pd.DataFrame(rows), failure, Gates(), {"bias": ("go", "nogo")}).verdict.tolist()


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (STILL, ["selective", "none"]),
        (MOVING, ["shared", "shared"]),
        (VAGUE, ["shared", "unresolved"]),  # not significant is not the same as no effect
        (STILL | {"high": 0.06}, ["shared", "unresolved"]),  # the margin is on the change over the sweep
        (STILL | {"low": 0.01, "moves": True}, ["selective", "none"]),
        (STILL | {"recovery": 0.3}, ["shared", "unresolved"]),
        (STILL | {"recovery": np.nan}, ["shared", "unresolved"]),
        (STILL | {"recovery_gain": 0.2}, ["shared", "unresolved"]),
        (STILL | {"bend": True, "spread": 0.5}, ["shared", "unresolved"]),
        (STILL | {"at_bound": True}, ["shared", "unresolved"]),
        (MOVING | {"recovery": 0.3}, ["shared", "unresolved"]),
        (MOVING | {"n_levels": 4}, ["shared", "unresolved"]),
    ],
)
def test_verdict_depends_on_the_other_parameters(other, expected):
    assert verdicts(rho=MOVING, beta=other) == expected


def test_a_derived_quantity_and_its_parts_do_not_count_against_each_other():
    assert verdicts(bias=MOVING, go=MOVING, nogo=STILL, rho=STILL) == [
        "selective",
        "selective",
        "none",
        "none",
    ]
    assert verdicts(bias=MOVING, go=STILL, nogo=STILL, rho=MOVING)[0] == "shared"


def test_a_failed_gate_leaves_everything_unresolved():
    assert verdicts("poor fit", rho=MOVING, beta=STILL) == ["unresolved", "unresolved"]


@pytest.mark.parametrize(
    ("change", "failed"),
    [
        ({}, []),
        ({"n_unhealthy": [0, 0, 0, 0, 1]}, ["unhealthy networks"]),
        ({"n_subjects": 7}, ["subjects a level"]),
        ({"converged": [1, 1, 1, 1, 0]}, ["converged fits"]),
        ({"aic": 1990.0}, ["fit"]),
        ({"aic": [1000, 1000, 1000, 1000, 2001]}, ["fit at the worst level"]),
    ],
)
def test_each_gate_can_fail(change, failed):
    levels = {"n_subjects": 20, "n_unhealthy": [0] * 5, "aic": 1600.0, "chance_log_likelihood": -1000.0}
    gates = check_sweep(pd.DataFrame(levels | {"converged": 1.0} | change), Gates())
    assert gates.gate[~gates.passed].tolist() == failed
    assert ((gates.reason != "") == ~gates.passed).all()
