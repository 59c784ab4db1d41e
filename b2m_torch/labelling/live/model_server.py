"""Fits, suggests and picks for an open project. In a worker, it keeps the features and the model in memory."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from b2m_torch.io.tag_cells import IGNORED
from b2m_torch.labelling.learning import picking, reviewing
from b2m_torch.labelling.learning.explaining import explain
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.live import browsing, check_cards
from b2m_torch.labelling.live.offered_passages import spans, with_passages
from b2m_torch.labelling.live.offers import Filters, Mode, Offer
from b2m_torch.labelling.live.places import Span
from b2m_torch.labelling.sheets.handing_out import Batch
from b2m_torch.labelling.store.queries import AUDIT
from b2m_torch.predictor.cross_validation import N_FOLDS
from b2m_torch.predictor.evidence import Evidence

N_PICKS = 50
MOST_OFFERS = 600
NEIGHBOUR_LENGTH = 600  # characters of a like item, of which the page shows two lines
HEADROOM = 4  # a queue holds this many times what was taken from the last one


class ModelServer:
    def __init__(self, folder: Path, device: str = "cpu") -> None:
        self._folder, self._device = folder, device
        self._latest: Snapshot | None = None
        self._learned: Evidence | None = None  # behind the last quick fit

    def learn(self, ready: dict[Mode, list[Offer]]) -> tuple[int, dict[Mode, list[Offer]]]:
        """Fit all answers. Gives their number, and the offers with new suggestions."""
        snapshot, renewed = self._quick(may_lag=False), {}
        _ = snapshot.tagger
        for mode, offers in ready.items():
            if offers and not _is_gone(snapshot, mode):
                rows = np.array([offer.item for offer in offers])
                fresh = _offers(snapshot, picking.batch_of(snapshot, rows, mode.kind, _tag(snapshot, mode)))
                fresh = with_passages(snapshot, fresh[::-1])[::-1]  # a queue has its best offer last
                pairs = zip(fresh, offers, strict=True)  # an item that has changed meanwhile must not look free
                renewed[mode] = [new._replace(state=old.state, n_answers=old.n_answers) for new, old in pairs]
        return len(snapshot.labelled), renewed

    def pick(self, mode: Mode, n_taken: int, passed: set[int]) -> list[Offer]:
        """The best first."""
        size = min(max(HEADROOM * n_taken, 2 * N_PICKS), MOST_OFFERS)
        snapshot = self._quick()
        return with_passages(snapshot, _picked(snapshot, mode, size, passed))

    def suggest(self, item: int) -> Offer:
        snapshot = self._quick()
        return with_passages(snapshot, _offers(snapshot, picking.batch_of(snapshot, np.array([item]), "search")))[0]

    def passages(self, item: int) -> dict[int, Span]:
        """Of all tags."""
        snapshot = self._quick()
        return spans(snapshot, np.array([item]), np.ones((1, len(snapshot.scheme.names)), bool))[0]

    def explain(self, item_id: str, tags: list[int]) -> list[dict[str, Any]]:
        snapshot = self._quick()
        item = snapshot.features.position(item_id)
        if snapshot.answers.states.get(item) == AUDIT:
            return []
        reasons = explain(snapshot, item, [snapshot.tag_set.today_of(tag) for tag in tags])
        for reason in reasons:
            for near in reason["nearest"]:
                near["text"] = near["text"][:NEIGHBOUR_LENGTH]
        return reasons

    def browse(self, filters: Filters) -> dict[str, Any]:
        return browsing.browse(self._quick(), filters)

    def checks(self, precision: float, to_check: bool) -> dict[str, Any]:
        return check_cards.next_cards(self._now(), precision, to_check=to_check)

    def _now(self) -> Snapshot:
        """With the model that the commands have."""
        self._latest = Snapshot.of(self._folder, self._device, self._latest)
        return self._latest

    def _quick(self, *, may_lag: bool = True) -> Snapshot:
        """With the model that suggests and picks. Only `learn` waits for a fit of it."""
        learned = self._learned if may_lag else None
        self._latest = Snapshot.of(self._folder, self._device, self._latest, is_quick=True, learned=learned)
        if self._latest.scheme.names and len(self._latest.features.present):
            self._learned = self._latest.learned
        return self._latest


def _picked(snapshot: Snapshot, mode: Mode, size: int, passed: set[int]) -> list[Offer]:
    if _is_gone(snapshot, mode):
        return []
    if mode.kind == "review":
        offers = _to_review(snapshot, size + len(passed))
    else:
        tag = _tag(snapshot, mode)
        request = (
            picking.Request(N_PICKS, n_spare=size - N_PICKS, quotes=False)
            if tag is None
            else picking.Request(size + len(passed), tag=snapshot.scheme.names[tag], quotes=False)
        )
        try:
            offers = _offers(snapshot, picking.next_batch(snapshot, request))
        except picking.NothingLeft:
            return []
    return [offer for offer in offers if offer.item not in passed]


def _to_review(snapshot: Snapshot, n: int) -> list[Offer]:
    has_doubts = snapshot.answers.needs_review.any() or len(snapshot.ledger.audit.unsure)
    if len(snapshot.labelled) < N_FOLDS and not has_doubts:
        return []
    doubts = reviewing.find_doubts(snapshot, n)
    out = {handout.item for handout in snapshot.handouts if handout.is_out}
    offers = _offers(snapshot, picking.batch_of(snapshot, doubts.items, "review"))
    return [
        offer._replace(doubt=doubt, doubted=snapshot.tag_set.positions[is_doubted.argmax()])
        for offer, doubt, is_doubted in zip(offers, doubts.in_words, doubts.is_doubted, strict=True)
        if offer.item not in out
    ]


def _offers(snapshot: Snapshot, batch: Batch) -> list[Offer]:
    tags, n_answers = snapshot.tag_set, Counter(answer.item for answer in snapshot.answers.all)
    n_learned = len(snapshot.learned.answered.places)
    p = [None] * len(batch.rows) if batch.probabilities is None else tags.spread(batch.probabilities).tolist()
    offers = [
        Offer(*handout, own, n_learned, snapshot.answers.states.get(handout[0], ""), n_answers[handout[0]])
        for handout, own in zip(batch.handouts(tags), p, strict=True)
    ]
    if batch.probabilities is None and batch.kind != "review":  # the model has nothing to go by yet
        return offers
    return [offer if offer.state == AUDIT else offer._replace(passages={}) for offer in offers]


def _is_gone(snapshot: Snapshot, mode: Mode) -> bool:
    return mode.tag is not None and dict(enumerate(snapshot.tag_set.today)).get(mode.tag, IGNORED) == IGNORED


def _tag(snapshot: Snapshot, mode: Mode) -> int | None:
    return None if mode.tag is None else snapshot.tag_set.today_of(mode.tag)
