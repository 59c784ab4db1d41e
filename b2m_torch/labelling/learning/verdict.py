"""How much of the teacher is worth paying for, as the audit measures it."""

from typing import Any, NamedTuple

import numpy as np

from b2m_torch.errors import InputError, how
from b2m_torch.evaluation.audit import scores
from b2m_torch.features.vector_cache import digests
from b2m_torch.labelling.learning.asking import Asker
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.store import teachers
from b2m_torch.labelling.store.database import transaction
from b2m_torch.predictor.predictor import Predicted
from b2m_torch.predictor.standing import with_ancestors
from b2m_torch.tagger.cascade import most_in_doubt

FEWEST_ITEMS = 20
CLOSE = 0.02  # in micro F1: what counts as just as good
N_RESAMPLES = 1000


class Way(NamedTuple):
    """A way to tag items, and so a row of the verdict."""

    way: str  # its name for programs
    name: str  # and for people
    share: float  # of the items that the LLM is asked about
    in_words: str
    can_run: bool = True  # as `predict` with this share


def _on_some(share: float) -> Way:
    name = f"LLM on {share:.0%}"
    words = f"Your model tags every item, and gets the LLM's help with the {share:.0%} that it is least sure of."
    return Way(name, name, share, words)


MIXES = (
    Way("Student alone", "Model alone", 0.0, "Your model tags every item from what it has learned. It costs nothing."),
    *map(_on_some, (0.1, 0.3, 0.5)),
    Way("Both on all", "LLM on every item", 1.0, "Your model weighs the LLM's guess with its own, for every item."),
)
LLM_ALONE = Way("LLM alone", "LLM alone", 1.0, "The LLM's guesses as they come, for comparison only.", can_run=False)


def audited_items(snapshot: Snapshot) -> np.ndarray:
    """The items that a verdict rests on."""
    items = snapshot.ledger.audit.items
    if len(items) < FEWEST_ITEMS:
        advice = how("", " Answer some on the Label screen, under Audit.")
        raise InputError(
            f"A verdict needs an audit of at least {FEWEST_ITEMS} items, and is firm from about 200.{advice}"
        )
    return items


def verdict(snapshot: Snapshot, teacher: Any) -> dict[str, Any]:
    """With no teacher, it goes by the stored replies of the last one, and sends nothing."""
    guesses, cost = _guesses(snapshot, audited_items(snapshot), teacher)
    audit, tagger = snapshot.ledger.audit, snapshot.tagger
    p = tagger.predictor.unguessed(snapshot.cases(audit.items))
    ways = {}
    for way in MIXES:
        is_asked = np.isin(np.arange(len(p)), most_in_doubt(p, round(way.share * len(p))))
        scores_asked = np.where(is_asked[:, None], guesses, np.nan)
        helped = tagger.predictor.helped(Predicted.unhelped(p), cost["name"], scores_asked)
        ways[way] = tagger.decider(helped.p).tags
    ways[LLM_ALONE] = with_ancestors(guesses, tagger.scheme) >= 0.75
    rows = [
        way._asdict()
        | scores(audit.y, given, [])["overall"]
        | {
            name: round(1000 * way.share * cost[name] / cost["items"]) if cost["items"] else None
            for name in ("calls", "tokens")
        }
        for way, given in ways.items()
    ]
    gaps = int(np.isnan(guesses).all(1).sum())
    enough, words = _enough(audit.y, ways)
    words += f" The LLM gave no guess for {gaps:,} of the items, which counts against it." * bool(gaps)
    return {"items": len(p), "teacher": cost["name"], "ways": rows, "enough": enough.way, "in_words": words}


def _guesses(snapshot: Snapshot, items: np.ndarray, teacher: Any) -> tuple[np.ndarray, dict[str, Any]]:
    """The teacher's guesses for these items, and what it has cost so far."""
    current = snapshot.guesses.current
    number = current["number"] if current else None
    if teacher is not None:
        (asker := Asker(snapshot, teacher)).about(items)
        number = asker.number
    with transaction(snapshot.features.folder) as store:
        replies = teachers.replies_of(store, number)
        cost = store.execute("SELECT name, calls, tokens, items FROM teachers WHERE number = ?", (number,)).fetchone()
    keys = digests(snapshot.features.outgoing[items].tolist()).tolist()
    if n_lacking := sum(key not in replies for key in keys):
        raise InputError(
            f"The teacher has yet to be asked about {n_lacking:,} of the audit's items. Name it, and it will be."
        )
    guesses = teachers.guesses_among(replies, keys, len(snapshot.scheme.names))
    return guesses, dict(zip(("name", "calls", "tokens", "items"), cost, strict=True))


def _enough(y: np.ndarray, ways: dict[Way, np.ndarray]) -> tuple[Way, str]:
    """The cheapest way that is close to the best, and why. Resampling in pairs is sharper than two intervals."""
    weights = np.random.default_rng(0).multinomial(len(y), np.full(len(y), 1 / len(y)), N_RESAMPLES)
    weights[0] = 1  # the audit itself
    f1 = {
        way: 2
        * (weights @ (given & (y == 1)).sum(1))
        / (weights @ ((given & ~np.isnan(y)).sum(1) + (y == 1).sum(1))).clip(1)
        for way, given in ways.items()
    }
    best = max(f1, key=lambda way: f1[way][0])
    enough = next(way for way in f1 if f1[way][0] >= f1[best][0] - CLOSE)
    if enough == best and not best.share:
        return enough, f"“{best.name}” does best, so there is no need to pay the LLM for tagging."
    if enough == best:
        return enough, f"“{best.name}” does best, and nothing cheaper comes within {CLOSE} of its F1."
    low, high = np.quantile(behind := f1[best] - f1[enough], [0.025, 0.975])
    gap = f"its F1 is {behind[0]:.3f} below the best, “{best.name}” ({low:.3f} to {high:.3f})"
    if high <= 2 * CLOSE:
        return enough, f"“{enough.name}” is enough: {gap}."
    return enough, f"“{enough.name}” seems enough: {gap}. A larger audit would tell."
