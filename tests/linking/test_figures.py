"""What figures must get right besides their data: arrows, colours, units and panels."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from crosslevel.abstractions.plots import in_units
from crosslevel.circuits import Recording, diagram, get_circuit
from crosslevel.core.plotting import panels
from crosslevel.linking.plots import plot_estimates
from crosslevel.linking.report.images import render
from crosslevel.linking.report.page import Figures, Picture


@pytest.fixture(autouse=True)
def closed():
    yield
    pyplot.close("all")


def test_every_projection_has_an_arrow_that_crosses_no_other_box():
    circuit = get_circuit("basal-ganglia")
    places, arrows, _ = diagram.lay_out(circuit)
    joined = {(p.source, p.target) for p in circuit.projections.values() if p.source != p.target}
    assert joined <= {(arrow.source, arrow.target) for arrow in arrows}
    for arrow in arrows:
        others = np.array([at for name, at in places.items() if name not in (arrow.source, arrow.target)])
        inside = np.abs(arrow.line[:, None] - others) < [diagram.WIDTH / 2, diagram.HEIGHT / 2]
        assert not inside.all(axis=2).any(), arrow[:2]


def test_the_weights_of_a_gate_come_first_with_a_line_for_each_pool():
    rows = [(t, f"cue_{r}", "A", 1, 1.0) for t in (0, 1) for r in ("d1", "d2", "critic")]
    rows += [
        (t, f"marker_gate_{r}", "marker", 0, 1 + t * w) for t in (0, 1) for r in ("d1", "d2") for w in (1, -1)
    ]
    weights = pd.DataFrame(rows, columns=["trial", "projection", "input", "channel", "weight"])
    recording = Recording(pd.DataFrame(), pd.DataFrame(), pd.DataFrame(), weights)
    assert recording.pathways == [["marker_gate_d1", "marker_gate_d2"], ["cue_d1", "cue_d2"]]
    lines = {line.get_label(): list(line.get_ydata()) for line in recording.plot_weights().axes[0].lines}
    assert (lines["marker 1"], lines["marker 2"]) == ([1, 2], [1, 0])


def test_a_model_keeps_its_look_where_another_lacks_the_score():
    rows = pd.DataFrame({"condition": ["a"], "estimate": 1.0, "low": 0.5, "high": 1.5})
    both, one = (
        plot_estimates({"circuit": rows, "first": first, "second": rows}, ["a"], ("", "")).axes[0].lines
        for first in (rows, rows[:0])
    )
    assert [line.get_label() for line in one] == ["circuit", "second"]
    assert (one[1].get_color(), one[1].get_marker()) == (both[2].get_color(), both[2].get_marker())
    assert both[1].get_marker() != both[2].get_marker()


def test_panels_come_apart_and_share_their_legend():
    def draw():
        figure, grid = panels(2, sharey=True)
        figure.legend(grid[0].plot([1, 2]), ["model"])
        return figure

    done = render(Figures("", [Picture(draw, "two", apart=True)]))
    assert [250 < width < 330 for _, width, _ in done.images] == [True] * 2 and list(done.legend) == ["model"]


def test_a_parameter_has_its_unit_and_a_slope_has_none():
    labels = [in_units("x", "ddm", "non_decision", term) for term in ("", "phase=test", "z(theta)")]
    assert labels == ["x (s)", "x (s)", "x"]
