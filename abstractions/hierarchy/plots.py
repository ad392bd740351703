"""The chains of a hierarchical fit, as a figure."""

import pandas as pd
from matplotlib.figure import Figure

from crosslevel.abstractions.design import label
from crosslevel.core.plotting import colours, literal, panels

_MOST_PANELS, _MOST_POINTS = 12, 250


def plot_chains(draws: pd.DataFrame, worst: pd.DataFrame) -> Figure:
    """Draw each chain's course through the group values, in the order of the table `worst`."""
    keys, chains = ["parameter", "term", "condition"], draws["chain"].max()
    quantities = worst[keys].merge(draws).groupby(keys, sort=False)
    figure, grid = panels(min(len(quantities), _MOST_PANELS), size=(3.0, 1.9))
    for ax, ((parameter, term, condition), table) in zip(grid, quantities, strict=False):
        for colour, (_, rows) in zip(colours(chains), table.groupby("chain"), strict=True):
            rows = rows.iloc[:: -(-len(rows) // _MOST_POINTS)]
            ax.plot(rows["draw"], rows["value"], color=colour, linewidth=0.5, alpha=0.8)
        where = f"\n{condition}" * (draws["condition"].nunique() > 1)
        ax.set_title(literal(label(str(parameter), str(term)) + where), fontsize=9)
        ax.set_xlabel("Draw", fontsize=9)
        ax.set_ylabel("Group value", fontsize=9)
    return figure
