"""Two taggers' decisions on the same items, and their difference with a paired interval."""

from typing import Any

import numpy as np

N_RESAMPLES = 4000
TOLERANCE = 0.01  # in micro F1: a loss that does not hold a tagger back
FEWEST_ITEMS = 30


def paired(y: np.ndarray, old: np.ndarray, new: np.ndarray, risk: float = 0.05) -> dict[str, float]:
    """Micro F1 of decisions (M, L) against labels with NaN for unknown. Items are resampled, with both decisions."""
    counts = [
        part.sum(1) for tags in (old, new) for part in (2 * (tags & (y == 1)), (tags & ~np.isnan(y)) + (y == 1) * 1)
    ]
    kinds, n_each = np.unique(np.column_stack(counts), axis=0, return_counts=True)
    # One more item on which each alone is right: where they never differ, resampling would claim certainty.
    kinds, weights = np.vstack([kinds, [2, 2, 0, 1], [0, 1, 2, 2]]), np.append(n_each, [0.5, 0.5])
    totals = (
        np.vstack(
            [np.append(n_each, [0, 0]), np.random.default_rng(0).gamma(weights, size=(N_RESAMPLES, len(weights)))]
        )
        @ kinds
    )
    before, after = (totals[:, ::2] / totals[:, 1::2].clip(min=1e-9)).T
    low, high = np.quantile((after - before)[1:], [risk / 2, 1 - risk / 2])
    figures = {"old": before[0], "new": after[0], "difference": after[0] - before[0], "low": low, "high": high}
    return {name: float(value) for name, value in figures.items()}


def compared(y: np.ndarray, old: np.ndarray, new: np.ndarray, names: list[str]) -> dict[str, Any]:
    """With a `verdict`: better, no worse, worse, worse on some tags, or unclear."""
    overall = paired(y, old, new)
    by_tag = {
        name: (y[:, [tag]], old[:, [tag]], new[:, [tag]]) for tag, name in enumerate(names) if (y[:, tag] == 1).any()
    }
    worse = [name for name, own in by_tag.items() if paired(*own, risk=0.05 / len(by_tag))["high"] < 0]
    verdicts = {
        "unclear": len(y) < FEWEST_ITEMS,
        "worse": overall["high"] < 0,
        "worse on some tags": bool(worse),
        "better": overall["low"] > 0,
        "no worse": overall["low"] > -TOLERANCE,
    }
    return {
        "items": len(y),
        "f1": overall,
        "tags": {name: paired(*own) for name, own in by_tag.items()},
        "worse_tags": worse,
        "verdict": next((verdict for verdict, holds in verdicts.items() if holds), "unclear"),
    }
