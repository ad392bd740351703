"""Figures as data addresses, so that a page needs no other file."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from matplotlib import colors, pyplot, rc_context
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from crosslevel.linking.report.page import Figures, Picture

PIXELS = 104
"""To the inch, at which the figures' text is a little smaller than the page's."""

_THREE_ACROSS, _FOUR_ACROSS = (3.0, 2.55), (2.2, 2.25)
_STYLE: Any = {"svg.hashsalt": "crosslevel", "text.usetex": False, "axes.labelsize": 9.5}
_MARKS = {"o": "●○", "s": "■□", "^": "▲△", "D": "◆◇", "v": "▼▽"}


@dataclass
class Rendered:
    """Images as ``(address, width, alt)``, their legend as ``label: (colour, mark)``, and what failed."""

    images: list[tuple[str, int, str]] = field(default_factory=list)
    legend: dict[str, tuple[str, str]] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)


def render(block: Figures) -> Rendered:
    """Draw a block's pictures.

    Circuits and tasks draw their own figures, and a fault in one must not cost a long run its report. It
    gives a warning, and is stated on the page.
    """
    done, count = Rendered(), len(block.pictures)
    for picture in block.pictures:
        before = set(pyplot.get_fignums())
        try:
            with pyplot.ioff(), rc_context(_STYLE):
                figure = picture.draw()
                if block.grid:
                    figure.set_size_inches(_FOUR_ACROSS if count == 4 or count > 6 else _THREE_ACROSS)
                    done.legend |= _take_legend(figure)
                    figure.draw_without_rendering()  # the layout takes two passes when the ticks change
                several = picture.apart and len(figure.axes) > 1 and not figure.get_suptitle()
                for box in _panels(figure, done.legend) if several else [None]:
                    width = round((box.width if box else figure.get_figwidth()) * PIXELS)
                    done.images.append((_address(figure, picture, box), width, picture.alt))
        except Exception as error:
            done.failures.append(f"A figure could not be drawn ({picture.alt}): {error!r}")
            warnings.warn(done.failures[-1], RuntimeWarning, stacklevel=1)
        finally:
            for number in set(pyplot.get_fignums()) - before:
                pyplot.close(number)
    return done


def _take_legend(figure: Figure) -> dict[str, tuple[str, str]]:
    entries: dict[str, tuple[str, str]] = {}
    for ax in figure.axes:
        if legend := ax.get_legend():
            legend.remove()
            entries |= _entries(*ax.get_legend_handles_labels())
    return entries


def _entries(lines: Sequence[Any], labels: Sequence[str]) -> dict[str, tuple[str, str]]:
    entries = {}
    for line, label in zip(lines, labels, strict=True):
        if isinstance(line, Line2D):
            hollow = line.get_markerfacecolor() == "none"
            mark = _MARKS.get(str(line.get_marker()), "——")[hollow]
            entries[label.replace(r"\$", "$")] = colors.to_hex(line.get_color()), mark
    return entries


def _panels(figure: Figure, shared: dict[str, tuple[str, str]]) -> Iterator[Bbox]:
    """Show each panel alone, with labels of its own, and yield its extent in inches.

    A legend of the whole figure goes to `shared`.
    """
    for legend in list(figure.legends):
        shared |= _entries(legend.legend_handles, [text.get_text() for text in legend.get_texts()])
        legend.remove()
    for ax in figure.axes:
        ax.tick_params(labelleft=True, labelbottom=True)
        ax.set_xlabel(ax.get_xlabel() or figure.get_supxlabel())
        ax.set_ylabel(ax.get_ylabel() or figure.get_supylabel())
    for text in list(figure.texts):
        text.set(visible=False, in_layout=False)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    boxes = [ax.get_tightbbox() for ax in figure.axes]
    for ax, box in zip(figure.axes, boxes, strict=True):
        for other in figure.axes:
            other.set_visible(other is ax)
        assert box
        yield box.transformed(figure.dpi_scale_trans.inverted()).padded(0.03)


def _address(figure: Figure, picture: Picture, box: Bbox | None) -> str:
    buffer = io.BytesIO()
    if picture.dense:
        figure.savefig(buffer, format="png", dpi=170, bbox_inches=box)
    else:
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None}, bbox_inches=box)
    media = "png" if picture.dense else "svg+xml"
    return f"data:image/{media};base64,{base64.b64encode(buffer.getvalue()).decode()}"
