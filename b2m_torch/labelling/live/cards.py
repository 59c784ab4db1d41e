"""Items and tags as plain values for the page. A tag's id is its stored position."""

import zlib
from typing import Any

import numpy as np
import pandas as pd

from b2m_torch.data.texts import readable
from b2m_torch.items.layout import Layout
from b2m_torch.labelling.live.offers import Offer
from b2m_torch.labelling.live.places import Span, is_long, placed
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.labelling.store.queries import Store
from b2m_torch.labelling.store.tag_set import TagSet


def card(store: Store, offer: Offer, kind: str, person: str) -> dict[str, Any]:
    """All that is needed to answer one item."""
    tags = store.tags()
    (suggested,) = tags.labels([offer.suggested])
    p = offer.probabilities and offer.probabilities + [0.0] * (len(tags.stored) - len(offer.probabilities))
    return with_places(store.items([offer.item]).iloc[0], store.layout(), offer.passages) | {
        "kind": kind,
        "position": offer.item,
        "question": None if offer.question is None else tags.positions[max(tags.today[offer.question], 0)],
        "suggested": None if np.isnan(suggested).all() else verdict_ids(tags, suggested)["present"],
        "probabilities": p and dict(zip(tags.positions, tags.highest(np.array(p)).round(4).tolist(), strict=True)),
        "learned_from": offer.n_learned,
        "doubt": offer.doubt,
        "doubted": offer.doubted,
        **standing(store, offer.item, person, settles=kind == "review"),
    }


def standing(store: Store, item: int, person: str, *, settles: bool) -> dict[str, Any]:
    """The part of a card that answers change. Only one that `settles`, or is settled, shows what others have said."""
    answers = Answers(store, [item])
    tags, people, is_whole = answers.tags, answers.standing.get(item, {}), answers.is_whole.any()
    settles = settles or answers.settlement(item) is not None
    given = answers.as_seen_by(item, person, settles=settles or not is_whole)
    (y,) = tags.scheme.implied(tags.labels([given]))
    return {
        "settles": settles,
        "seen": [said.number for said in people.values()],
        "given": verdict_ids(tags, y) if given and is_whole else None,
        "singly": None
        if is_whole
        else {"present": verdict_ids(tags, y)["present"], "absent": verdict_ids(tags, 1 - y)["present"]},
        "others": [
            {"by": " and ".join(said.authors)} | verdict_ids(tags, answers.labels([said])[0])
            for said in people.values()
            if settles
        ],
        "disputed": verdict_ids(tags, np.logical_and(answers.is_disputed.any(0), settles))["present"],
        "tags_version": version(tags),
    }


def shown(cells: pd.Series, layout: Layout) -> dict[str, Any]:
    fields = [
        {
            "name": name,
            "value": readable(value) if name in layout.text_columns else value,
            "is_text": name in layout.text_columns,
        }
        for name, value in cells.items()
        if value != "" and name != layout.image_column
    ]
    return {"id": cells.name, "fields": fields, "has_image": bool(layout.image_column)}


def with_places(cells: pd.Series, layout: Layout, spans: dict[int, Span] | None) -> dict[str, Any]:
    """The item as it is `shown`, with its `passages` by tag. They are None for a short text, or with no spans."""
    item = shown(cells, layout)
    if spans is None or not is_long(item["fields"], layout.text_columns):
        return item | {"passages": None}
    return item | {"passages": placed(spans, item["fields"], layout.text_columns)}


def verdict_ids(tags: TagSet, y: np.ndarray) -> dict[str, list[int]]:
    """Of one item's labels, (L,)."""
    ids = np.array(tags.positions)
    return {"present": ids[y == 1].tolist(), "unsure": ids[np.isnan(y)].tolist()}


def tag_list(tags: TagSet) -> dict[str, Any]:
    scheme, ids = tags.scheme, dict(zip(tags.names, tags.positions, strict=True))
    listed = [
        {"id": ids[name], "name": name, "description": text}
        | {"parent": ids.get(scheme.parents.get(name, "")), "group": scheme.group_of.get(name)}
        for name, text in scheme.descriptions.items()
    ]
    merged = {position: tag.merged_into for position, tag in enumerate(tags.stored) if tag.merged_into is not None}
    return {"tags": listed, "merged": merged, "n_tags": len(tags.stored), "tags_version": version(tags)}


def version(tags: TagSet) -> int:
    return zlib.crc32(repr(tags.stored).encode())
