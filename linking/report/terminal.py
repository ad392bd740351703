"""A page's findings and key tables, for the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from crosslevel.linking.report.page import Finding, Page

_STYLES = {"good": "bold green", "bad": "bold red", "open": "bold yellow", "note": "dim"}
_WIDE = 140  # columns that hold a table with its reasons, and that a pipe is given


def show(page: Page) -> None:
    """Print a page. Users' text is never read as markup."""
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = max(console.width, _WIDE)
    if page.title:
        console.print(page.title, style="bold", end="\n\n", soft_wrap=True)
    urgent = [finding for finding in page.findings if finding.tag == "not converged"]
    _show_findings(console, urgent)
    for table in page.key_tables():
        grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        names = [name for name in table.rows[0] if name != "Why" or console.width >= _WIDE]
        for name in names:
            grid.add_column(Text(name), overflow="fold")
        for row in table.rows:
            grid.add_row(*(Text(row[name]) for name in names))
        console.print(table.caption, style="italic")
        console.print(grid, "")
    _show_findings(console, [finding for finding in page.findings if finding not in urgent])


def _show_findings(console: Console, findings: list[Finding]) -> None:
    grid = Table.grid(padding=(0, 2))
    for finding in findings:
        grid.add_row(Text(finding.tag or "note", _STYLES[finding.tone]), Text(finding.text))
    if findings:
        console.print(grid, "")
