"""What an experiment is to detect: one condition of a study against another, or a change of factors."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown
from crosslevel.linking.emulator import MIN_POINTS, Emulator
from crosslevel.linking.planning import effects
from crosslevel.linking.space import Space

Setting = str | Mapping[str, Any]
ENOUGH = 8
"""With fewer networks than this at a design point, the emulator is used even there."""


def assignments(setting: Setting) -> dict[str, Any]:
    """Return a mapping as it is, and text such as ``a=1, b=0.2,0.4`` as one."""
    if not isinstance(setting, str):
        return dict(setting)
    parts = [part.rpartition("=") for part in re.split(r"[,+](?=\s*[^\W\d][^,]*=)", setting)]
    if not all(key.strip() and value.strip() for key, _, value in parts):
        raise InputError(f"Write settings as KEY=VALUE, with commas between them, not {setting!r}.")
    return {key.strip(): value.strip() for key, _, value in parts}


@dataclass(frozen=True, eq=False)
class Manipulation:
    """Two settings of the circuit.

    Attributes
    ----------
    condition, versus : str
        The study's conditions or, if they are emulated, their settings as text.
    space : Space or None
        If they are emulated, the design points that tell of them...
    ends : ndarray or None
        ...and their two places in its unit cube.
    """

    condition: str
    versus: str
    space: Space | None = None
    ends: np.ndarray | None = None

    @classmethod
    def of(
        cls, settings: Mapping[str, Any], known: list[str], condition: Setting | None, versus: Setting | None
    ) -> Self:
        """Check a manipulation against the `settings` and the `known` conditions of a study."""
        if settings.get("factors"):
            found = cls._of_factors(settings, known, condition, versus)
        else:
            if len(known) < 2:
                raise InputError("This run has one condition, so it shows no effect. Run two or more.")
            versus = versus or next(name for name in known if name != condition)
            if not condition and len(known) > 2:
                raise InputError(f"Say which --condition is to be detected: {', '.join(known)}.")
            condition = condition or next(name for name in known if name != versus)
            for name in (name for name in (condition, versus) if name not in known):
                raise unknown("condition", str(name), known)
            found = cls(str(condition), str(versus))
        if found.condition == found.versus:
            raise InputError(f"{found.condition} is set against itself. Give another --versus.")
        return found

    @classmethod
    def _of_factors(
        cls, settings: Mapping[str, Any], known: list[str], condition: Setting | None, versus: Setting | None
    ) -> Self:
        factors, together = settings["factors"], "design" in settings
        if not condition:
            name, factor = next(iter(factors.items()))
            raise InputError(
                f"Say what is to be detected, as in --condition {name}={max(factor['levels'].values()):g}."
            )
        plenty = settings["subjects"] >= ENOUGH
        if plenty and condition in known and versus in known:
            return cls(str(condition), str(versus))

        def levels(setting: Setting) -> dict[str, Any]:
            if setting in known:
                return {name: f["levels"][setting] for name, f in factors.items() if setting in f["levels"]}
            for name in (given := assignments(setting)).keys() - factors:
                raise unknown("factor", name, factors)
            return given

        changed, base = levels(condition), levels(versus or {})
        if not together:
            if len(changed | base) > 1:
                raise InputError(
                    "The factors were swept in turn, so the study says nothing of changing two. Change one, "
                    'or run a study with design = "crossed".'
                )
            factors = {name: factors[name] for name in changed}
        rest = {name: factor["rest"] for name, factor in factors.items() if factor.get("rest") is not None}
        if lacking := [name for name in factors if name not in rest | base]:
            raise InputError(f"Give the level to compare with, as in --versus {lacking[0]}=VALUE.")
        within = {name: settings["conditions"][name] for name in next(iter(factors.values()))["levels"]}
        space = Space.of({"factors": factors, "conditions": within})
        ends = space.check(pd.DataFrame([rest | base | changed, rest | base]))
        points = [space.points.index[np.isclose(space.points, row).all(axis=1)] for row in ends.to_numpy()]
        if plenty and all(map(len, points)):
            return cls(*(point[0] for point in points))
        labels = (", ".join(f"{name}={row[name]:g}" for name in base | changed) for _, row in ends.iterrows())
        return cls(next(labels), next(labels), space, space.encode(ends))

    @property
    def conditions(self) -> list[str]:
        """Those whose networks are needed."""
        return list(self.space.points.index) if self.space else [self.condition, self.versus]

    def moments(self, values: pd.DataFrame) -> pd.DataFrame:
        """Return `effects.MOMENTS` for each column of `values`, whose rows are networks."""
        if self.space is None:
            return effects.between(values, self.condition, self.versus)
        emulator = Emulator.of_subjects(self.space, values)
        points = emulator.counts.gt(1).sum()
        deviations, rows = effects.residuals(values), {}
        for name in values.columns[(points >= MIN_POINTS) & (emulator.variances.max() > 0)]:
            rows[name] = self._emulated(
                emulator.surface(name), deviations[name].kurt(), values[name].notna().mean()
            )
        return pd.DataFrame.from_dict(rows, "index", float, effects.MOMENTS).reindex(values.columns)

    def _emulated(self, surface: Any, kurtosis: float, defined: float) -> list[float]:
        ends, sides = np.asarray(self.ends), np.array([1.0, -1.0])
        covariance = surface.regressor.predict(ends - 0.5, return_cov=True)[1]
        # A process that finds no trend takes itself to be sure of that. It cannot be surer than a plane is.
        plane = np.column_stack([np.ones(len(surface.x)), surface.x])
        weighted = plane * (np.sqrt(surface.count) / surface.spread(surface.x))[:, None]
        step = np.append(0, sides @ ends)
        least = step @ np.linalg.pinv(weighted.T @ weighted) @ step
        variance = max(surface.scale**2 * sides @ covariance @ sides, least)
        # The variance at a setting is a regression whose terms, two a factor, share the replicates.
        df = (surface.count - 1).sum() / (1 + 2 * ends.shape[1]) / (1 + max(kurtosis, 0) / 2)
        return [
            *surface.predict(ends)[0],
            *surface.spread(ends),
            defined,
            defined,
            np.sqrt(variance),
            max(df, 2),
        ]
