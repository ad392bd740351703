"""What an experiment is to detect: one condition of a study against another, or a change of factors."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown
from crosslevel.linking.emulator import MIN_POINTS, Emulator
from crosslevel.linking.maps import WITHHELD
from crosslevel.linking.planning import effects
from crosslevel.linking.space import Space

Setting = str | Mapping[str, Any]
ENOUGH = 8
"""With fewer networks than this at a design point, the emulator is used even there."""


def assignments(setting: Setting) -> dict[str, Any]:
    """Return a mapping as it is, and text such as ``a=1, b=0.2,0.4`` as one."""
    if isinstance(setting, Mapping):
        return dict(setting)
    parts = [part.rpartition("=") for part in re.split(r"[,+](?=\s*[^\W\d][^,]*=)", str(setting))]
    if not (isinstance(setting, str) and all(key.strip() and value.strip() for key, _, value in parts)):
        raise InputError(f"Write settings as KEY=VALUE, with commas between them, not {setting!r}.")
    if len(given := {key.strip(): value.strip() for key, _, value in parts}) < len(parts):
        raise InputError(f"{setting!r} gives a setting twice. Give each once.")
    return given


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
    held : dict
        The factors that neither names, at the circuit's own values.
    """

    condition: str
    versus: str
    space: Space | None = None
    ends: np.ndarray | None = None
    held: dict[str, float] = field(default_factory=dict)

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
        within = {name: settings["conditions"][name] for name in next(iter(factors.values()))["levels"]}
        space = Space.of({"factors": factors, "conditions": within})
        ranges = dict(zip(factors, zip(space.low, space.high, strict=True), strict=True))
        rest = {
            name: own
            for name, (low, high) in ranges.items()
            if (own := factors[name].get("rest")) is not None and low <= own <= high
        }
        for name in (name for name in factors if name not in rest | base):
            raise InputError(
                f"The study does not cover the circuit's own {name}. Give a level from {ranges[name][0]:g} "
                f"to {ranges[name][1]:g}, as in --versus {name}=VALUE."
            )
        ends = space.check(pd.DataFrame([rest | base | changed, rest | base]))
        points = [space.points.index[np.isclose(space.points, row).all(axis=1)] for row in ends.to_numpy()]
        if plenty and all(map(len, points)):
            return cls(*(point[0] for point in points))
        labels = (", ".join(f"{name}={row[name]:g}" for name in base | changed) for _, row in ends.iterrows())
        held = {name: level for name, level in rest.items() if name not in base | changed}
        return cls(next(labels), next(labels), space, space.encode(ends), held)

    @property
    def conditions(self) -> list[str]:
        """Those whose networks are needed."""
        return list(self.space.points.index) if self.space else [self.condition, self.versus]

    def is_healthy(self, trials: pd.DataFrame) -> bool:
        """Return whether one task's `trials` have healthy networks in both conditions, or most near both."""
        networks = trials.drop_duplicates(["condition", "subject"]).set_index("condition")
        shares = (networks.reindex(columns=["unhealthy"])["unhealthy"] == 1).groupby("condition").mean()
        shares = shares.reindex(self.conditions, fill_value=1.0)
        if self.space is None or self.ends is None or not shares.any():
            return bool((shares < 1).all())
        return bool((self.space.nearby(shares, self.ends) < WITHHELD).all())

    def moments(self, values: pd.DataFrame) -> pd.DataFrame:
        """Return `effects.MOMENTS` for each column of `values`, whose rows are networks."""
        if self.space is None or self.ends is None:
            return effects.between(values, self.condition, self.versus)
        emulator = Emulator.of_subjects(self.space, values)
        points = emulator.counts.gt(1).sum()
        deviations, rows = effects.residuals(values), {}
        places = self.space.encode(self.space.points.loc[values.index.get_level_values("condition")])
        for name in values.columns[(points >= MIN_POINTS) & (emulator.variances.max() > 0)]:
            surface, defined = emulator.surface(name), values[name].notna().mean()
            # A spread that changes with the factors is modelled, and must not pass for heavy tails too.
            tails = max((deviations[name] / surface.spread(places)).kurt(), 0)
            # The variance at a setting is a regression whose terms, two a factor, share the replicates.
            df = (surface.count - 1).sum() / (1 + 2 * places.shape[1]) / (1 + tails / 2)
            means, spreads = surface.predict_mean(self.ends), surface.spread(self.ends)
            rows[name] = [*means, *spreads, defined, defined, surface.difference_error(self.ends), max(df, 2)]
        return pd.DataFrame.from_dict(rows, "index", float, effects.MOMENTS).reindex(values.columns)
