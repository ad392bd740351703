"""Random streams keyed by what they are for, so that results do not depend on who computes them."""

import hashlib

import numpy as np

from crosslevel.core.errors import InputError


def stream(seed: int, *keys: object) -> np.random.Generator:
    """Return the random stream of a seed and keys.

    Parameters
    ----------
    seed : int
        The run's seed, zero or more.
    *keys
        Such as condition, subject and purpose. They are compared as text.
    """
    if seed < 0:
        raise InputError(f"The seed must be zero or more, not {seed}.")
    digest = hashlib.sha256("\0".join(map(str, keys)).encode()).digest()
    return np.random.default_rng([seed, *np.frombuffer(digest, "<u4").tolist()])
