"""Counts, and the scores of the forecasts that were made before their answers came. It needs no model."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from b2m_torch.evaluation.agreement import agreement
from b2m_torch.evaluation.metrics import evaluate, micro_f1, row_losses
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.labelling.store.audits import Audit
from b2m_torch.labelling.store.checks import Checks
from b2m_torch.labelling.store.queries import POSTPONED, REMOVED, Handout, Store
from b2m_torch.labelling.store.teachers import StoredGuesses

WINDOW = 200  # the latest answers that count: more would be steadier, but would come from older models
FEWEST = 20
N_RESAMPLES = 200
WORTHWHILE = 0.01  # in micro F1, for 100 answers
# A prior: micro F1 gains about this slope for each factor e in answers. Picked rows gain more than
# the pool, and two fits differ by chance. benchmarks/vouching.py checks the range.
USUAL_SLOPE, SLOPE_SPREAD, CARRIED_OVER, MISFIT, CHANCE = 0.04, 0.025, 0.5, 0.015, 0.005
FIGURES = ("suggestions_f1", "macro_auc", "micro_ap", "log_loss", "gain_over_frequency", "gain_from_doubling")
BIAS = (
    "Each batch is scored by the model from before it was taught. That model knew fewer answers than today's, and the "
    "rows were picked for being informative, not at random, so the figures tend to be too low. They are too high if "
    "people accept suggestions without checking them."
)


class Ledger(NamedTuple):
    """All that people and teachers have done, read at once, so that no slow step holds up a writer."""

    answers: Answers
    handouts: list[Handout]
    batches: list[dict[str, Any]]
    n_items: int
    audit: Audit
    guesses: StoredGuesses
    checks: Checks

    @classmethod
    def of(cls, store: Store) -> "Ledger":
        answers, handouts = Answers(store), store.handouts()
        audit = Audit(store, answers, handouts)
        return cls(answers, handouts, store.batches(), store.n_items(), audit, StoredGuesses(store), Checks(store))


def status(ledger: Ledger) -> dict[str, Any]:
    answers, handouts, scored = ledger.answers, ledger.handouts, _scored(ledger)
    tags, y = answers.tags, answers.said[~answers.is_audit]
    by_tag = dict(zip(tags.names, tag_counts(y), strict=True))
    scored_y, suggested, forecasts = _arrays(scored, answers)
    numbers, n_open, batches = np.array([h.batch for h in scored]), Counter(h.batch for h in handouts if h.is_out), []
    for batch in ledger.batches:
        own = numbers == batch["number"]
        about = {name: batch[name] for name in ("number", "time", "path", "kind")} | {"by": batch["person"]}
        about |= {"labelled_before": batch["n_labelled"], "out": n_open[batch["number"]], "scored": int(own.sum())}
        batches.append(about | {"micro_f1": micro_f1(scored_y[own], suggested[own]) if own.any() else None})

    recent = slice(-min(WINDOW, max(len(scored) // 2, 2 * FEWEST)), None)
    arrays = scored_y[recent], suggested[recent], forecasts[:, recent]
    return answer_counts(answers, ledger.n_items) | {
        "out": len({handout.item for handout in handouts if handout.is_out}),
        "one_tag_each": answers.has_one_tag_each,
        "tags": by_tag,
        "never_seen": [tag for tag in tags.names if not by_tag[tag]["yes"]],
        "batches": batches,
        "teacher": ledger.guesses.summary(),
        "checks": ledger.checks.summary(),
        "agreement": agreement_of(answers),
        "quality": _quality(*arrays, len(y)) if max(len(y), len(arrays[0])) >= FEWEST else None,
    }


def answer_counts(answers: Answers, n_items: int) -> dict[str, Any]:
    """How many of the items are in each state."""
    states = Counter(answers.states.values())
    return {
        "pool": n_items - states[REMOVED],
        "labelled": int((answers.is_whole & ~answers.is_audit).sum()),
        "partly_labelled": int((~answers.is_whole).sum()),
        "audited": int((answers.is_audit & answers.is_whole).sum()),
        "postponed": states[POSTPONED],
        "removed": states[REMOVED],
        "disputed": int(answers.is_disputed.any(1).sum()),
        "breaking_groups": int(answers.is_broken.any(1).sum()),
    }


def agreement_of(answers: Answers) -> dict[str, Any] | None:
    """Between named people's own answers, whatever was settled later. It is None if no item has two."""
    own = [answer for answer in answers.all if answer.person and not answer.settles and answer.item in answers.standing]
    latest = {(answer.item, answer.person): answer for answer in own}
    whole = {(answer.item, answer.person) for answer in own if not answer.is_partial}
    n_people = Counter(item for item, _ in latest)
    shared = {key: answer for key, answer in latest.items() if n_people[answer.item] > 1}
    if not shared:
        return None
    items = np.array([item for item, _ in shared])
    people = np.array([person for _, person in shared], object)
    is_whole = np.array([key in whole for key in shared])
    return agreement(items, people, answers.labels(list(shared.values())), is_whole, answers.tags.names)


