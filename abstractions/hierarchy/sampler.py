"""NumPyro's No-U-Turn sampler, on chains that tune their coordinates together and then run apart."""

import functools
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from crosslevel.abstractions.backend import jnp, load_jax
from crosslevel.abstractions.hierarchy import geometry as tuning
from crosslevel.abstractions.hierarchy.density import Density, Geometry, Point
from crosslevel.abstractions.hierarchy.population import Population
from crosslevel.abstractions.hierarchy.sweeps import Sweeps
from crosslevel.abstractions.uncertainty import Solution
from crosslevel.core.errors import InputError
from crosslevel.core.progress import track
from crosslevel.core.seeds import stream

DEEPEST = 12
_STAGES = (0.12, 0.22, 0.42, 0.24)  # shares of warm-up. The last tunes only the step
_EARLY_DEPTH = 5
_SHORT_PATH, _MOST_SWEEPS = 13, 16
_BLOCK = 10  # iterations between returns to the caller, which shows progress and hears Ctrl-C


class Draws(NamedTuple):
    """What the chains visited. Each array begins with the axes (chains, draws).

    Attributes
    ----------
    flat, z : ndarray
        As in `Point`, but with `z` out of the population's basis.
    stats : dict of str to ndarray
        The sampler's statistics, by ArviZ's names.
    """

    flat: np.ndarray
    z: np.ndarray
    stats: dict[str, np.ndarray]


class _Chain:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.state: Any = None
        self.averaging: Any = None


