"""The items that match some filters, a page at a time."""

from bisect import bisect_left
from typing import Any

import numpy as np

from b2m_torch.io.table import folded
from b2m_torch.labelling.learning.informative import likeness
from b2m_torch.labelling.learning.passages import passages_to_show
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.live.cards import shown, verdict_ids
from b2m_torch.labelling.live.offers import MOST_AT_ONCE, Filters
from b2m_torch.labelling.store.queries import AUDIT, POSTPONED

LONGEST, LEAD = 600, 50  # characters of a cell, and before the phrase in it


def browse(snapshot: Snapshot, filters: Filters) -> dict[str, Any]:
    answers, tags = snapshot.answers, snapshot.tag_set
    found, row_of = _matching(snapshot, filters), {item: row for row, item in enumerate(answers.items.tolist())}
    page, items = found[max(filters.offset, 0) :][: filters.size], []
    likely: Any = snapshot.decide(page, snapshot.known(page)).tags if len(page) else []
    passages = _passages(snapshot, page, filters)
    for item, guess, (_, cells) in zip(page.tolist(), likely, snapshot.features.items(page).iterrows(), strict=True):
        row, state = row_of.get(item), answers.states.get(item, "")
        y = np.full(len(tags.names), np.nan) if row is None else answers.said[row]
        about = {
            "position": item,
            "state": state,
            "seen": [said.number for said in answers.standing.get(item, {}).values()],
            "by": answers.authors(item),
            "given": verdict_ids(tags, y)["present"],
            "is_complete": not np.isnan(y).any(),
            "disputed": [] if row is None else verdict_ids(tags, answers.is_disputed[row])["present"],
            "suggested": [] if state == AUDIT else verdict_ids(tags, guess & np.isnan(y))["present"],
        }
        card = shown(cells, snapshot.features.layout)
        fields = [own | excerpt(own["value"], filters.phrase) for own in card["fields"]]
        if item in passages:
            quote = {"name": "", "value": "Model's choice: ", "match": passages[item], "is_text": True}
            fields = [quote, *(own for own in fields if not own["is_text"])]
        items.append(card | about | {"fields": fields})
    return {"total": len(found), "page_size": filters.size, "most_at_once": MOST_AT_ONCE, "items": items}


def _passages(snapshot: Snapshot, items: np.ndarray, filters: Filters) -> dict[int, str]:
    """Where long texts are listed for a tag, each is shown by its passage, since its opening would say nothing."""
    if filters.tag is None or filters.phrase.strip() or not len(items):
        return {}
    wanted = np.zeros((len(items), len(snapshot.scheme.names)), bool)
    wanted[:, snapshot.tag_set.today_of(filters.tag)] = True
    table = passages_to_show(snapshot, items, wanted)
    return dict(zip(items[table["item"]].tolist(), table["text"], strict=True))


def excerpt(text: str, phrase: str) -> dict[str, str]:
    """The text's start or, if it has the phrase, the `value` before that, the `match` and the `rest`."""
    wanted = folded(phrase)
    if not wanted or (place := folded(text).find(wanted)) < 0:
        return {"value": text[:LONGEST]}
    # Folding changes lengths, so look for the beginnings of the text that fold to these lengths.
    after_first, end = (
        bisect_left(range(len(text)), n, key=lambda n: len(folded(text[:n]))) for n in (place + 1, place + len(wanted))
    )
    start = after_first - 1
    lead = text[:start] if start <= LEAD else f"…{text[start - LEAD : start].split(' ', 1)[-1]}"
    return {"value": lead, "match": text[start:end], "rest": text[end : end + LONGEST]}


def _matching(snapshot: Snapshot, filters: Filters) -> np.ndarray:
    """In the pool's order, or else the most alike first, or the likeliest to have the tag."""
    answers, found = snapshot.answers, snapshot.features.present
    of_source = {
        "person": answers.items,
        "model": np.setdiff1d(found, answers.items[~np.isnan(answers.y).any(1)]),
        "audit": answers.items[answers.is_audit],
        "disputed": answers.items[answers.needs_review],
        "postponed": [item for item, state in answers.states.items() if state == POSTPONED],
    }
    if filters.source:
        found = np.intersect1d(found, np.array(of_source[filters.source], np.int64))
    if filters.person is not None:
        found = found[np.isin(found, list(answers.items_by_person().get(filters.person, ())))]
    if filters.phrase.strip():
        found = found[snapshot.features.with_phrase(filters.phrase)[found]]
    if filters.tag is not None and len(found):
        found = _with_tag(snapshot, found, snapshot.tag_set.today_of(filters.tag), filters.source)
    if filters.like is not None:
        alike = likeness(snapshot, snapshot.features.position(filters.like), found)
        found = found[np.argsort(-alike, kind="stable")]
    return found


def _with_tag(snapshot: Snapshot, items: np.ndarray, tag: int, source: str) -> np.ndarray:
    """Those to which a person gave it, and then those to which the model gives it."""
    said = snapshot.answers.of(items)[:, tag]
    given, undecided = items[said == 1], items[np.isnan(said)]
    if source in ("person", "audit") or not len(undecided):
        return given[:0] if source == "model" else given
    p, is_likely, _ = snapshot.tagger.decider(snapshot.probabilities(undecided), snapshot.known(undecided))
    order = np.argsort(-p[:, tag], kind="stable")
    likely = undecided[order][is_likely[order, tag]]
    return likely if source == "model" else np.concatenate([given, likely])
