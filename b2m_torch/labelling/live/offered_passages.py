"""Passages that are found before a card is asked for, so that it comes with them. The page asks for any other."""

import numpy as np

from b2m_torch.labelling.learning.passages import passages_to_show
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.live.offers import Offer
from b2m_torch.labelling.live.places import Span

N_READY = 25  # offers; they are renewed after each answer, so few are taken in between
MOST_TAGS = 100  # of an offer, the likeliest


def with_passages(snapshot: Snapshot, offers: list[Offer]) -> list[Offer]:
    """The offers, of which the best come first, with the passages of those that will be taken soon."""
    soon = [offer for offer in offers[:N_READY] if offer.passages is not None]
    if not soon:
        return offers
    wanted = np.zeros((len(soon), len(snapshot.scheme.names)), bool)
    for row, offer in enumerate(soon):
        p = snapshot.tag_set.highest(np.array(offer.probabilities)) if offer.probabilities else wanted[row] * 0
        wanted[row, np.argsort(-p, kind="stable")[:MOST_TAGS]] = True
    items = [offer.item for offer in soon]
    found = dict(zip(items, ready_spans(snapshot, np.array(items), wanted), strict=True))
    return [offer._replace(passages=found.get(offer.item, offer.passages)) for offer in offers]


def ready_spans(snapshot: Snapshot, items: np.ndarray, wanted: np.ndarray) -> list[dict[int, Span]]:
    """As `spans`, but none in a pool of short texts. Its passages have no features, and those would take long."""
    if snapshot.features.passages is None:
        return [{} for _ in items]
    return spans(snapshot, items, wanted)


def spans(snapshot: Snapshot, items: np.ndarray, wanted: np.ndarray) -> list[dict[int, Span]]:
    """For each item, the best passage of each tag that is `wanted`, (M, L), by the tag's stored position."""
    positions = dict(zip(snapshot.scheme.names, snapshot.tag_set.positions, strict=True))
    found: list[dict[int, Span]] = [{} for _ in items]
    table = passages_to_show(snapshot, items, wanted)
    for row, tag, start, end in table[["item", "tag", "start", "end"]].itertuples(index=False):
        found[row][positions[tag]] = (start, end)
    return found
