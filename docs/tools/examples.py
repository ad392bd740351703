"""Run every example in the README and the manual, shrunk, and fail if one breaks.

A page's blocks run in order in an empty folder, and its Python blocks share their names. A block that starts
with a comment such as ``# coins.py`` is also saved under that name. Whatever cannot run here is parsed, and
listed with the reason.
"""

import argparse
import configparser
import contextlib
import io
import re
import sys
import tempfile
import time
import tomllib
import traceback
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import shell
import stand_ins
from markdown_it import MarkdownIt
from matplotlib import pyplot
from shrunk import shrunk
from typer.main import get_command

import crosslevel
from crosslevel import cli
from crosslevel.linking.study import load_study

ROOT = Path(__file__).parents[2]
LANGUAGES = {"python": "python", "{code-cell}": "python", "sh": "sh", "toml": "toml"}
PROSE = {"text", "{toctree}", "{include}", "{eval-rst}"}
"""Fences that hold no example. Any other kind is an error, so that none goes unchecked."""

NOT_RUN = {
    "SLURMCluster(": "it needs a SLURM cluster",
    "crosslevel explore": "it serves until it is stopped",
    "jupyter": "it serves until it is stopped",
    "make": "it sets up an environment and runs at full size",
    "pip": "it would change this environment",
    "python benchmarks/reproduce.py": "it rewrites the validation page",
    "python -m pytest": "it runs the whole test suite",
}
FRAGMENT = {"effect": "predicted", "circuit": "basal-ganglia", "tasks": ["bandit"]}
"""What completes a TOML block that shows only a part of a study."""


@dataclass
class Block:
    """A fenced example, and what became of it."""

    page: Path
    line: int
    language: str
    code: str
    not_run: list[str] = field(default_factory=list)
    error: str = ""

    @property
    def place(self) -> str:
        """Its file and line."""
        return f"{self.page.relative_to(ROOT) if self.page.is_relative_to(ROOT) else self.page}:{self.line}"

    @property
    def file(self) -> str:
        """The name under which the reader is to save it, if there is one."""
        named = re.match(r"# ([\w-]+\.(?:py|toml))\n", self.code)
        return named[1] if named else ""


def pages() -> list[Path]:
    """Return every page that a reader may copy an example from."""
    return [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page: Path) -> Iterator[Block]:
    """Yield a page's examples."""
    for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        kind = token.info.partition(" ")[0]
        if token.type == "fence" and kind not in PROSE:
            yield Block(page.resolve(), token.map[0] + 1, LANGUAGES.get(kind, kind), token.content)


def check(page: Path, store: Path | None = None) -> Iterator[Block]:
    """Yield each block once it is checked. Without a `store` for the stand-ins, blocks are only parsed."""
    names: dict[str, Any] = {"__name__": "__main__"}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), _own_imports(folder):
        for block in blocks(page):
            try:
                with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
                    _check(block, names, store)
            except Exception, SystemExit:
                block.error = traceback.format_exc(-4)
            pyplot.close("all")
            yield block


@contextlib.contextmanager
def _own_imports(folder: str) -> Iterator[None]:
    """Let a page import the modules that it saves, and keep them from the next page."""
    path = sys.path[:]
    sys.path.append(folder)
    yield
    sys.path[:] = path
    for file in Path(folder).glob("*.py"):
        sys.modules.pop(file.stem, None)


def _check(block: Block, names: dict[str, Any], store: Path | None) -> None:
    if block.file:
        Path(block.file).write_text(block.code, encoding="utf-8")
        sys.path_importer_cache.pop(str(Path.cwd()), None)
    block.not_run += [why for call, why in NOT_RUN.items() if call.endswith("(") and call in block.code]
    if store and not block.not_run and (lacking := stand_ins.provide(block.code, store)):
        block.not_run.append(lacking)
    run = bool(store) and not block.not_run
    match block.language:
        case "python":
            code = compile("\n" * block.line + block.code, block.page, "exec")
            if run:
                exec(code, names)
        case "toml":
            keys = FRAGMENT | tomllib.loads(block.code)
            study = load_study(keys if "factors" in keys else {"conditions": ["healthy", "pd-off"]} | keys)
            if run:  # a saved study is run by the command that follows it
                crosslevel.link(study, dry_run=bool(block.file))
        case "sh":
            shell.run(block.code, lambda words: _command(words, block, run))
        case _:
            raise ValueError(f"Mark the block as python, sh, toml or text, not {block.language!r}.")


def _command(words: list[str], block: Block, run: bool) -> None:
    """Run one command of a shell block, or else check its words."""
    line = " ".join(words)
    why = next((why for start, why in NOT_RUN.items() if f"{line} ".startswith(f"{start} ")), "")
    if why:
        block.not_run.append(f"`{line}`: {why}")
    try:
        match words:
            case ["crosslevel", *arguments] if run and not why:
                cli.main(arguments)
            case ["crosslevel", name, *arguments]:
                get_command(cli.app).commands[name].make_context(name, arguments)
            case ["make", *targets]:
                known = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(encoding="utf-8"), re.M)
                _among("targets", [target for target in targets if "=" not in target], known)
            case ["pip", "install", *_]:
                (setup := configparser.ConfigParser()).read(ROOT / "setup.cfg", encoding="utf-8")
                extras = re.findall(r"\w+", "".join(re.findall(r"\[.*?\]", line)))
                _among("extras", extras, list(setup["options.extras_require"]))
            case ["python", script, *_] if why and script.endswith(".py"):
                _among("files", [script], [script] * (ROOT / script).exists())
            case _ if not why:
                raise ValueError(f"The check cannot run `{line}`. Add it to NOT_RUN, with the reason.")
    except SystemExit as stop:
        if stop.code:
            raise RuntimeError(f"`{line}` stopped with: {stop.code}") from None


def _among(kind: str, names: list[str], known: list[str]) -> None:
    if unknown := set(names) - set(known):
        raise ValueError(f"There are no such {kind}: {', '.join(sorted(unknown))}")


def main(arguments: list[str] | None = None) -> None:
    """Check the pages asked for, with a line for each block."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", type=Path, nargs="*", help="by default, all")
    parser.add_argument("--parse", action="store_true", help="check the syntax and options, and run nothing")
    options, counts = parser.parse_args(arguments), Counter[str]()
    with contextlib.ExitStack() as stack:
        store = None if options.parse else Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if store:
            pyplot.switch_backend("agg")
            stack.enter_context(shrunk(store))
        for page in [page.resolve() for page in options.pages] or pages():
            start = time.process_time()
            for block in check(page, store):
                outcome = "FAILED" if block.error else "parsed" if block.not_run or not store else "ran"
                counts[outcome] += 1
                print(f"{outcome:7}{time.process_time() - start:4.0f} s  {block.place}", flush=True)
                for note in (*(f"not run: {why}" for why in block.not_run), *block.error.splitlines()):
                    print(f"{'':15}{note}", flush=True)
                start = time.process_time()
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    if counts["FAILED"]:
        sys.exit(1)


if __name__ == "__main__":
    main()
