"""Why an item gets a tag: the passage, words, hints and answered items that weighed most."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logit

from b2m_torch.data.items import Items
from b2m_torch.errors import InputError
from b2m_torch.features.words import TOKEN, plain
from b2m_torch.labelling.learning.informative import likeness
from b2m_torch.labelling.learning.passages import are_long, passages_at, passages_to_show
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.sheets.label_studio import task_text
from b2m_torch.labelling.store.queries import AUDIT
from b2m_torch.tagger.fitted import FittedTagger
from b2m_torch.tagger.passages import best_passages

N_SHOWN = 5
MOST_WORDS = 100  # each costs a prediction
LEAST_EFFECT = 0.05


def explain(snapshot: Snapshot, item: int, tags: list[int] | None) -> list[dict[str, Any]]:
    """For those tags, or else those that the model gives, or else its likeliest. Effects are in log odds.

    In a long text, a tag's words are those of its best passage, and their effects are on that passage's score.
    """
    tagger, position = snapshot.tagger, np.array([item])
    p, (is_given,), _ = snapshot.decide(position)
    tags = tags or np.flatnonzero(is_given).tolist() or [int(p.argmax())]
    read = snapshot.features.collection(position).items(snapshot.scheme)
    passages = _passages(snapshot, position, tags)
    if passages:
        words = {tag: _words_of_passage(tagger, read, passages[tag]["text"], tag) for tag in tags}
    else:
        words = _words_of_item(tagger, read, tags)
    hints = tagger.featuriser.statistics["hint names"]
    hint_effects = tagger.predictor.hint_effects(snapshot.cases(position))[0]
    others = snapshot.labelled != item
    neighbours, labels = snapshot.labelled[others], snapshot.labels[others]
    alike = likeness(snapshot, item, neighbours) if len(neighbours) else np.empty(0)

    def nearest(tag: int) -> list[dict[str, Any]]:
        order = [row for row in np.argsort(-alike) if not np.isnan(labels[row, tag])][:N_SHOWN]
        table = snapshot.features.as_read(neighbours[order])
        cells = table[snapshot.features.layout.text_columns or table.columns].iterrows()
        wanted = np.tile(np.arange(labels.shape[1]) == tag, (len(order), 1))
        quotes = passages_to_show(snapshot, neighbours[order], wanted).set_index("item")["text"]
        return [
            {"item_id": item_id, "text": task_text(own), "passage": quotes.get(n), "has_tag": bool(labels[row, tag])}
            for n, (row, (item_id, own)) in enumerate(zip(order, cells, strict=True))
        ]

    return [
        {
            "tag": snapshot.scheme.names[tag],
            "probability": float(p[0, tag]),
            "suggested": bool(is_given[tag]),
            "passage": passages.get(tag),
            "words": words[tag],
            "hints": _strongest(hints, hint_effects[tag]),
            "nearest": nearest(tag),
        }
        for tag in tags
    ]


def check_is_not_blind(snapshot: Snapshot, item: int) -> None:
    """Whoever looks up one item may be about to answer it, and an audit must not lean on the model."""
    is_out = any(handout.item == item and handout.is_out for handout in snapshot.handouts)
    is_unanswered = item not in snapshot.answers.standing
    if snapshot.answers.states.get(item) == AUDIT and (is_out or is_unanswered):
        raise InputError(
            f"The item {snapshot.features.ids[item]!r} is in an audit, which is answered without the model's view. "
            "Teach its answer first."
        )


def _passages(snapshot: Snapshot, position: np.ndarray, tags: list[int]) -> dict[int, dict[str, Any]]:
    """Each tag's best passage in the item at this position, (1,), if its text is long."""
    if not are_long(snapshot, position).all():
        return {}
    names = snapshot.scheme.names
    table = passages_at(snapshot, position, np.isin(np.arange(len(names)), tags)[None])
    by_name = table.set_index("tag").filter(["text", "start", "end", "page"]).to_dict("index")
    return {names.index(name): passage for name, passage in by_name.items()}


def _words_of_item(tagger: FittedTagger, item: Items, tags: list[int]) -> dict[int, dict[str, float]]:
    def probabilities(variants: Items) -> np.ndarray:
        return tagger.predictor.of_model(tagger.featuriser(variants))[:, tags]

    words, effects = _word_effects(item, item.texts[0] if item.texts else "", probabilities)
    return {tag: _strongest(words, effects[:, column]) if words else {} for column, tag in enumerate(tags)}


def _words_of_passage(tagger: FittedTagger, item: Items, passage: str, tag: int) -> dict[str, float]:
    def scores(variants: Items) -> np.ndarray:
        wanted = np.zeros((len(variants), len(tagger.scheme.names)), bool)
        wanted[:, tag] = True
        best = best_passages(tagger, variants, tagger.cases(variants), wanted)
        return best.set_index("item")["score"].reindex(range(len(variants))).to_numpy()  # NaN for a blank variant

    words, effects = _word_effects(item, passage, scores)
    return _strongest(words, np.nan_to_num(effects))


def _word_effects(item: Items, text: str, predict: Callable[[Items], np.ndarray]) -> tuple[list[str], np.ndarray]:
    """The text's words, and how far the predicted log odds of an item with that text fall without each, (W, ...)."""
    text = plain(text)
    words = [word for word in dict.fromkeys(TOKEN.findall(text)) if word[0].isalnum()][:MOST_WORDS]
    if not words:
        return [], np.empty(0)
    without = [TOKEN.sub(lambda token, word=word: "" if token[0] == word else token[0], text) for word in words]  # type: ignore[misc]
    variants = replace(item[np.zeros(len(words) + 1, int)], texts=[text, *without])
    log_odds = logit(predict(variants).astype(float).clip(1e-9, 1 - 1e-7))
    return words, log_odds[0] - log_odds[1:]


def _strongest(names: list[str], effects: np.ndarray) -> dict[str, float]:
    order = np.argsort(-np.abs(effects), kind="stable")[:N_SHOWN]
    return {names[place]: round(float(effects[place]), 2) for place in order if abs(effects[place]) >= LEAST_EFFECT}
