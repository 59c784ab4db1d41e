"""Precision, recall and F1 with intervals, and a threshold whose precision a random sample vouches for."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv

FEWEST_EXAMPLES = 5
RISK = 0.1  # that a promised precision is not kept
GROWTH = 1.04  # from one tested threshold's number of tags to the next


def scores(y: np.ndarray, tags: np.ndarray, names: list[str]) -> dict[str, Any]:
    """Of decisions (M, L) against the labels of M random items. A figure is None where there are too few examples."""
    hits, given, present = tags & (y == 1), tags & ~np.isnan(y), y == 1

    def figures(columns: slice) -> dict[str, Any]:
        right, each_given, each_present = (part[:, columns].sum(1) for part in (hits, given, present))
        overlap = _share(right, each_given + each_present - right) if each_present.sum() >= FEWEST_EXAMPLES else None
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
    if total.sum() < FEWEST_EXAMPLES:
        return None
    low, high = _lowest(right, total, 0.025), 1 - _lowest(total - right, total, 0.025)
    return {"value": float(right.sum() / total.sum()), "low": low, "high": high}


def _lowest(right: np.ndarray, total: np.ndarray, risk: float, times: float = 1) -> float:
    """Clopper and Pearson's lower bound. Tags of one item err together, so the sample counts as a smaller one."""
    n, share = total.sum(), right.sum() / max(total.sum(), 1)
    if share == 0:
        return 0.0
    design_effect = max(1, np.square(right - share * total).sum() / (n * share * (1 - share))) if share < 1 else 1
    n = times * n / design_effect
    return float(betaincinv(n * share, n * (1 - share) + 1, risk))


class Promise(NamedTuple):
    precision: float
    threshold: float  # a tag is accepted from this probability on; infinite if none is
    is_checked: bool = False
    more_items: int | None = None  # that the audit needs to vouch for the precision, if any number would do


def believed(p: np.ndarray, precision: float) -> Promise:
    """The lowest threshold above which the probabilities p, of any shape, have that mean."""
    ranked = -np.sort(-p[p > 0], axis=None)
    n_accepted = int((ranked.cumsum(dtype=float) >= precision * np.arange(1, len(ranked) + 1)).sum())
    return Promise(precision, float(ranked[n_accepted - 1]) if n_accepted else math.inf)


def vouched(p: np.ndarray, y: np.ndarray, precision: float) -> Promise:
    """From the probabilities and labels of a random sample, each (M, L).

    Thresholds are tested from the top down, until one fails. That keeps the risk of the whole walk at that of one test.
    Near the top there are too few tags to pass, so most of the risk goes to a walk that starts halfway down to what the
    model believes, and the rest to one from the top. No label has a say in where they start.
    """
    p, y = np.where(np.isnan(y), 0, p), y == 1
    ranked = -np.sort(-p[p > 0], axis=None)

    def lowest(n_tags: int, risk: float, times: float = 1) -> float:
        accepted = p >= ranked[min(n_tags, len(ranked)) - 1]
        return _lowest((accepted & y).sum(1), accepted.sum(1), risk, times)

    if not len(ranked):
        return Promise(precision, math.inf, True)
    halfway = int((ranked >= believed(p, precision).threshold).sum()) // 2
    best = 0
    for start, risk in ((halfway, 0.8 * RISK), (0, 0.2 * RISK)):
        n_tags = max(start, math.ceil(math.log(risk) / math.log(precision)))  # no fewer could pass, even if all right
        while best < len(ranked) and lowest(n_tags, risk) >= precision:
            best, n_tags = max(best, min(n_tags, len(ranked))), math.ceil(GROWTH * n_tags)
    if best:
        return Promise(precision, float(ranked[best - 1]), True)
    enough = (times for times in 1.1 ** np.arange(1, 50) if lowest(max(halfway, 1), 0.8 * RISK, times) >= precision)
    return Promise(precision, math.inf, True, next((math.ceil((times - 1) * len(p)) for times in enough), None))
