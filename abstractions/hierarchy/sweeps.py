"""Metropolis sweeps between the sampler's paths.

Learning models often leave a subject's parameter bounded on one side only. The group's spread then follows
those subjects, and paths move them slowly. One evaluation of the likelihood lets every subject try a fresh
value, or every condition a new mean and spread. The groups move both with their subjects and without them,
since the first suits weak data and the second strong data (Yu & Meng 2011).
"""

from typing import Any, NamedTuple

from crosslevel.abstractions.backend import jnp, load_jax
from crosslevel.abstractions.declarations import Array
from crosslevel.abstractions.hierarchy.density import Density, Geometry, Point
from crosslevel.abstractions.hierarchy.population import Hyper

_TRIES = 4  # steps of each condition without its subjects, in a sweep


class _State(NamedTuple):
    """The unbounded group-level numbers, every unit's `z`, and each unit's log-likelihood."""

    raw: Hyper
    z: Array
    fits: Array


class Sweeps(NamedTuple):
    """The moves. Each takes a state, standard normal `noise`, and exponential `bars` to clear."""

    density: Density
    geometry: Geometry
    data: dict

    def run(self, point: Point, count: Array, key: Any) -> Point:
        """Return a point after `count` sweeps."""
        jax, shape = load_jax(), self.density.shape
        terms, turns = jnp.arange(shape.own), jnp.arange(_TRIES * shape.conditions) % shape.conditions
        moves = (
            (self._subjects, terms, (len(point.z),), self.data["grid"].shape[1]),
            (self._together, terms, (3, shape.conditions), shape.conditions),
            (self._groups, turns, (2, shape.own), shape.own),
        )

        def once(i: Array, state: _State) -> _State:
            keys = jax.random.split(jax.random.fold_in(key, i), (len(moves), 2))
            for (move, places, size, choices), (first, second) in zip(moves, keys, strict=True):
                noise = jax.random.normal(first, (len(places), *size))
                rows = (places, noise, jax.random.exponential(second, (len(places), choices)))
                state = jax.lax.scan(lambda state, row, move=move: (move(state, *row), None), state, rows)[0]
            return state

        first = _State(shape.split(point.flat, jnp), point.z, self.density.log_likelihood(point.z, self.data))
        last = jax.lax.fori_loop(0, count, once, first)
        return Point(last.raw.flat(jnp), last.z)

    def _subjects(self, state: _State, term: Array, noise: Array, bars: Array) -> _State:
        """Propose one term of every subject from its group's distribution."""
        hyper, person = self._hyper(state.raw)[0], self.data["cell"] % len(bars)
        means, spreads = (part[:, term] for part in self.density.expected(hyper, self.data))
        place = self.density.shape.shared + term
        z = state.z.at[:, place].set(means + spreads * noise)
        fits = self.density.log_likelihood(z, self.data)
        gain = fits - state.fits + (noise**2 - ((state.z[:, place] - means) / spreads) ** 2) / 2
        new, old = (self.density.log_population(hyper, each, self.data)[:, term] for each in (z, state.z))
        taken = ((bars + new - old).at[person].add(gain) > 0)[person]
        return _State(state.raw, jnp.where(taken[:, None], z, state.z), jnp.where(taken, fits, state.fits))

    def _together(self, state: _State, term: Array, noise: Array, bars: Array) -> _State:
        """Step each condition's mean and spread of one term, with its subjects keeping their ranks."""
        shape, condition = self.density.shape, self.data["condition"]
        place, widths = shape.shared + term, shape.split(jnp.linalg.norm(self.geometry.root, axis=1), jnp)
        steps = noise[:2] * jnp.stack([widths.mean[:, place], widths.spread[:, term]]) * jnp.exp(noise[2] / 2)

        def moved(by: Array) -> Hyper:
            mean, spread = state.raw.mean.at[:, place], state.raw.spread.at[:, term]
            return state.raw._replace(mean=mean.add(by * steps[0]), spread=spread.add(by * steps[1]))

        (old, before), (new, after) = self._hyper(state.raw), self._hyper(moved(1.0))
        (mean, spread), (to_mean, to_spread) = (self.density.expected(h, self.data) for h in (old, new))
        ranks = (state.z[:, place] - mean[:, term]) / spread[:, term]
        z = state.z.at[:, place].set(to_mean[:, term] + to_spread[:, term] * ranks)
        fits = self.density.log_likelihood(z, self.data)
        chosen = (bars + (after - before)[:, term]).at[condition].add(fits - state.fits) > 0
        taken = chosen[condition]
        return _State(
            moved(chosen), jnp.where(taken[:, None], z, state.z), jnp.where(taken, fits, state.fits)
        )

    def _groups(self, state: _State, condition: Array, noise: Array, bars: Array) -> _State:
        """Step one condition's mean and spread of every term, with its subjects staying put."""
        steps = 1.5 * noise / jnp.sqrt((self.data["condition"] == condition).sum())

        def moved(by: Array) -> Hyper:
            mean, scale = state.raw.mean.at[condition, self.density.shape.shared :], self.geometry.scale
            spread = state.raw.spread.at[condition].add(by * steps[1])
            return state.raw._replace(mean=mean.add(by * steps[0] * scale[condition]), spread=spread)

        def standing(raw: Hyper) -> Array:
            hyper, prior = self._hyper(raw)
            return prior.sum(axis=0) + self.density.log_population(hyper, state.z, self.data).sum(axis=0)

        return state._replace(raw=moved(bars + standing(moved(1.0)) - standing(state.raw) > 0))

    def _hyper(self, raw: Hyper) -> tuple[Hyper, Array]:
        hyper, _, each = self.density.shape.constrain(raw, self.geometry.scale, jnp)
        return hyper, each
