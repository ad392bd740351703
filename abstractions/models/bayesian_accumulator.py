"""An observer who weighs noisy samples by Bayes' rule until one alternative is probable enough.

Every `dt` seconds it sees x ~ N(feature, dt·noise²), and takes it to come from N(±1, dt·uncertainty²). Its
log odds are then a random walk, so its responses are those of a diffusion: see `equivalent`.
"""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from crosslevel.abstractions.backend import jnp, load_jax
from crosslevel.abstractions.declarations import Array, Derived, Free
from crosslevel.abstractions.model import Model, Values, get_model
from crosslevel.abstractions.models.ddm import NON_DECISION
from crosslevel.abstractions.timed import LAPSES, TimedModel, Trial
from crosslevel.core.parameters import Parameter
from crosslevel.tasks import Task
from crosslevel.tasks.go_nogo import GoNoGo
from crosslevel.tasks.random_dots import RandomDots
from crosslevel.tasks.two_choice import TwoChoice

OVERSHOOT = 0.5825971579390107
"""How far a walk of small normal steps passes a bound on average, in step sizes: −ζ(½)/√(2π)."""

_CORE = (
    Free("noise", 60.0, 0, description="sensory noise, σ", margin=10.0, prior_sd=0.8),
    Free(
        "bound", 0.88, 0.5, 1, description="the posterior at which it decides, λ", margin=0.02, prior_sd=1.0
    ),
    Free("prior", 0.5, 0, 1, description="prior of the upper alternative, p₀", margin=0.05, prior_sd=0.6),
    NON_DECISION,
)


def uncertainty(noise: Array, dt: Array, diffusion: Array) -> Array:
    """Return the noise that the observer assumes, σ̂, which follows from holding the `diffusion` constant."""
    return (2 * noise / (dt * diffusion)) ** 0.5


def belief(p: Values, xp: Any = np) -> tuple[Array, Array]:
    """Return the log odds at the start, kept within the bounds, and at the upper bound."""
    start, bound = (
        xp.log(x / (1 - x)) for x in (xp.clip(p.prior, 1e-12, 1 - 1e-12), xp.minimum(p.bound, 1 - 1e-12))
    )
    return xp.clip(start, -bound, bound), bound


def equivalent(p: Values, feature: Array, continuous: bool, xp: Any = np) -> dict[str, Array]:
    """Return the parameters of the diffusion with unit noise that responds as the observer does.

    Parameters
    ----------
    p : Values
    feature : array
        The mean of the samples.
    continuous : bool
        Whether the diffusion runs in continuous time, and not in the observer's steps. It then has wider
        bounds and a delay, which stand for the distance and the time by which a step overshoots.
    xp : module
    """
    (start, bound), margin = belief(p, xp), continuous * OVERSHOOT * p.dt**0.5
    boundary = 2 * (bound / p.diffusion + margin)
    return {
        "drift": feature / (p.dt * p.noise),
        "boundary": boundary,
        "start": 0.5 + start / p.diffusion / boundary,
        "non_decision": p.non_decision + continuous * p.dt / 4,
    }


def _variability(name: str, default: float, margin: float, description: str, unit: str = "") -> Free:
    return Free(name, default, 0, unit=unit, description=description, margin=margin, prior_sd=1.0)


_PRIOR_RANGE = _variability("prior_range", 0.1, 0.1, "range of the prior between trials")


