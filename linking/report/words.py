"""Numbers and lists as a reader expects them."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

MISSING = "–"


def number(value: Any, digits: int = 3) -> str:
    """Return a number with about `digits` significant digits and a true minus sign."""
    if value is None or not math.isfinite(value):
        return MISSING
    text = f"{value:,.0f}" if abs(value) >= 10**digits - 0.5 else f"{value + 0.0:.{digits}g}"
    return "−" + text[1:] if text[0] == "-" else text


def fixed(value: Any, decimals: int = 2) -> str:
    """Return a number with so many decimals. One that rounds to zero keeps its sign."""
    return f"{value:,.{decimals}f}".replace("-", "−") if math.isfinite(value) else MISSING


def interval(estimate: float, low: float, high: float, words: str = "") -> str:
    """Return ``0.42 (0.30 to 0.54)``, to two digits of the interval's width. `words` name the interval."""
    width = high - low
    if not (math.isfinite(width) and width > 0):
        return number(estimate)
    decimals = min(max(1 - math.floor(math.log10(width)), 0), 6)
    centre, first, last = (fixed(value, decimals) for value in (estimate, low, high))
    centre = centre if centre.strip("−0.") else centre.lstrip("−")  # only an end's sign matters at zero
    return f"{centre} ({words and words + ' '}{first} to {last})"


def listed(items: Iterable[Any], most: int = 8) -> str:
    """Return ``a, b and c``, cut short after `most` items."""
    names = [str(item) for item in items]
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1} more"]
    return " and ".join([", ".join(names[:-1]), names[-1]]) if len(names) > 1 else "".join(names)


def counted(count: int, noun: str) -> str:
    """Return ``1 subject`` or ``2 subjects``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def assignments(settings: Mapping[str, Any]) -> str:
    """Return settings as ``a=1, b=2``. A long list, such as a deck of cards, is only counted."""
    short = {
        k: f"({len(v)} values)" if isinstance(v, tuple) and len(v) > 20 else v for k, v in settings.items()
    }
    return ", ".join(f"{k}={v:g}" if isinstance(v, float) else f"{k}={v}" for k, v in short.items())


def sentence(text: str) -> str:
    """Return `text` with a capital and a full stop."""
    return f"{text[:1].upper()}{text[1:]}{'' if text.endswith(('.', '?', '!')) else '.'}" if text else ""


def constraints(options: Mapping[str, Any]) -> str:
    """Return how a model was fitted, given its ``method, pooled, shared, split, fixed`` and so on."""
    unit = "pooled within each group" if options["pooled"] else "subject by subject"
    method = f"{options['method'].upper()}, {unit}"
    parts = [
        "Hierarchical Bayes" + f", {unit}" * options["pooled"] if options.get("sampler") else method,
        options.get("covariates") and f"covariates: {listed(options['covariates'])}",
        options.get("shared") and f"shared: {listed(options['shared'])}",
        options["split"] and f"split: {listed(f'{name} by {by}' for name, by in options['split'].items())}",
        options.get("phase") and f"phase {options['phase']} only",
        *options.get("formulas", ()),
        options["fixed"] and f"fixed: {assignments(options['fixed'])}",
    ]
    return "; ".join(filter(None, parts))
