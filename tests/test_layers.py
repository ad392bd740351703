"""Imports run one way, and the heavy libraries load only when they are needed."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MAY_IMPORT = {
    "core": set(),
    "tasks": {"core"},
    "circuits": {"tasks", "core"},
    "abstractions": {"tasks", "core"},
    "linking": {"circuits", "abstractions", "tasks", "core"},
    "lessons": {"core"},
    "cli": {"lessons", "linking", "circuits", "abstractions", "tasks", "core"},
}


def layers_imported(source, package):
    """Return the parts of crosslevel that some source imports, at any depth and in any form."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    return {[*name.split("."), "api"][1] for name in names if name.split(".")[0] == "crosslevel"}


def test_every_form_of_import_is_seen():
    source = "import crosslevel\nfrom crosslevel import cli\nfrom ..tasks import x\n"
    source += "def f(): import crosslevel.linking.a"
    assert layers_imported(source, "crosslevel.core") == {"api", "cli", "tasks", "linking"}


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_run_one_way(layer):
    files = list((ROOT / layer).rglob("*.py"))
    assert files
    for file in files:
        package = ".".join(["crosslevel", *file.parent.relative_to(ROOT).parts])
        assert layers_imported(file.read_text(encoding="utf-8"), package) <= MAY_IMPORT[layer] | {layer}, file


@pytest.mark.parametrize(
    ("argument", "heavy"),
    [("--help", "brian2 numba jax matplotlib scipy pandas"), ("list", "brian2 numba jax matplotlib scipy")],
)
def test_quick_commands_load_no_heavy_library(argument, heavy, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "crosslevel", argument]
    log = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in loaded and not loaded & set(heavy.split())