class Sampler:
    """Chains on one model's posterior. Their draws do not depend on the number of threads.

    Parameters
    ----------
    own : Solution
        Each subject's MAP fit, from which the chains start.
    population : Population
    chains, seed : int
    progress : bool

    Attributes
    ----------
    geometry : Geometry
    step : float
    sweeps : int
        The number of `Sweeps` after each path.
    """

    def __init__(self, own: Solution, population: Population, chains: int, seed: int, progress: bool) -> None:
        self._likelihood, self._progress = own.estimator.likelihood, progress
        density, data = Density.of(self._likelihood, population.shape, population.arrays)
        self._transition, self._sweep, self._evaluate, self._position = _compiled(density)
        self._data = _precisely(load_jax().device_put, data)
        self._chains = [_Chain(stream(seed, "chain", number)) for number in range(chains)]
        self.geometry, self.step = tuning.first_guess(own, population), 0.2
        self.sweeps, self._own, self._basis = 0, population.shape.own, population.basis
        for chain in self._chains:
            self._start(chain, own.z @ self._basis.T)

    def warm_up(self, iterations: int, acceptance: float, depth: int) -> None:
        """Tune the coordinates, and then the step so that a share `acceptance` of moves is accepted."""
        for stage, share in enumerate(track(_STAGES, self._title("tuning"), enabled=self._progress)):
            last = stage == len(_STAGES) - 1
            limit = min(depth, _EARLY_DEPTH + stage)
            target = acceptance if last else min(acceptance, 0.75)
            found = self._run(math.ceil(share * iterations), limit, target)
            self.step = float(np.exp(np.median([chain.averaging[1] for chain in self._chains])))
            if stage and self._own:  # sweeps get about half the time of a path, unless paths are short
                self.sweeps = int(
                    np.clip((found["n_steps"].mean() - _SHORT_PATH) // self._own, 0, _MOST_SWEEPS)
                )
            if last:
                break
            skip = found["x"].shape[1] // (2 if stage == 0 else 10)
            x, gradient, z = (np.concatenate(found[name][:, skip:]) for name in ("x", "gradient", "z"))
            final = stage == len(_STAGES) - 2
            self.geometry = tuning.with_scales(self.geometry, x, gradient, widths=final)
            if not final:
                self.geometry = tuning.with_sites(self.geometry, self._likelihood, self._basis, z)
            for chain, flat, z in zip(self._chains, found["flat"][:, -1], found["z"][:, -1], strict=True):
                self._move(chain, _precisely(self._position, Point(flat, z), self.geometry, self._data))

    def draw(self, count: int, depth: int, earlier: Draws | None = None) -> Draws:
        """Return the next `count` draws of each chain, after any `earlier` ones."""
        found = self._run(count, depth, None)
        draws = Draws(found.pop("flat"), found.pop("z") @ self._basis, found)
        return load_jax().tree.map(lambda *parts: np.hstack(parts), earlier, draws) if earlier else draws

    def _title(self, work: str) -> str:
        return f"{self._likelihood.design.model.name}: {work}"

    def _start(self, chain: _Chain, z: np.ndarray) -> None:
        """Start well apart from the other chains, or nearer to the MAP fits where that is impossible."""
        noise = chain.rng.uniform(-2, 2, len(self.geometry.centre) + self.geometry.width.size)
        if self._move(chain, noise):
            return
        safe = _precisely(self._position, Point(self.geometry.centre, z), self.geometry, self._data)
        if not any(self._move(chain, np.asarray(safe) + noise / 4**k) for k in range(1, 12)):
            raise InputError(
                f"The posterior of {self._likelihood.design.model.name} is not finite near the subjects' own "
                "fits. Check the fixed values, and keep lapse above 0."
            )

    def _move(self, chain: _Chain, x: Any) -> bool:
        chain.state = (x, *_precisely(self._evaluate, x, self.geometry, self._data))
        return all(np.isfinite(part).all() for part in chain.state)

    def _run(self, count: int, depth: int, target: float | None) -> dict[str, np.ndarray]:
        """Advance every chain. With a `target`, the step adapts, and positions and gradients are kept too."""
        jax, found = load_jax(), dict[str, np.ndarray]()
        geometry, adapt = _precisely(jax.device_put, self.geometry), target is not None

        def advance(chain: _Chain, length: int) -> list[dict]:
            rows = []
            for _ in range(length):
                step = chain.averaging[0] if adapt else np.log(self.step)
                noise = chain.rng.standard_normal(len(chain.state[0])), chain.rng.integers(2**32)
                tuned = (step, depth, target or 0.0, chain.averaging)
                chain.state, chain.averaging, row = self._transition(
                    chain.state, *noise, *tuned, geometry, self._data
                )
                rows.append(row | ({"x": chain.state[0], "gradient": chain.state[2]} if adapt else {}))
                if self.sweeps:
                    point, seed = Point(row["flat"], row["z"]), chain.rng.integers(2**32)
                    point = self._sweep(point, self.sweeps, seed, geometry, self._data)
                    x = self._position(point, geometry, self._data)
                    chain.state = (x, *self._evaluate(x, geometry, self._data))
            return jax.device_get(rows)

        for chain in self._chains:
            chain.averaging = (*np.log([self.step] * 2), np.float64(0), np.int64(0), np.log(self.step))
        shown = self._progress and not adapt
        with ThreadPoolExecutor(self._likelihood.jobs) as pool:
            for first in track(range(0, count, _BLOCK), self._title("sampling"), enabled=shown):
                block = functools.partial(_precisely, advance, length=min(_BLOCK, count - first))
                # The very first call compiles, so it runs alone.
                blocks = (map if adapt and not first else pool.map)(block, self._chains)
                for c, rows in enumerate(blocks):
                    for name, value in rows[0].items():
                        if name not in found:
                            found[name] = np.empty((len(self._chains), count, *value.shape), value.dtype)
                        found[name][c, first : first + len(rows)] = [row[name] for row in rows]
        return found


def _precisely(function: Callable, *arguments: Any, **options: Any) -> Any:
    with load_jax().enable_x64(True):
        return function(*arguments, **options)


@functools.lru_cache(maxsize=16)
def _compiled(density: Density) -> tuple[Callable, ...]:
    """Return one path, the sweeps, the potential with its gradient, and `Density.position`."""
    from numpyro.infer import hmc_util as nuts

    jax, kinetic = load_jax(), nuts.euclidean_kinetic_energy

    def transition(
        state: tuple,
        momentum: Any,
        seed: Any,
        log_step: Any,
        depth: Any,
        target: Any,
        averaging: tuple,
        geometry: Geometry,
        data: dict,
    ) -> tuple[tuple, tuple, dict]:
        leapfrog = nuts.velocity_verlet(lambda x: density.potential(x, geometry, data), kinetic)[1]
        start, step = nuts.IntegratorState(state[0], momentum, *state[1:]), jnp.exp(log_step)
        mass, key = jnp.ones_like(momentum), jax.random.key(seed)
        tree = nuts.build_tree(leapfrog, kinetic, start, mass, step, key, max_tree_depth=(depth, DEEPEST))
        accepted = tree.sum_accept_probs / tree.num_proposals
        row = density.point(tree.z_proposal, geometry, data)[0]._asdict() | {
            "diverging": tree.diverging,
            "energy": tree.z_proposal_energy,
            "lp": -tree.z_proposal_pe,
            "acceptance_rate": accepted,
            "n_steps": tree.num_proposals,
            "tree_depth": tree.depth,
            "step_size": step,
        }
        averaging = nuts.dual_averaging(gamma=0.2)[1](target - accepted, averaging)
        return (tree.z_proposal, tree.z_proposal_pe, tree.z_proposal_grad), averaging, row

    def swept(point: Point, count: Any, seed: Any, geometry: Geometry, data: dict) -> Point:
        return Sweeps(density, geometry, data).run(point, count, jax.random.key(seed))

    jit = functools.partial(jax.jit, compiler_options={"xla_cpu_prefer_vector_width": 512})
    return tuple(map(jit, (transition, swept, jax.value_and_grad(density.potential), density.position)))
