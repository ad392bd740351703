import gc
import os
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def frozen_heap():
    """Brian2 collects garbage before every run, which is slow among the objects of Numba and JAX."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture
def data():
    """The folder of public data, which is not distributed with the project."""
    folder = Path(os.environ.get("CROSSLEVEL_DATA", "/nonexistent"))
    if not folder.is_dir():
        pytest.skip("set CROSSLEVEL_DATA to the folder of public data")
    return folder
