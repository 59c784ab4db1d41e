"""Why an item gets a tag: the words, hints and answered items that weighed most."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logit

from b2m_torch.data.rows import Rows
from b2m_torch.features.words import TOKEN, plain
from b2m_torch.labelling.label_studio import task_text
from b2m_torch.labelling.snapshot import Snapshot
from b2m_torch.models.gpb2m.model import GPB2M

N_SHOWN = 5
MOST_WORDS = 100  # each costs a prediction
LEAST_EFFECT = 0.05


def explain(snapshot: Snapshot, item: int, tags: list[int] | None) -> list[dict[str, Any]]:
    """For those tags, or else those that the model gives, or else its likeliest. Effects are in log odds."""
    position = np.array([item])
    rows = snapshot.pool[position]
    p = snapshot.probabilities(rows)
    is_given = snapshot.decide(p)[0]
    words, word_effects = _word_effects(snapshot, position)
    hints, hint_effects = snapshot.contents.views.statistics["hint names"], _hint_effects(snapshot, rows)
    others = snapshot.labelled != item
    neighbours, labels = snapshot.labelled[others], snapshot.labels[others]
    likeness = snapshot.likeness(rows, snapshot.pool[neighbours]) if len(neighbours) else np.empty(0)

    def nearest(tag: int) -> list[dict[str, Any]]:
        order = [row for row in np.argsort(-likeness) if not np.isnan(labels[row, tag])][:N_SHOWN]
        cells = snapshot.contents.items(neighbours[order]).iterrows()
        return [
            {"item_id": item_id, "text": task_text(own), "has_tag": bool(labels[row, tag])}
            for row, (item_id, own) in zip(order, cells, strict=True)
        ]

    return [
        {
            "tag": snapshot.tags[tag],
            "probability": float(p[0, tag]),
            "suggested": bool(is_given[tag]),
            "words": _strongest(words, word_effects[:, tag]),
            "hints": _strongest(hints, hint_effects[tag]),
            "nearest": nearest(tag),
        }
        for tag in tags or np.flatnonzero(is_given).tolist() or [int(p.argmax())]
    ]


def _word_effects(snapshot: Snapshot, position: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The item's words, and how much each tag's log odds fall without each, (W, L)."""
    items = snapshot.contents.collection(position).items(snapshot.settings, snapshot.tags)
    text = plain(items.texts[0]) if items.texts else ""
    words = [word for word in dict.fromkeys(TOKEN.findall(text)) if word[0].isalnum()][:MOST_WORDS]
    if not words:
        return [], np.empty((0, len(snapshot.tags)))
    without = [TOKEN.sub(lambda token, word=word: "" if token[0] == word else token[0], text) for word in words]  # type: ignore[misc]
    variants = replace(items[np.zeros(len(words) + 1, int)], texts=[text, *without])
    log_odds = logit(snapshot.probabilities(snapshot.contents.views(variants)).astype(float).clip(1e-9, 1 - 1e-7))
    return words, log_odds[0] - log_odds[1:]


def _hint_effects(snapshot: Snapshot, rows: Rows) -> np.ndarray:
    """(L, H)."""
    part: Any = snapshot.model.head if isinstance(snapshot.model, GPB2M) else snapshot.model
    return part.hint_effects(rows)[0].cpu().numpy()


def _strongest(names: list[str], effects: np.ndarray) -> dict[str, float]:
    order = np.argsort(-np.abs(effects), kind="stable")[:N_SHOWN]
    return {names[place]: round(float(effects[place]), 2) for place in order if abs(effects[place]) >= LEAST_EFFECT}
