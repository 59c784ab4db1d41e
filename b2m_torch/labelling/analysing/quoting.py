"""The typical items that a report or a codebook quotes."""

from dataclasses import replace
from itertools import permutations

import numpy as np

from b2m_torch.analysis.quote import Quote
from b2m_torch.data.images import thumbnail
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.made_up import made_up_items
from b2m_torch.tagger.fitted import cases_of
from b2m_torch.tagger.passages import best_passages

LONGEST, LONGEST_PASSAGE, PICTURE_SIDE = 200, 350, 200
ALIKE = 0.6  # of two passages' words, from which they are the same standard wording
SPARE = 5  # so many times the wanted items are looked at, as some read the same


def quotes(
    snapshot: Snapshot, is_given: np.ndarray, tags: list[int], n: int, not_quoted: list[str]
) -> dict[int, list[Quote]]:
    """Up to n for each of these tags. `is_given`, (M, L), is of the items that are present."""
    features, present = snapshot.features, snapshot.features.present
    barred = features.keys[[features.position(item_id) for item_id in not_quoted]]
    is_free = ~np.isin(features.keys[present], barred)[:, None]  # a copy has the same key
    p = snapshot.pool_predicted.p * is_given * is_free
    is_confirmed = (snapshot.answers.of(present) == 1) & is_free
    return _examples(snapshot, {tag: _typical(present, p[:, tag], is_confirmed[:, tag], n) for tag in tags}, n)


def _examples(snapshot: Snapshot, typical: dict[int, dict[int, bool]], n: int) -> dict[int, list[Quote]]:
    """For each tag, the first n of its `typical` items that differ. Standard wording comes last."""
    features, layout = snapshot.features, snapshot.features.layout
    passages = _best_passages(snapshot, typical)
    made_up = set(made_up_items(snapshot.answers))
    examples = {}
    for tag, items in typical.items():
        found = dict[str, Quote]()
        recurring = _recurring({item: passages[item, tag] for item in items if (item, tag) in passages})
        for item, is_confirmed in sorted(items.items(), key=lambda own: (not own[1], own[0] in recurring)):
            if len(found) == n:
                break
            cells = features.as_read([item]).iloc[0]
            path = cells.get(layout.image_column)
            text = " ".join(" ".join(cells[layout.outgoing_columns]).split())
            passage = passages.get((item, tag), text)
            if passage != text:
                shown = _shortened(passage, LONGEST_PASSAGE)
            elif text or path:
                shown = _shortened(text, LONGEST)
            else:
                shown = f"Item {cells.name}"
            picture = thumbnail(path, PICTURE_SIDE) if path else None
            quote = Quote(features.ids[item], shown, picture, is_confirmed, passage != text, item in made_up)
            found.setdefault(path or shown, quote)
        examples[tag] = list(found.values())
    return examples


def _shortened(text: str, longest: int) -> str:
    return text[:longest] + "…" * (len(text) > longest)


def _recurring(passages: dict[int, str]) -> set[int]:
    """The items whose passage has nearly the words of another's."""
    words = {item: set(text.casefold().split()) for item, text in passages.items()}
    pairs = permutations(words.items(), 2)
    return {item for (item, one), (_, other) in pairs if len(one & other) >= ALIKE * len(one | other)}


def _typical(present: np.ndarray, p: np.ndarray, is_confirmed: np.ndarray, n: int) -> dict[int, bool]:
    """The items that the model is surest of, with people's first, and whether a person gave each the tag."""
    rows = np.argsort(-(p + is_confirmed), kind="stable")[: SPARE * n]
    return {int(present[row]): bool(is_confirmed[row]) for row in rows if p[row] or is_confirmed[row]}


def _best_passages(snapshot: Snapshot, typical: dict[int, dict[int, bool]]) -> dict[tuple[int, int], str]:
    """By item and tag, for texts that are too long to quote. The model reads only their outgoing columns for it."""
    features, names = snapshot.features, snapshot.scheme.names
    if not features.layout.outgoing_columns:
        return {}
    positions = sorted({item for items in typical.values() for item in items if len(features.outgoing[item]) > LONGEST})
    if not positions:
        return {}
    items = features.collection(np.array(positions)).items(snapshot.scheme)
    items = replace(items, texts=items.outgoing)
    cases = cases_of(items, *features.featuriser.with_passages(items, features.cache.folder), features.layout)
    wanted = np.column_stack([np.isin(positions, list(typical.get(tag, ()))) for tag in range(len(names))])
    best = best_passages(snapshot.tagger, items, cases, wanted)
    return {(positions[own.item], names.index(own.tag)): " ".join(own.text.split()) for own in best.itertuples()}
