"""A threshold of probability above which tags reach a precision. See docs/how-claims-work.md."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

CHECKED, BELIEVED, NOT_VOUCHED = "checked by audit", "model's belief", "not vouched for"
RISK = 0.1  # that a promised precision is not kept
# The main test starts at the tags that the model believes to have this part of the allowed errors, within these shares
# of all that it trusts. It starts later still for a model that is very sure of more than that.
START_ERRORS, LEAST_START, MOST_START = 0.29, 0.25, 0.5
# In case the model is too sure, a part of the risk goes to an earlier start. It is larger for a very sure model.
EARLY_START, EARLY_PART, EARLY_PART_IF_SURE = 0.3, 0.04, 0.2
FEWEST_TAGS = 150  # at a start: no audit of fewer could pass, and leave many to accept
WORTH_A_TRY, AMPLE = 0.85, 1.1  # of the evidence that it takes, in a forecast for a larger audit
GROWTH = 1.012  # from one tested threshold's number of tags to the next


class Promise(NamedTuple):
    precision: float
    threshold: float  # a tag is accepted from this probability on; infinite if none is
    basis: str = BELIEVED
    more_items: int | None = None  # that the audit needs to vouch for the precision, if any number would do
    unchecked_tags: Sequence[int] = ()  # which are never accepted


class Vouched(NamedTuple):
    threshold: float  # infinite if the evidence holds for none
    progress: float  # the evidence at the first threshold, over what it takes


def believed(pool: np.ndarray, held_out: np.ndarray, y: np.ndarray, precision: float) -> Promise:
    """The model's own threshold, raised until its answers y, each predicted without it, are likely to reach it too.

    Probabilities are (rows, L), with 0 for tags that would not be given anyway.
    """
    is_counted = (held_out > 0) & ~np.isnan(y)
    order = np.argsort(-held_out[is_counted], kind="stable")
    n_right = (y[is_counted] == 1)[order].cumsum()
    n_wrong = np.arange(1, len(order) + 1) - n_right
    passing = np.flatnonzero(betaincinv(n_right + 0.5, n_wrong + 0.5, RISK) >= precision)
    ranked = -np.sort(-pool[pool > 0])
    n_trusted = n_believed(ranked, precision)
    if not len(passing) or (len(ranked) and not n_trusted):
        return Promise(precision, math.inf)
    of_answers = held_out[is_counted][order][passing[-1]]
    return Promise(precision, float(max([of_answers, *ranked[n_trusted - 1 : n_trusted]])))


def vouched(ranked: np.ndarray, precision: float, log_wealth: Callable[[float], float]) -> Vouched:
    """The lowest threshold that the evidence holds for. `ranked` has the likely tags' probabilities, highest first.

    `log_wealth` is that of a gambler who bets on the tags from some threshold on reaching the precision. If they do
    not, the wealth ever grows to 1 / risk with at most that chance, by Ville's inequality. So a sample may be looked at
    however often as it grows. Thresholds are tested from the top down: each start brings its share of the risk, which
    passes on to the next threshold for as long as they hold. No label has a say in where they start.
    """
    if not len(ranked):
        return Vouched(math.inf, 0.0)
    start = first_tested(ranked, precision)
    early = math.ceil(EARLY_START * start)
    early_risk = RISK * (EARLY_PART_IF_SURE if start == _n_very_sure(ranked, precision) else EARLY_PART)
    early_risk *= early >= FEWEST_TAGS
    n_steps = 2 + int(math.log(len(ranked) / early, GROWTH))
    steps = np.geomspace(early, len(ranked), n_steps).round().astype(int)
    threshold, risk, progress = math.inf, 0.0, 0.0
    for n_tags in np.unique([start, *steps]):
        risk += early_risk * (n_tags == early) + (RISK - early_risk) * (n_tags == start)
        if not risk:
            continue
        tried = float(ranked[n_tags - 1])
        evidence = log_wealth(tried) / -math.log(risk)
        if n_tags == start:
            progress = evidence
        if evidence >= 1:
            threshold = tried
        else:
            risk = 0.0
    return Vouched(threshold, progress)


def effective_draws(n_rows: np.ndarray | int, n_left: np.ndarray) -> np.ndarray:
    """What a sample that leaves so many of the rows is worth, beside draws from an endless pool.

    A promise is about the rows that are left. So evidence grows with the draws only until few of those remain, as does
    the logarithm of the chance that the draws miss all of their errors.
    """
    return n_left * np.log(n_rows / n_left)


def items_lacking(progress: float, n_drawn: int, n_left: int) -> int | None:
    """How many more draws should take the evidence all the way, or None if no number is likely to."""
    if progress <= 0 or n_left < 2:
        return None
    evidence = effective_draws(n_drawn + n_left, np.arange(n_left, 0, -1))  # after 0, 1, … more
    expected = progress * evidence / evidence[0]
    if expected.max() < WORTH_A_TRY:
        return None
    return int(np.argmax(expected >= min(expected.max(), AMPLE))) or None


def first_tested(ranked: np.ndarray, precision: float) -> int:
    """The number of tags at which the main test starts. It must pass for any later one to count."""
    n_trusted = max(n_believed(ranked, precision), len(ranked) / 4)
    n_sure = n_believed(ranked, 1 - START_ERRORS * (1 - precision))
    start = math.ceil(np.clip(n_sure, LEAST_START * n_trusted, MOST_START * n_trusted))
    return max(start, _n_very_sure(ranked, precision), min(n_believed(ranked, precision), FEWEST_TAGS))


def _n_very_sure(ranked: np.ndarray, precision: float) -> int:
    return int((ranked >= (1 + precision) / 2).sum())


def n_believed(ranked: np.ndarray, precision: float) -> int:
    """How many of these probabilities, the highest first, have that mean."""
    return int((ranked.cumsum(dtype=float) >= precision * np.arange(1, len(ranked) + 1)).sum())
