"""Draw the figure of the README: ``python docs/figures.py results/dopamine``."""

import sys
from pathlib import Path

import crosslevel
from crosslevel.core.plotting import new_figure

result, folder = crosslevel.reopen(sys.argv[1]), Path(__file__).parent
figure = new_figure((10.5, 3.7))
left, right = figure.subplots(1, 2, width_ratios=(2.1, 1))
result.recording().plot_raster(left)
result.plot_parameter("rho[phase=test]", ax=right)
figure.savefig(folder / "dopamine.png", dpi=110)
