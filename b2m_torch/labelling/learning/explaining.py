"""Why an item gets a tag: the words, hints and answered items that weighed most."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logit

from b2m_torch.data.items import Items
from b2m_torch.features.words import TOKEN, plain
from b2m_torch.labelling.learning.informative import likeness
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.sheets.label_studio import task_text
from b2m_torch.tagger.fitted import FittedTagger

N_SHOWN = 5
MOST_WORDS = 100  # each costs a prediction
LEAST_EFFECT = 0.05


def explain(snapshot: Snapshot, item: int, tags: list[int] | None) -> list[dict[str, Any]]:
    """For those tags, or else those that the model gives, or else its likeliest. Effects are in log odds."""
    tagger, position = snapshot.tagger, np.array([item])
    p, (is_given,), _ = snapshot.decide(position)
    words, word_effects = _word_effects(tagger, snapshot.features.collection(position).items(snapshot.scheme))
    hints = tagger.featuriser.statistics["hint names"]
    hint_effects = tagger.predictor.hint_effects(snapshot.cases(position))[0]
    others = snapshot.labelled != item
    neighbours, labels = snapshot.labelled[others], snapshot.labels[others]
    alike = likeness(snapshot, item, neighbours) if len(neighbours) else np.empty(0)

    def nearest(tag: int) -> list[dict[str, Any]]:
        order = [row for row in np.argsort(-alike) if not np.isnan(labels[row, tag])][:N_SHOWN]
        cells = snapshot.features.as_read(neighbours[order]).iterrows()
        return [
            {"item_id": item_id, "text": task_text(own), "has_tag": bool(labels[row, tag])}
            for row, (item_id, own) in zip(order, cells, strict=True)
        ]

    return [
        {
            "tag": snapshot.scheme.names[tag],
            "probability": float(p[0, tag]),
            "suggested": bool(is_given[tag]),
            "words": _strongest(words, word_effects[:, tag]),
            "hints": _strongest(hints, hint_effects[tag]),
            "nearest": nearest(tag),
        }
        for tag in tags or np.flatnonzero(is_given).tolist() or [int(p.argmax())]
    ]


def _word_effects(tagger: FittedTagger, items: Items) -> tuple[list[str], np.ndarray]:
    """The item's words, and how much each tag's log odds fall without each, (W, L)."""
    text = plain(items.texts[0]) if items.texts else ""
    words = [word for word in dict.fromkeys(TOKEN.findall(text)) if word[0].isalnum()][:MOST_WORDS]
    if not words:
        return [], np.empty((0, len(tagger.scheme.names)))
    without = [TOKEN.sub(lambda token, word=word: "" if token[0] == word else token[0], text) for word in words]  # type: ignore[misc]
    variants = replace(items[np.zeros(len(words) + 1, int)], texts=[text, *without])
    p = tagger.predictor.of_model(tagger.featuriser(variants))
    log_odds = logit(p.astype(float).clip(1e-9, 1 - 1e-7))
    return words, log_odds[0] - log_odds[1:]


def _strongest(names: list[str], effects: np.ndarray) -> dict[str, float]:
    order = np.argsort(-np.abs(effects), kind="stable")[:N_SHOWN]
    return {names[place]: round(float(effects[place]), 2) for place in order if abs(effects[place]) >= LEAST_EFFECT}