class BayesianAccumulator(TimedModel):
    """The basic model: every trial has the same parameters. On go-nogo the lower alternative withholds."""

    name = "bayesian-accumulator"
    summary = "Bayesian inference from noisy samples until the posterior reaches a bound; equals a diffusion"
    source = "after Bitzer et al. 2014; Samea et al. 2023"
    parameters: tuple[Free, ...] = (*_CORE, *LAPSES)
    constants = (
        Parameter("dt", 0.01, 0.0001, 0.05, "s", "time between samples"),
        Parameter("diffusion", 2.8, 0.01, 100, "1/√s", "standard deviation of the log odds after a second"),
        Parameter("reference", 0.15, 0.001, 1, "", "the coherence of random dots whose feature is 1"),
    )
    derived = (Derived("uncertainty", ("noise", "dt", "diffusion"), uncertainty, 5.0, "assumed noise, σ̂"),)
    n_uniforms = 1

    def can_do(self, task: Task) -> bool:
        return isinstance(task, RandomDots | TwoChoice | GoNoGo)

    def for_task(self, task: Task) -> Model:
        withholds = isinstance(task, GoNoGo)
        return self.variant(two_responses=not withholds) if self.two_responses == withholds else self

    def features(self, task: Any, columns: Mapping[str, Any]) -> dict[str, np.ndarray]:
        if isinstance(task, RandomDots):
            return {"coherence": np.asarray(columns["coherence"], float)}
        if isinstance(task, GoNoGo):
            return {"feature": np.where(columns["trial_type"] == "go", 1.0, -1.0)}
        return {}

    def vary(self, p: Values, u: Array) -> dict[str, Array]:
        """Return what differs on one trial, from the uniform numbers after the first.

        That is any parameter, and ``sign``, which is −1 if the stimulus is seen the wrong way round.
        """
        return {}

    def observe(self, p: Values, samples: np.ndarray) -> dict[str, np.ndarray]:
        """Return the three decision variables before the first sample and after each, without a bound.

        Parameters
        ----------
        p : Values
            Each a number, or an array with a value for each trial.
        samples : ndarray, shape (steps, trials)

        Returns
        -------
        dict
            ``posterior`` and ``log posterior``, shape (2, steps + 1, trials), of the upper alternative and
            then the lower; and ``log odds``, shape (1, steps + 1, trials), of the upper over the lower.
        """
        means, variance = (
            np.array([1, -1])[:, None, None],
            p.dt * uncertainty(p.noise, p.dt, p.diffusion) ** 2,
        )
        evidence = np.pad(-((samples - means) ** 2) / (2 * variance), ((0, 0), (1, 0), (0, 0)))
        joint = means * belief(p)[0] / 2 + evidence.cumsum(axis=1)
        log_posterior = joint - np.logaddexp(*joint)
        return {
            "posterior": np.exp(log_posterior),
            "log posterior": log_posterior,
            "log odds": joint[:1] - joint[1:],
        }

    def log_density(self, p: Values, trial: Trial) -> Array:
        return self._diffusion.log_density(_mapped(p, trial), trial)

    def log_omission(self, p: Values, trial: Trial) -> Array:
        return self._diffusion.log_omission(_mapped(p, trial), trial)

    def sample(self, p: Values, trial: Trial, u: Array) -> tuple[Array, Array]:
        varied = SimpleNamespace(**vars(p) | self.vary(p, u[1:]))
        return self._diffusion.sample(_mapped(varied, trial), trial, (u[0], 0.5, 0.5))

    @property
    def _diffusion(self) -> Any:
        return get_model("ddm" if self.two_responses else "ddm-go-nogo")


class Extended(BayesianAccumulator):
    """The prior and the non-decision time vary uniformly between trials, the noise by an inverse Gaussian."""

    name = "bayesian-accumulator-extended"
    summary = "The Bayesian accumulator with noise, prior and delay varying between trials; fitted by ep-abc"
    source = "after Fard et al. 2017"
    parameters = (
        *_CORE,
        _variability("noise_variability", 0.002, 0.002, "η: the noise's variance is η·noise³"),
        _PRIOR_RANGE,
        _variability("non_decision_range", 0.1, 0.05, "range of non-decision times", "s"),
        *LAPSES,
    )
    has_likelihood = False
    n_uniforms, costly = 6, (2, 3, 4, 5)

    def vary(self, p: Values, u: Array) -> dict[str, Array]:
        special, relative = load_jax().scipy.special, p.noise_variability * p.noise
        # The two noises that give one chi-squared value, of which the smaller is the likelier.
        half = relative * special.ndtri(u[2]) ** 2 / 2
        ratio = 1 + half + jnp.sqrt(half * (2 + half))
        return {
            "non_decision": p.non_decision
            + jnp.minimum(p.non_decision_range, 2 * p.non_decision) * (u[0] - 0.5),
            "prior": p.prior + p.prior_range * (u[1] - 0.5),
            "noise": p.noise * jnp.where(u[3] < ratio / (1 + ratio), 1 / ratio, ratio),
            "sign": jnp.where(u[4] < special.ndtr(-1 / jnp.sqrt(relative)), -1.0, 1.0),
        }


class Lognormal(BayesianAccumulator):
    """The prior varies uniformly between trials, and the noise and the non-decision time log-normally."""

    name = "bayesian-accumulator-lognormal"
    summary = "The extended Bayesian accumulator with log-normal noise and delay; fitted by ep-abc"
    source = "after Samea et al. 2023"
    parameters = (
        *_CORE,
        _variability("noise_spread", 0.3, 0.1, "standard deviation of the log of the noise"),
        _PRIOR_RANGE,
        _variability("non_decision_spread", 0.1, 0.05, "standard deviation of the log of non-decision time"),
        *LAPSES,
    )
    has_likelihood = False
    n_uniforms, costly = 4, (2, 3)

    def vary(self, p: Values, u: Array) -> dict[str, Array]:
        normal = load_jax().scipy.special.ndtri
        return {
            "non_decision": p.non_decision * jnp.exp(p.non_decision_spread * normal(u[0])),
            "prior": p.prior + p.prior_range * (u[1] - 0.5),
            "noise": p.noise * jnp.exp(p.noise_spread * normal(u[2])),
        }


def _mapped(p: Values, trial: Trial) -> Values:
    feature = trial["coherence"] / p.reference if "coherence" in trial else trial.get("feature", 1.0)
    return SimpleNamespace(
        **equivalent(p, getattr(p, "sign", 1.0) * feature, True, jnp), sv=0.0, sz=0.0, st=0.0
    )
