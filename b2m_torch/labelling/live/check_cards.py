"""Checks for the page. None is held for anyone, so a tab that is closed or left open leaves no gap in the sample."""

import random
from typing import Any

import numpy as np

from b2m_torch.labelling.claims import advice, checking
from b2m_torch.labelling.claims.judged import Judged
from b2m_torch.labelling.claims.promises import claim_of, under_promise
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.live.cards import version, with_places
from b2m_torch.labelling.live.offered_passages import ready_spans
from b2m_torch.labelling.live.places import Span
from b2m_torch.labelling.store.checks import Question
from b2m_torch.labelling.store.queries import AUDIT

N_CARDS = 20
PLANNED = 200  # checks that a person is taken to have the patience for, which says where to aim them


def next_cards(snapshot: Snapshot, precision: float, *, to_check: bool) -> dict[str, Any]:
    """The next few questions, and where the promise stands. A card's `question` comes back with its verdict."""
    judged, p = Judged(snapshot), snapshot.pool_predicted.p
    claim = claim_of(judged, precision)
    outlook = advice.of_pool(judged, precision, claim)
    decisions, _ = under_promise(judged, p, precision, claim)
    try:
        questions, cells = checking.of_pool(
            judged, p, max(PLANNED - outlook.n_checked, PLANNED // 2), precision, to_check=to_check
        )
    except checking.NothingToCheck:
        questions = []
    questions = questions[:N_CARDS]
    items = np.array([snapshot.features.position(own.item_id) for own in questions], np.int64)
    spans = _spans(snapshot, items, questions)
    cards = [
        with_places(cells.iloc[row], snapshot.features.layout, spans[row])
        | {"position": int(items[row])}
        | {"question": {"key": str(own.key), "tag": snapshot.tag_set.positions[own.tag], "p": own.probability}}
        for row, own in enumerate(questions)
    ]
    if not to_check:
        random.shuffle(cards)  # so that two people seldom have the same one
    return outlook._asdict() | {
        "cards": cards,
        "tags_version": version(snapshot.tag_set),
        "n_out": len(snapshot.ledger.checks.out),
        "accepted": int((decisions.tags & judged.is_open[snapshot.features.present]).sum()),
        "to_check": int(decisions.to_check.sum()),
        "is_vouched": claim is not None and claim.n_accepted > 0,
    }


def _spans(snapshot: Snapshot, items: np.ndarray, questions: list[Question]) -> list[dict[int, Span] | None]:
    """The passage of the tag that each asks about. An audit's item gets none."""
    wanted = np.array([own.tag for own in questions])[:, None] == np.arange(len(snapshot.scheme.names))
    found = zip(items.tolist(), ready_spans(snapshot, items, wanted), strict=True)
    return [None if snapshot.answers.states.get(item) == AUDIT else spans for item, spans in found]
