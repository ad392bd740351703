"""JAX, imported on first use, in float64, with compiled code kept between runs."""

import functools
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

from crosslevel.core.cache import cache_folder
from crosslevel.core.errors import InputError

LANES = 64
"""Subjects in each compiled call. One width means one compilation, and results that ignore the batch."""


@functools.cache
def load_jax() -> Any:
    """Import JAX, and give it a compilation cache unless the user has set one."""
    import jax

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder("jax")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
    return jax


class _LazyNumpy:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(load_jax().numpy, name)


jnp: Any = _LazyNumpy()
"""``jax.numpy``, which model files can name without importing JAX."""


def batched(function: Callable) -> Callable:
    """Compile a function of one subject for a batch, with NumPy results, in float64 for that call."""
    jax = load_jax()
    compiled = jax.jit(jax.vmap(function))

    def call(*arguments: Any) -> Any:
        try:
            with jax.enable_x64(True):
                return jax.tree.map(np.asarray, compiled(*arguments))
        except (jax.errors.ConcretizationTypeError, jax.errors.TracerArrayConversionError) as error:
            frames = traceback.extract_tb(error.__traceback__)
            place = [frame for frame in frames if not frame.filename.startswith(jax.__path__[0])][-1]
            raise InputError(
                f"{place.filename}, line {place.lineno}: a model is compiled, so its numbers cannot go to "
                "if, math or NumPy. Use jnp.where, jnp.exp and so on."
            ) from None

    return call


def select(condition: Any, new: Any, old: Any) -> Any:
    """Return the state `new` if `condition` holds, or else `old`."""
    return load_jax().tree.map(lambda a, b: jnp.where(condition, a, b), new, old)
