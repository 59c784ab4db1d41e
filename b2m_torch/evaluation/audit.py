"""Precision, recall and F1 with intervals, from a random sample."""

from typing import Any

import numpy as np
from scipy.special import betaincinv

FEWEST_EXAMPLES = 5  # items that bear on a figure


def scores(y: np.ndarray, tags: np.ndarray, names: list[str]) -> dict[str, Any]:
    """Of decisions (M, L) against the labels of M random items. A figure is None where there are too few examples."""
    hits, given, present = tags & (y == 1), tags & ~np.isnan(y), y == 1

    def figures(columns: slice) -> dict[str, Any]:
        right, each_given, each_present = (part[:, columns].sum(1) for part in (hits, given, present))
        overlap = (
            _share(right, each_given + each_present - right)
            if np.count_nonzero(each_present) >= FEWEST_EXAMPLES
            else None
        )
        return {
            "examples": int(each_present.sum()),
            "precision": _share(right, each_given),
            "recall": _share(right, each_present),
            "f1": overlap and {key: 2 * value / (1 + value) for key, value in overlap.items()},  # of Jaccard's index
        }

    by_tag = {name: figures(slice(tag, tag + 1)) for tag, name in enumerate(names)}
    return {"items": len(y), "overall": figures(slice(None)), "tags": by_tag}


def _share(right: np.ndarray, total: np.ndarray) -> dict[str, float] | None:
    """Σ right / Σ total over items, with its 95% interval."""
    if np.count_nonzero(total) < FEWEST_EXAMPLES:
        return None
    low, high = _lowest(right, total, 0.025), 1 - _lowest(total - right, total, 0.025)
    return {"value": float(right.sum() / total.sum()), "low": low, "high": high}


def _lowest(right: np.ndarray, total: np.ndarray, risk: float) -> float:
    """Clopper and Pearson's lower bound. Tags of one item err together, so the sample counts as a smaller one."""
    n, share = total.sum(), right.sum() / max(total.sum(), 1)
    if share == 0:
        return 0.0
    # With no error to go by, an item's tags count as one.
    spread = np.square(right - share * total).sum() / (share * (1 - share)) if share < 1 else np.square(total).sum()
    n = n / max(1, spread / n)
    return float(betaincinv(n * share, n * (1 - share) + 1, risk))
