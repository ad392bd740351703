"""Calibrate the basal-ganglia circuit by seeded CMA-ES, and write ``calibration.json``.

The stages tune, in turn, action selection, the critic and dopamine cells, the STN's brake, the integrator,
and stopping and rules. The last sets how much learned weights count, which keeps choices graded.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from crosslevel.circuits.basal_ganglia.assays import (
    CIRCUIT,
    Settings,
    Targets,
    evaluation,
    selection,
    sensitivity,
)
from crosslevel.circuits.basal_ganglia.decision_assays import braking, decision, inhibition


@dataclass(frozen=True)
class Stage:
    """A measurement, the starting values of what it tunes, and the search's length and first step."""

    measure: Callable[..., Targets]
    start: Settings
    generations: int
    spread: float


def _named(kind: str, **values: float) -> dict[str, float]:
    return {f"{kind}.{name}": value for name, value in values.items()}


STAGES = {
    "selection": Stage(
        selection,
        _named("bias", premotor=11.1, interneurons=10.4, d1=6.7, d2=7.9)
        | _named("bias", gpe=24, gpi=30.2, thalamus=26.3)
        | _named("weight", cue_premotor=0.62, premotor_premotor=0.29, premotor_interneurons=2.8)
        | _named("weight", interneurons_premotor=0.53, cue_d1=0.5, cue_d2=0.57, premotor_d1=1.25)
        | _named("weight", premotor_d2=0.68, d1_gpi=5.2, d2_gpe=2.5, gpe_gpi=1.17)
        | _named("weight", gpe_stn=0.2, stn_gpe=0.33, gpi_thalamus=1.63)
        | _named("weight", premotor_thalamus=0.136, thalamus_premotor=0.37)
        | _named("plastic", cue_d1=0.027, cue_d2=0.09)
        | _named("channels", cue_premotor=0.26, premotor_interneurons=-0.1),
        45,
        0.25,
    ),
    "evaluation": Stage(
        evaluation,
        _named("bias", critic=13.8, onset=7.5, expectation=2.5, dopamine=13.3)
        | _named("weight", cue_critic=0.95, premotor_critic=4, critic_onset=5, onset_dopamine=0.42)
        | _named("weight", critic_expectation=1.25, feedback_expectation=0.27, expectation_dopamine=0.8)
        | _named("weight", reward_dopamine=0.2, dopamine_receptors=4.1),
        35,
        0.3,
    ),
    "braking": Stage(
        braking,
        _named("bias", stn=18.7, gpe=24, conflict=8)
        | _named("weight", premotor_stn=0.05, stn_gpi=0.95, conflict_stn=1.25)
        | _named(
            "weight", premotor_conflict=0.65, premotor_rivals=0.65, critic_conflict=2.7, critic_rivals=2.7
        )
        | _named("channels", premotor_stn=-0.5, conflict_stn=-0.7)
        | _named("adaptation", conflict=0.16),
        8,
        0.25,
    ),
    "decision": Stage(
        decision,
        _named("bias", integrator=12.8, basket=12.2)
        | _named("weight", evidence_integrator=0.52, integrator_integrator=0.66, integrator_basket=2.1)
        | _named("weight", basket_integrator=0.63, premotor_basket=0.3, integrator_premotor=1.15)
        | _named(
            "weight", integrator_d1=1.3, integrator_d2=0.75, integrator_conflict=1.15, integrator_rivals=1.15
        ),
        8,
        0.25,
    ),
    "inhibition": Stage(
        inhibition,
        _named("bias", ifg=10, rule=6)
        | _named("weight", stop_ifg=0.85, ifg_ifg=0.36, ifg_stn=1.1, ifg_basket=2.2)
        | _named("weight", instruction_rule=0.26, evidence_rule=0.215, rule_integrator=1.8),
        10,
        0.4,
    ),
}
PULL = 0.15  # towards the start, so that values which no target pins down do not wander
STRIDES = {"bias": 0.8, "channels": 0.05}  # the others move by factors
# For each unit of weight. Go weights rise further than NoGo weights, as good options are chosen more.
LOG_ODDS = {"cue_d1": 0.17, "cue_d2": 0.64}
FIXED = (
    _named("weight", premotor_motor=1.0, feedback_receptors=1.0, stimulator_stn=1.0, instruction_stn=0.45)
    | _named("channels", gpe_stn=-1.0, premotor_rivals=-1.0, critic_rivals=-1.0)
    | _named("adaptation", rule=0.0)
)


def cost(targets: Targets) -> float:
    """Return the summed misses: squared while small, and growing ever more slowly once large."""
    misses = np.array(
        [max(low - value, value - high, 0) / unit for value, low, high, unit in targets.values()]
    )
    return float(np.sum(4 * np.log1p(np.nan_to_num(misses, nan=100) ** 2 / 4)))


def search(stage: Stage, settings: Settings, seed: int) -> dict[str, float]:
    """Return the tuned values: the search's mean over its last generations, each run on fresh networks."""
    import cma

    def decode(steps: np.ndarray) -> dict[str, float]:
        values = {}
        for (name, start), step in zip(stage.start.items(), steps, strict=True):
            stride = STRIDES.get(name.partition(".")[0])
            values[name] = float(f"{start + stride * step if stride else start * np.exp(0.2 * step):.4g}")
        return values

    options = {"seed": seed + 1, "popsize": 16, "verbose": -9}
    strategy, means = cma.CMAEvolutionStrategy(np.zeros(len(stage.start)), stage.spread, options), []
    for generation in range(stage.generations):
        asked = strategy.ask()
        runs = (delayed(stage.measure)({**settings, **decode(x)}, 1000 * seed + generation) for x in asked)
        costs = [cost(targets) + PULL * x @ x for targets, x in zip(Parallel(-1)(runs), asked, strict=True)]
        strategy.tell(asked, costs)
        means.append(strategy.mean.copy())
        print(
            f"generation {generation + 1} of {stage.generations}: median cost {np.median(costs):.1f}",
            flush=True,
        )
    return decode(np.mean(means[-stage.generations // 8 :], axis=0))


def scale_shares(settings: Settings, seed: int) -> dict[str, float]:
    """Return the plastic shares that give `LOG_ODDS`, to which choice is proportional."""
    shares = {}
    for pathway, wanted in LOG_ODDS.items():
        runs = (delayed(sensitivity)(settings, pathway, 1000 * seed + network) for network in range(24))
        scale = wanted / np.mean(Parallel(-1)(runs))
        shares[f"plastic.{pathway}"] = float(f"{settings[f'plastic.{pathway}'] * scale:.4g}")
    return shares


def main() -> None:
    """Run the stages asked for, and print how the result does on networks that the search never saw."""
    stages = [*STAGES, "shares"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stage", choices=stages, action="append", help="by default, all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path(__file__).with_suffix(".json"))
    arguments = parser.parse_args()
    settings = {p.name: p.default for p in CIRCUIT.parameters if p.source == "calibrated"} | FIXED
    for name in arguments.stage or stages:
        if name in STAGES:
            settings |= search(STAGES[name], settings, arguments.seed)
            for measure, (value, low, high, _) in STAGES[name].measure(settings, 10**9, trials=200).items():
                print(f"{measure:42} {value:8.3f}   wanted {low:g} to {high:g}")
        else:
            settings |= scale_shares(settings, arguments.seed)
        arguments.out.write_text(json.dumps(settings, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
