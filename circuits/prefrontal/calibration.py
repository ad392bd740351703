"""Calibrate the compact prefrontal circuit by seeded CMA-ES, and write ``calibration.json``."""

import json
from pathlib import Path

from crosslevel.circuits.basal_ganglia.calibration import Stage, search
from crosslevel.circuits.prefrontal.assays import deciding, holding

STAGES = (
    Stage(
        holding,
        {"bias.memory": 13.0, "bias.inhibitory": 5, "weight.memory_memory": 3.25, "weight.item_memory": 0.55}
        | {"weight.memory_inhibitory": 3, "weight.inhibitory_memory": 1.2},
        8,
        0.2,
    ),
    Stage(
        deciding,
        {"bias.decision": 12.5, "bias.basket": 10, "weight.decision_decision": 3.4}
        | {"weight.decision_basket": 2, "weight.basket_decision": 0.6}
        | {"weight.evidence_decision": 0.32, "weight.keys_decision": 0.3, "channels.keys_decision": 0.6},
        8,
        0.5,
    ),
)


def main() -> None:
    """Run both stages, and print how the result does on networks that the search never saw."""
    settings: dict[str, float] = {}
    for stage in STAGES:
        settings |= search(stage, settings, seed=0)
        for measure, (value, low, high, _) in stage.measure(settings, 10**9).items():
            print(f"{measure:42} {value:8.3f}   wanted {low:g} to {high:g}")
    Path(__file__).with_suffix(".json").write_text(json.dumps(settings, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
