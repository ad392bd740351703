"""Whether the chains have converged, and what to do if they have not (Vehtari et al. 2021)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

R_HAT, SUBJECT_R_HAT = 1.01, 1.05
EFFECTIVE = 400
DIVERGENT = 0.01
"""The share of draws that may diverge in a run that counts as converged."""


class Mixing(NamedTuple):
    """Rank-normalised split R-hat, and the effective numbers of draws, of each quantity."""

    r_hat: np.ndarray
    ess_bulk: np.ndarray
    ess_tail: np.ndarray

    @classmethod
    def of(cls, draws: np.ndarray) -> Mixing:
        """Measure draws of shape (chains, draws, ...)."""
        from arviz_stats.base import array_stats

        if not draws.size:
            return cls(*np.empty((3, *draws.shape[2:])))
        axes: Any = {"chain_axis": 0, "draw_axis": 1}
        tail = array_stats.ess(draws, method="tail", prob=(0.05, 0.95), **axes)
        return cls(array_stats.rhat(draws, **axes), array_stats.ess(draws, **axes), tail)

    @property
    def least(self) -> np.ndarray:
        """The lesser of the two effective numbers."""
        return np.minimum(self.ess_bulk, self.ess_tail)


@dataclass(frozen=True)
class Convergence:
    """The diagnostics of one run.

    Attributes
    ----------
    group, subjects : Mixing
        Of the group-level numbers, and of each unit's own terms.
    stats : dict of str to ndarray, shape (chains, draws)
    depth : int
        The deepest tree allowed.
    """

    group: Mixing
    subjects: Mixing
    stats: dict[str, np.ndarray]
    depth: int

    @property
    def mixed(self) -> bool:
        """Whether the chains agree, and hold enough draws."""
        agree = (self.group.r_hat <= R_HAT).all() and (self.subjects.r_hat <= SUBJECT_R_HAT).all()
        return bool(agree and (self.group.least >= EFFECTIVE).all())

    @property
    def converged(self) -> bool:
        """Whether every check is passed."""
        return self.mixed and self.stats["diverging"].mean() <= DIVERGENT

    def row(self) -> dict[str, Any]:
        """Return the figures that sum up the run."""
        chains, draws = self.stats["diverging"].shape
        return {"converged": self.converged, "chains": chains, "draws": draws} | {
            "r_hat": self.group.r_hat.max(),
            "subject_r_hat": self.subjects.r_hat.max() if self.subjects.r_hat.size else np.nan,
            "ess_bulk": self.group.ess_bulk.min(),
            "ess_tail": self.group.ess_tail.min(),
            "divergences": int(self.stats["diverging"].sum()),
        }

    def advice(self, names: list[str], subjects: list[str]) -> list[str]:
        """Return each fault with its remedy, given the names of the group-level numbers and of the units."""
        found, diverging, group = [], self.stats["diverging"], self.group
        longer = f"--sampler draws={2 * diverging.shape[1]}"
        if not (group.r_hat <= R_HAT).all():
            worst = int(np.argmax(group.r_hat))
            found.append(
                f"The chains disagree on {names[worst]} (R-hat {group.r_hat[worst]:.3f}, over {R_HAT}). "
                + (
                    f"Run longer, with {longer}."
                    if group.r_hat[worst] < 1.1
                    else "Parameters that trade off can do that: fix or share one, or use a simpler model."
                )
            )
        if not (group.least >= EFFECTIVE).all():
            worst = int(np.argmin(group.least))
            found.append(
                f"There are only {group.least[worst]:.0f} effective draws of {names[worst]}, "
                f"and {EFFECTIVE} are needed." + f" Run longer, with {longer}." * (not found)
            )
        if len(split := np.flatnonzero(~(self.subjects.r_hat <= SUBJECT_R_HAT).all(axis=1))):
            found.append(
                f"The chains disagree on {len(split)} of {len(subjects)} subjects "
                f"(first: {subjects[split[0]]}), whose trials may fit two sets of values. "
                f"See diagnostics.csv, and try {longer}."
            )
        if diverging.any():
            found.append(
                f"{diverging.sum():,} of {diverging.size:,} draws diverged"
                + (
                    ", which biases the intervals."
                    if diverging.mean() > DIVERGENT
                    else ", a tolerable share."
                )
                + " To shorten the steps, use --sampler acceptance=0.95."
            )
        if not self.mixed and (self.stats["tree_depth"] >= self.depth).mean() > 0.2:
            found.append(
                f"Many paths were cut short. Allow longer ones with --sampler depth={self.depth + 2}."
            )
        return found
