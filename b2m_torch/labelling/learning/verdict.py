"""How much of the teacher is worth paying for, as the audit measures it."""

from typing import Any

import numpy as np

from b2m_torch.errors import InputError
from b2m_torch.evaluation.audit import scores
from b2m_torch.features.vector_cache import digests
from b2m_torch.labelling.learning.asking import Asker
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.store import teachers
from b2m_torch.labelling.store.database import transaction
from b2m_torch.predictor.predictor import Predicted
from b2m_torch.predictor.standing import with_ancestors
from b2m_torch.tagger.cascade import most_in_doubt

SHARES = {"Student alone": 0.0, "LLM on 10%": 0.1, "LLM on 30%": 0.3, "LLM on 50%": 0.5, "Both on all": 1.0}
FEWEST_ITEMS = 20
CLOSE = 0.02  # in micro F1: what counts as just as good
N_RESAMPLES = 1000


def verdict(snapshot: Snapshot, teacher: Any) -> dict[str, Any]:
    """With no teacher, it goes by the stored replies of the last one, and sends nothing."""
    audit, tagger = snapshot.ledger.audit, snapshot.tagger
    if len(audit.items) < FEWEST_ITEMS:
        raise InputError(f"A verdict needs an audit of at least {FEWEST_ITEMS} items, and is firm from about 200.")
    guesses, cost = _guesses(snapshot, audit.items, teacher)
    p = tagger.predictor.unguessed(snapshot.cases(audit.items))
    ways = {}
    for name, share in SHARES.items():
        is_asked = np.isin(np.arange(len(p)), most_in_doubt(p, round(share * len(p))))
        scores_asked = np.where(is_asked[:, None], guesses, np.nan)
        helped = tagger.predictor.helped(Predicted.unhelped(p), cost["name"], scores_asked)
        ways[name] = share, tagger.decider(helped.p).tags
    ways["LLM alone"] = 1.0, with_ancestors(guesses, tagger.scheme) >= 0.75
    rows = [
        {"way": name, "share": share, **scores(audit.y, given, [])["overall"]}
        | {
            name: round(1000 * share * cost[name] / cost["items"]) if cost["items"] else None
            for name in ("calls", "tokens")
        }
        for name, (share, given) in ways.items()
    ]
    gaps = int(np.isnan(guesses).all(1).sum())
    words = _in_words(audit.y, {name: given for name, (_, given) in ways.items()})
    words += f" The LLM gave no guess for {gaps:,} of the items, which counts against it." * bool(gaps)
    return {"items": len(p), "teacher": cost["name"], "ways": rows, "in_words": words}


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


def _in_words(y: np.ndarray, ways: dict[str, np.ndarray]) -> str:
    """The cheapest way that is close to the best. Resampling in pairs is sharper than two intervals."""
    weights = np.random.default_rng(0).multinomial(len(y), np.full(len(y), 1 / len(y)), N_RESAMPLES)
    weights[0] = 1  # the audit itself
    f1 = {
        name: 2
        * (weights @ (given & (y == 1)).sum(1))
        / (weights @ ((given & ~np.isnan(y)).sum(1) + (y == 1).sum(1))).clip(1)
        for name, given in ways.items()
    }
    best = max(f1, key=lambda name: f1[name][0])
    enough = next(name for name in f1 if f1[name][0] >= f1[best][0] - CLOSE)
    if enough == best:
        return f"“{best}” does best, and nothing cheaper comes within {CLOSE} of its F1."
    low, high = np.quantile(behind := f1[best] - f1[enough], [0.025, 0.975])
    gap = f"its F1 is {behind[0]:.3f} below the best, “{best}” ({low:.3f} to {high:.3f})"
    return (
        f"“{enough}” is enough: {gap}."
        if high <= 2 * CLOSE
        else f"“{enough}” seems enough: {gap}. A larger audit would tell."
    )
