"""A threshold of probability above which tags reach a precision. docs/teams.md has the method.

Probabilities are (rows, L), with 0 for tags that would not be given anyway. A label that is NaN counts as wrong.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, logsumexp

CHECKED, BELIEVED, NOT_VOUCHED = "checked by audit", "model's belief", "not vouched for"
RISK = 0.1  # that a promised precision is not kept
STARTS = (0.3, 0.6)  # where tests begin, as shares of the tags that the model trusts
RISKS = (0.2 * RISK, 0.8 * RISK)  # that each start brings
GROWTH = 1.02  # from one tested threshold's number of tags to the next
# Each bet's part of the money, its stake, and the part of the allowed errors that it writes off for crowded items.
BETS = ((0.6, 0.9, 0.2), (0.25, 0.5, 0.2), (0.15, 0.3, 0.0))


class Promise(NamedTuple):
    precision: float
    threshold: float  # a tag is accepted from this probability on; infinite if none is
    basis: str = BELIEVED
    more_items: int | None = None  # that the audit needs to vouch for the precision, if any number would do
    unchecked_tags: Sequence[int] = ()  # which are never accepted


def believed(pool: np.ndarray, held_out: np.ndarray, y: np.ndarray, precision: float) -> Promise:
    """The model's own threshold, raised until its answers y, each predicted without it, are likely to reach it too."""
    is_counted = (held_out > 0) & ~np.isnan(y)
    order = np.argsort(-held_out[is_counted], kind="stable")
    n_right, n = (y[is_counted] == 1)[order].cumsum(), np.arange(1, len(order) + 1)
    passing = np.flatnonzero(betaincinv(n_right + 0.5, n - n_right + 0.5, RISK) >= precision)
    ranked, n_trusted = _ranked(pool, precision)
    if not len(passing) or (len(ranked) and not n_trusted):
        return Promise(precision, math.inf)
    return Promise(
        precision, float(max([held_out[is_counted][order][passing[-1]], *ranked[n_trusted - 1 : n_trusted]]))
    )


def vouched(pool: np.ndarray, sample: np.ndarray, y: np.ndarray, precision: float) -> Promise:
    """From a random sample of the pool with its labels. It holds however often the sample is looked at as it grows.

    Thresholds are tested from the top down. Each start brings its share of the risk, which passes on to the next
    threshold for as long as they hold. No label has a say in where they start.
    """
    ranked, n_trusted = _ranked(pool, precision)
    if not len(ranked) or not len(sample):
        return Promise(precision, math.inf, NOT_VOUCHED)
    starts = [math.ceil(share * max(n_trusted, len(ranked) / 4)) for share in STARTS]
    starts[1] = max(starts[1], int((ranked >= (1 + precision) / 2).sum()))  # it is very sure of more than that
    steps = np.geomspace(starts[0], len(ranked), 2 + int(math.log(len(ranked) / starts[0], GROWTH)))
    rows, columns = np.nonzero(pool)
    threshold, risk, growth = math.inf, 0.0, 0.0
    for n_tags in np.unique([*starts, *steps.round().astype(int)]):
        if not (risk := risk + np.dot(RISKS, np.equal(starts, n_tags))):
            continue
        accepted = sample >= (tried := ranked[n_tags - 1])
        in_pool = np.bincount(rows[pool[rows, columns] >= tried], minlength=len(pool))
        evidence = _log_wealth((accepted & (y == 1)).sum(1), accepted.sum(1), in_pool, precision)
        growth = max(growth, evidence)
        threshold, risk = (float(tried), risk) if evidence >= -math.log(risk) else (threshold, 0.0)
    if threshold < math.inf:
        return Promise(precision, threshold, CHECKED)
    times = -math.log(RISKS[1]) / growth if growth else math.inf  # the evidence grows with the sample
    more_items = math.ceil((times - 1) * len(sample)) if times * len(sample) <= len(pool) else None
    return Promise(precision, math.inf, NOT_VOUCHED, more_items)


def _ranked(p: np.ndarray, precision: float) -> tuple[np.ndarray, int]:
    """The probabilities, the highest first, and how many of them have that mean."""
    ranked = -np.sort(-p[p > 0], axis=None)
    return ranked, int((ranked.cumsum(dtype=float) >= precision * np.arange(1, len(ranked) + 1)).sum())


def _log_wealth(right: np.ndarray, accepted: np.ndarray, in_pool: np.ndarray, precision: float) -> float:
    """Of a gambler who bets, item by item, that right − precision · accepted has a positive mean.

    If it has not, the wealth is unlikely ever to grow: to 1 / risk with at most that chance, by Ville's inequality.
    The stake allows for all of an item's tags being wrong at once. A few crowded items would keep it small, so a loss
    is cut at `most` tags, and what the pool has beyond that is written off in advance.
    """
    beyond = np.bincount(in_pool, minlength=2)[::-1].cumsum().cumsum()[::-1][1:]  # tags past an item's first 0, 1, …
    beyond, results = np.append(beyond, 0), []
    for part, stake, allowance in BETS:
        most = max(int(np.argmax(beyond <= allowance * (1 - precision) * beyond[0])), 1)
        written_off = precision * beyond[most] / len(in_pool)
        gains = np.maximum(right - precision * accepted, -precision * most) - written_off
        results.append(math.log(part) + np.log1p(stake * gains / (precision * most + written_off)).sum())
    return float(logsumexp(results))
