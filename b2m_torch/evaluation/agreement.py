"""How far people agree, and whether one of them stands out. See docs/how-projects-work.md."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln

FALSE_NAMING = 0.01  # the most that it risks, for all people together
WRONG_PARTNER = 0.1  # and for each partner, that the differences are really theirs
CLEARLY_MORE = 1.5  # times the differences: a person with twice the others' errors has that many
MOST_FOR_CHANCE = 2000  # answers, each of which is set beside each other one


def agreement(
    items: np.ndarray, people: np.ndarray, y: np.ndarray, is_whole: np.ndarray, names: Sequence[str]
) -> dict[str, Any]:
    """Of N answers to items that have several, as plain values.

    Args:
        items, people: (N,), with no pair of the two twice.
        y: (N, L), with NaN for unknown.
        is_whole: (N,), false for an answer about single tags, which counts for those alone.
    """
    n_yes, n_no = (pd.DataFrame(y == value).groupby(items).sum().to_numpy() for value in (1, 0))
    pairs = _comparisons(items, people, y, is_whole & ~np.isnan(y).all(1))
    everyone = sorted({*pairs["first"], *pairs["second"]})
    return {
        "items": len(n_yes),
        "whole_items": _of_whole_items(pairs, y),
        "overall": _of_tags(n_yes, n_no),
        "tags": {name: _of_tags(n_yes[:, [tag]], n_no[:, [tag]]) for tag, name in enumerate(names)},
        "people": {person: _of_person(pairs, person) for person in everyone},
        "pairs": [{"people": list(two), **_of_whole_items(own, y)} for two, own in pairs.groupby(["first", "second"])],
        "stand_out": _who_stands_out(pairs, everyone),
    }


def _of_tags(n_yes: np.ndarray, n_no: np.ndarray) -> dict[str, Any]:
    """Krippendorff's α is 1 − observed / expected disagreement, here from each item's votes, (M, L).

    Each tag has a chance of its own. It is None where nobody or everybody gave the tags.
    """
    is_shared = n_yes + n_no > 1
    n_yes, n_no = n_yes * is_shared, n_no * is_shared
    observed = (n_yes * n_no / np.maximum(n_yes + n_no - 1, 1)).sum()
    expected = (n_yes.sum(0) * n_no.sum(0) / np.maximum((n_yes + n_no).sum(0) - 1, 1)).sum()
    alpha = float(1 - observed / expected) if expected else None
    counts = {"shared": is_shared, "given": n_yes > 0, "differing": n_yes * n_no > 0}
    return {name: int(cells.sum()) for name, cells in counts.items()} | {"alpha": alpha}


def _comparisons(items: np.ndarray, people: np.ndarray, y: np.ndarray, is_counted: np.ndarray) -> pd.DataFrame:
    """A row for each two answers to one item: their rows, their people in order, and whether any tag differs."""
    by_item: dict[int, list[int]] = {}
    for row in sorted(np.flatnonzero(is_counted).tolist(), key=people.__getitem__):
        by_item.setdefault(items[row], []).append(row)
    one, other = np.array([two for rows in by_item.values() for two in combinations(rows, 2)], int).reshape(-1, 2).T
    differs = (y[one] + y[other] == 1).any(1)
    return pd.DataFrame(
        {"item": items[one], "one": one, "other": other, "first": people[one], "second": people[other]}
    ).assign(differs=differs)


def _of_whole_items(pairs: pd.DataFrame, y: np.ndarray) -> dict[str, Any]:
    """Krippendorff's α with each set of tags as one value, so that any difference is a disagreement."""
    if pairs.empty:
        return {"items": 0, "differing": 0, "share": None, "alpha": None}
    by_item = pairs.groupby("item")["differs"]
    answers = pd.concat([pairs.set_index(side)["item"] for side in ("one", "other")])
    answers = answers[~answers.index.duplicated()]
    observed = answers.map(by_item.mean()).mean()
    expected = _chance_of_differing(y[answers.index])
    is_differing = by_item.any()
    return {
        "items": len(is_differing),
        "differing": int(is_differing.sum()),
        "share": float(is_differing.mean()),
        "alpha": float(1 - observed / expected) if expected else None,
    }


def _chance_of_differing(y: np.ndarray) -> float:
    """For two of these answers, (N, L), whichever items they are to."""
    y = np.random.default_rng(0).permutation(y)[:MOST_FOR_CHANCE]
    yes_against_no = (y == 1).astype(np.float32) @ (y == 0).astype(np.float32).T > 0
    return float((yes_against_no | yes_against_no.T).sum() / (len(y) * (len(y) - 1)))


def _of_person(pairs: pd.DataFrame, person: str) -> dict[str, Any]:
    """`share` is how often an answer differs from one other person's, and `among_others` the same without them."""
    is_own = _has(pairs, person)
    own, others = _by_item(pairs[is_own]), _by_item(pairs[~is_own])
    return {
        "items": len(own),
        "share": float(own.mean()),
        "among_others": float(others.mean()) if len(others) else None,
    }


def _who_stands_out(pairs: pd.DataFrame, people: list[str]) -> list[str]:
    """The clearest first. Each next one is looked for without those before."""
    named: list[str] = []
    while True:
        p_values = {person: _p_of_erring_more(pairs, person) for person in people if person not in named}
        person = min(p_values, key=p_values.__getitem__, default=None)
        if person is None or p_values[person] > FALSE_NAMING / len(people):
            return named
        named.append(person)
        pairs = pairs[~_has(pairs, person)]


def _p_of_erring_more(pairs: pd.DataFrame, person: str) -> float:
    """1 unless the person differs clearly more than the others do, and no single partner could be the cause."""
    is_own = _has(pairs, person)
    own, others = pairs[is_own], pairs[~is_own]
    if own.empty or others.empty or _by_item(own).mean() < CLEARLY_MORE * _by_item(others).mean():
        return 1.0
    for partner in {*own["first"], *own["second"]} - {person}:
        is_with_partner = _has(own, partner)
        differs_from_the_rest = _p_of_more(own[~is_with_partner], others)
        partner_agrees_with_the_rest = _p_of_more(own[is_with_partner], others[_has(others, partner)])
        if min(differs_from_the_rest, partner_agrees_with_the_rest) > WRONG_PARTNER:
            return 1.0
    return _p_of_more(own, others)


def _p_of_more(these: pd.DataFrame, those: pd.DataFrame) -> float:
    """Fisher's exact test, one-sided, of whether these comparisons differ more often. An item counts once in each."""
    one, other = _by_item(these), _by_item(those)
    if one.empty or other.empty:
        return 1.0
    n_own = round(one.sum())
    n_differing = n_own + round(other.sum())
    counts = np.arange(n_own, min(len(one), n_differing) + 1)
    log_ways = _log_ways(len(one), counts) + _log_ways(len(other), n_differing - counts)
    return float(np.exp(log_ways - _log_ways(len(one) + len(other), n_differing)).sum())


def _log_ways(n: int, k: np.ndarray | int) -> np.ndarray:
    """To choose k of n. scipy.stats would add a second to the start of every command."""
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def _has(pairs: pd.DataFrame, person: str) -> pd.Series:
    return (pairs["first"] == person) | (pairs["second"] == person)


def _by_item(pairs: pd.DataFrame) -> pd.Series:
    """For each item, the share of its comparisons that differ."""
    return pairs.groupby("item")["differs"].mean()
