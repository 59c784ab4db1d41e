"""Whether new items are like those that a project's model learned from and was audited on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from b2m_torch.analysis.drift import FEWEST, MOST_EARLIER, MOST_NEW, Drift, PassageRows, drift
from b2m_torch.analysis.passage_drift import sampled_passages, sampled_texts
from b2m_torch.data.rows import Rows
from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import InputError, how, note
from b2m_torch.features.passages import Passages
from b2m_torch.features.words import hashed_counts
from b2m_torch.labelling.learning.item_features import ItemFeatures
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.tagger.sampling import Sample
from b2m_torch.tagger.tables import NewItems, TableJob

N_SHOWN, LONGEST = 10, 300
DIFFER = (
    "These items differ from those that the model learned from, so its tags may be worse here, and an audit's figures "
    "may not hold."
)


class Side(NamedTuple):
    """The earlier items, or the new ones."""

    rows: Rows
    passages: Passages | None = None  # if the project's texts are long
    texts: Sequence[str] = ()  # that the passages are in

    @classmethod
    def of(cls, features: ItemFeatures, positions: np.ndarray, scheme: Scheme) -> "Side":
        if not features.has_long_texts:
            return cls(features.rows(positions))
        cases = features.cases(positions)
        return cls(cases.rows, cases.passages, features.collection(positions).items(scheme).texts or ())


class Compared(NamedTuple):
    result: Drift
    most_unlike: np.ndarray  # places among the new items
    passages: dict[int, tuple[int, int]]  # by those places, the span of the most unlike passage of a long text


def of_new_items(snapshot: Snapshot, new: NewItems) -> dict[str, Any]:
    """A long file is sampled as it is read."""
    job, generator, n_read, kept = TableJob(snapshot.tagger, new, keeps_cells=True), np.random.default_rng(0), 0, None
    for table in new.parts(layout := snapshot.features.layout):
        job = job if n_read else job.for_first(table)
        found = job.read(table, n_read)
        items, shown = (
            found.items(snapshot.scheme),
            _shown(layout.as_read(found.cells), layout.text_columns, found.ids or []),
        )
        ranks, n_read = generator.random(len(items)), n_read + len(table.cells)
        if kept:
            items, shown, ranks = kept[0] + items, kept[1] + shown, np.append(kept[2], ranks)
        rows = np.sort(np.argsort(ranks)[:MOST_NEW])
        kept = items[rows], [shown[row] for row in rows], ranks[rows]
    assert kept
    side = Side(*snapshot.features.featuriser.with_passages(kept[0]), kept[0].texts or ())
    if (compared := _tested(snapshot, side)) is None:
        raise InputError(f"A comparison takes at least {FEWEST} items on each side.")
    for place, (start, end) in compared.passages.items():
        kept[1][place] |= {"text": side.texts[place][start:end], "start": start, "end": end}
    return _as_plain_values(compared, kept[1], n_read)


def note_of_added(snapshot: Snapshot, n_new: int) -> None:
    """They are the project's last."""
    features, n_before = snapshot.features, len(snapshot.features.ids) - n_new
    if len(snapshot.labelled) or snapshot.guesses:
        new = np.random.default_rng(0).permutation(np.arange(n_before, len(features.ids)))[:MOST_NEW]
        compared = _tested(snapshot, Side.of(features, new, snapshot.scheme), n_before)
        if compared and compared.result.differs:
            ids = ", ".join(features.ids[item] for item in new[compared.most_unlike[:5]])
            note(f"{DIFFER} Label some, and top the audit up. The most unlike are {ids}.")


def note_of_tagged(snapshot: Snapshot, sample: Sample | None) -> None:
    """From the features of a sample of items that were just tagged."""
    if sample is not None and (compared := _tested(snapshot, Side(*sample))) and compared.result.differs:
        note(f"{DIFFER} {how('b2m drift', 'Report')} shows the most unlike ones.")


def compare(earlier: Side, new: Side) -> Compared:
    """By passages too, if both sides have them."""
    if earlier.passages is None or new.passages is None:
        result = drift(earlier.rows, new.rows)
        return Compared(result, np.argsort(-result.unlikeness, kind="stable"), {})
    n_earlier = len(earlier.rows)
    chosen = sampled_texts(np.append(earlier.passages.sizes, new.passages.sizes), n_earlier, FEWEST)
    of_earlier = chosen[chosen < n_earlier]
    of_new = chosen[chosen >= n_earlier] - n_earlier

    generator = np.random.default_rng(0)
    spans, vectors, wordings = [], [], []
    for passages, texts, places in ((earlier.passages, earlier.texts, of_earlier), (new.passages, new.texts, of_new)):
        for place in places:
            rows = passages.firsts[place] + sampled_passages(passages.sizes[place], generator)
            spans.append(passages.spans[rows])
            vectors.append(passages.vectors[rows].astype(np.float32))
            wordings += [texts[place][start:end] for start, end in spans[-1]]
    owners = np.repeat(np.arange(len(spans)), list(map(len, spans)))
    # The passages' own `words` are only the earlier texts', so they would tell the sides apart and miss a new clause.
    features = Rows(np.vstack(vectors) if vectors[0].size else hashed_counts(wordings))

    result = drift(earlier.rows[of_earlier], new.rows[of_new], PassageRows(features, owners))
    most_unlike = of_new[np.argsort(-result.unlikeness, kind="stable")]
    best = np.vstack(spans)[result.passages].tolist()
    return Compared(result, most_unlike, dict(zip(of_new.tolist(), map(tuple, best), strict=True)))


def _tested(snapshot: Snapshot, new: Side, n_before: int | None = None) -> Compared | None:
    present, audit = snapshot.features.present, snapshot.ledger.audit
    earlier = present[audit.has_item[present] | np.isin(present, snapshot.labelled)] if len(audit.items) else present
    earlier = np.random.default_rng(0).permutation(earlier if n_before is None else earlier[earlier < n_before])
    if min(len(earlier), len(new.rows)) < FEWEST:
        return None
    return compare(Side.of(snapshot.features, earlier[:MOST_EARLIER], snapshot.scheme), new)


def _shown(cells: Any, text_columns: list[str], ids: list[str]) -> list[dict[str, Any]]:
    rows = (cells[text_columns] if text_columns else cells).to_numpy()
    return [{"item_id": item, "text": " ".join(map(str, row))[:LONGEST]} for item, row in zip(ids, rows, strict=True)]


def _as_plain_values(compared: Compared, shown: list[dict[str, Any]], n_items: int) -> dict[str, Any]:
    result = compared.result
    alike = "Nothing shows that these items differ from the project's. A small or slight difference could be missed."
    return {
        "differs": result.differs,
        "p_value": result.p_value,
        "items": n_items,
        "most_unlike": [shown[row] for row in compared.most_unlike[:N_SHOWN]],
        "in_words": DIFFER if result.differs else alike,
    }
