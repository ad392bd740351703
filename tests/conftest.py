import gc

import pytest


@pytest.fixture(autouse=True)
def frozen_heap():
    """Brian2 collects garbage before every run, which is slow among the objects of Numba and JAX."""
    gc.freeze()
    yield
    gc.unfreeze()
