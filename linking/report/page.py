"""A report as plain data, and its rendering as one HTML file that needs no network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Finding:
    """A plain sentence. `tone` is ``good``, ``bad``, ``open`` (undecided) or ``note``; `tag` is its badge."""

    text: str
    tag: str = ""
    tone: str = "note"


@dataclass(frozen=True)
class Text:
    """A paragraph, with an optional bold lead-in."""

    kind: ClassVar = "text"
    text: str
    lead: str = ""


@dataclass(frozen=True)
class Table:
    """Rows of text. A `key` table is also printed in the terminal; a `folded` one opens on a click."""

    kind: ClassVar = "table"
    caption: str
    rows: Sequence[dict[str, str]]
    key: bool = False
    folded: bool = False


@dataclass(frozen=True)
class Picture:
    """A figure that is drawn only if the page is rendered. A `dense` one, such as a raster, is a bitmap.

    The panels of one that comes `apart` are images of their own, so that a narrow screen stacks them.
    """

    draw: Callable[[], Figure]
    alt: str
    dense: bool = False
    apart: bool = False


@dataclass(frozen=True)
class Figures:
    """Pictures under one caption. They flow into as many columns as the window holds.

    Those of a `grid` are given one size, so that three or four fill a row, and one legend between them.
    """

    kind: ClassVar = "figures"
    caption: str
    pictures: Sequence[Picture]
    grid: bool = False


Block = Text | Table | Figures


@dataclass(frozen=True)
class Page:
    """A report: its findings, the blocks that go with them, and further sections by title."""

    kicker: str
    title: str
    facts: dict[str, str]
    findings: Sequence[Finding]
    question: str = ""
    opening: Sequence[Block] = ()
    sections: dict[str, Sequence[Block]] = field(default_factory=dict)

    def key_tables(self) -> list[Table]:
        """Return the tables that summarise the result."""
        blocks = [*self.opening, *(block for section in self.sections.values() for block in section)]
        return [block for block in blocks if isinstance(block, Table) and block.key and block.rows]

    def html(self, template: str = "page.html") -> str:
        """Return the whole page, or with ``"notebook.html"`` a fragment with no figures."""
        import jinja2

        from crosslevel.core.folders import versions

        environment = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        if template == "page.html":
            from crosslevel.linking.report.images import render

            environment.globals["render"] = render
        return environment.get_template(template).render(page=self, versions=versions())

    def show(self) -> None:
        """Print the findings and the key tables."""
        from crosslevel.linking.report.terminal import show

        show(self)
