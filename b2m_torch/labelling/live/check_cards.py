"""Checks for the page. None is held for anyone, so a tab that is closed or left open leaves no gap in the sample."""

import random
from typing import Any

from b2m_torch.labelling.claims import advice, checking
from b2m_torch.labelling.claims.judged import Judged
from b2m_torch.labelling.claims.promises import claim_of, under_promise
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.live.cards import shown, version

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
    cards = [
        shown(cells.iloc[row], snapshot.features.layout)
        | {"question": {"key": str(own.key), "tag": snapshot.tag_set.positions[own.tag], "p": own.probability}}
        for row, own in enumerate(questions[:N_CARDS])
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