def tag_counts(y: np.ndarray) -> list[dict[str, int]]:
    counts = np.stack([(y == 1).sum(0), (y == 0).sum(0), np.isnan(y).sum(0)], axis=1).tolist()
    return [dict(zip(("yes", "no", "unknown"), row, strict=True)) for row in counts]


def progress(ledger: Ledger, most_points: int = 10) -> list[dict[str, float]]:
    """Micro F1 of the suggestions over stretches of the work, with the number of answers halfway through each."""
    scored, place = _scored(ledger), {item: n for n, item in enumerate(ledger.answers.items[~ledger.answers.is_audit])}
    scored = sorted((handout for handout in scored if handout.item in place), key=lambda handout: place[handout.item])
    if not (n_points := min(len(scored) // FEWEST, most_points)):
        return []
    y, suggested, _ = _arrays(scored, ledger.answers)
    return [
        {"answers": place[scored[rows[len(rows) // 2]].item], "value": micro_f1(y[rows], suggested[rows])}
        for rows in np.array_split(np.arange(len(scored)), n_points)
    ]


def _scored(ledger: Ledger) -> list[Handout]:
    """The answered handouts that had forecasts. Of an item that went out twice, the later one counts."""
    latest = {h.item: h for h in ledger.handouts if h.forecasts and h.item in ledger.answers.standing}
    return sorted(latest.values(), key=lambda handout: handout.batch)


def _arrays(handouts: list[Handout], answers: Answers) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The answers and suggestions, (n, L), and the forecasts, (3, n, L). Tags that came later count as unknown."""
    tags, row_of = answers.tags, {item: row for row, item in enumerate(answers.items.tolist())}
    suggested = tags.labels(handout.suggested for handout in handouts)
    y = np.where(np.isnan(suggested), np.nan, answers.y[[row_of[handout.item] for handout in handouts]])
    forecasts = np.zeros((3, len(handouts), len(tags.stored)))
    for row, handout in enumerate(handouts):
        forecasts[:, row, : len(handout.suggested)] = np.frombuffer(handout.forecasts or b"", "<f4").reshape(3, -1)
    return y, tags.scheme.implied(suggested) == 1, tags.highest(forecasts)


def _next_gain(y: np.ndarray, suggested: np.ndarray, forecasts: np.ndarray, n_labelled: int) -> dict[str, float]:
    """What 100 more answers are likely to add to micro F1, which grows about as the logarithm of their number.

    The slope is what the later half of the answers gained on these rows, drawn toward what is usual.
    """
    known = np.flatnonzero(~np.isnan(y))
    n_given = max(int(suggested.flat[known].sum()), 1)  # both models give as many tags
    later, earlier = (p >= np.sort(p.flat[known])[-n_given] if len(known) else suggested for p in forecasts[:2])
    draws = np.random.default_rng(0).integers(len(y), size=(N_RESAMPLES, len(y)))
    slopes = np.array([micro_f1(y[rows], later[rows]) - micro_f1(y[rows], earlier[rows]) for rows in draws]) / np.log(2)
    weight = SLOPE_SPREAD**2 / (SLOPE_SPREAD**2 + CARRIED_OVER**2 * slopes.var() + MISFIT**2)
    slope = max(USUAL_SLOPE + weight * (CARRIED_OVER * slopes.mean() - USUAL_SLOPE), 0)
    return _gain(slope, SLOPE_SPREAD * np.sqrt(1 - weight), n_labelled)


def _gain(slope: float, spread: float, n_labelled: int) -> dict[str, float]:
    growth = np.log1p(100 / max(n_labelled, FEWEST))
    value = slope * growth
    margin = 1.65 * np.hypot(growth * spread, CHANCE)
    return {"value": float(value), "low": float(value - margin), "high": float(value + margin)}


def within_room(quality: dict[str, Any], score: dict[str, Any], n_labelled: int) -> dict[str, Any]:
    """`next_100` and its verdict, given an audit's micro F1. What that lacks of 1 falls at best as 1 / answers."""
    gain = quality["next_100"]
    value = min(gain["value"], (1 - score["value"]) * 100 / (n_labelled + 100))
    high = max(min(gain["high"], 1 - score["low"]), value)
    low = gain["low"] - (gain["value"] - value)
    verdict = "little" if value < WORTHWHILE else quality["more_labels_help"]
    return {"next_100": {"value": value, "low": low, "high": high}, "more_labels_help": verdict}


def _quality(y: np.ndarray, suggested: np.ndarray, forecasts: np.ndarray, n_labelled: int) -> dict[str, Any]:
    """With too few scored rows, as after an import, it has only what is usual for that many answers."""
    if len(y) < FEWEST:
        gain = _gain(USUAL_SLOPE, SLOPE_SPREAD, n_labelled)
        verdict = "little" if gain["value"] < WORTHWHILE else "yes"
        return {"scored": len(y), **dict.fromkeys(FIGURES), "next_100": gain, "more_labels_help": verdict, "bias": BIAS}
    loss, earlier_loss, frequency_loss = (row_losses(y, p) for p in forecasts)

    def figures(rows: np.ndarray) -> dict[str, float]:
        scores = evaluate(y[rows], forecasts[0, rows])
        return {
            "suggestions_f1": micro_f1(y[rows], suggested[rows]),
            **{name: scores[name] for name in ("macro_auc", "micro_ap", "log_loss")},
            "gain_over_frequency": 1 - loss[rows].sum() / max(frequency_loss[rows].sum(), 1e-9),
            "gain_from_doubling": 1 - loss[rows].sum() / max(earlier_loss[rows].sum(), 1e-9),
        }

    estimates = _with_intervals(figures, len(y))
    gain = _next_gain(y, suggested, forecasts, n_labelled)
    is_learning = estimates["gain_over_frequency"]["high"] > 0
    verdict = "little" if gain["value"] < WORTHWHILE else "yes" if is_learning else "unclear"
    return {"scored": len(y), **estimates, "next_100": gain, "more_labels_help": verdict, "bias": BIAS}


def _with_intervals(figures: Callable[[np.ndarray], dict[str, float]], n: int) -> dict[str, Any]:
    """95% intervals, by resampling the n rows. A figure that the answers do not decide is None."""
    draws = [figures(rows) for rows in np.random.default_rng(0).integers(n, size=(N_RESAMPLES, n))]
    result: dict[str, Any] = {}
    for name, value in figures(np.arange(n)).items():
        if np.isnan(value):
            result[name] = None
        else:
            low, high = np.nanpercentile([draw[name] for draw in draws], [2.5, 97.5]).tolist()
            result[name] = {"value": float(value), "low": low, "high": high}
    return result
