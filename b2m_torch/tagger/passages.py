"""Each tag's best passages in some items. They are the model's choice, and no person's."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from b2m_torch.data.items import Items
from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import InputError, unknown_name
from b2m_torch.features.passages import Cut
from b2m_torch.io.pages import has_pages, page_of, past_the_mark
from b2m_torch.io.table import Names
from b2m_torch.predictor.cases import Cases
from b2m_torch.tagger.fitted import FittedTagger, in_parts
from b2m_torch.tagger.tables import TableJob

COLUMNS = {"item": np.int64, "tag": str, "start": np.int64, "end": np.int64, "text": str, "score": np.float64}
SCORES_AT_ONCE = 2**22


def wanted_tags(tags: str | Iterable[str], scheme: Scheme) -> np.ndarray:
    """(L,) whether each tag is among these names."""
    known, wanted = Names(scheme.names), np.zeros(len(scheme.names), bool)
    for name in [tags] if isinstance(tags, str) else tags:
        if (found := known.find(str(name))) is None:
            raise unknown_name("tag", name, scheme.names)
        wanted[scheme.names.index(found)] = True
    return wanted


def passages_of(tagger: FittedTagger, items: Items, tags: str | Iterable[str] | None, n: int) -> pd.DataFrame:
    """For items that have been read, and these tags or else those that each item is given."""
    check_has_texts(tagger)
    named = None if tags is None else wanted_tags(tags, tagger.scheme)
    tables = []
    for positions in in_parts(items):
        part = items[positions]
        cases = tagger.cases(part)
        if named is None:
            wanted = tagger.decider(tagger.predictor.probabilities(cases), tagger.originals.known(cases.digests)).tags
        else:
            wanted = np.tile(named, (len(part), 1))
        table = best_passages(tagger, part, cases, wanted, n)
        tables.append(table.assign(item=positions[table["item"]]))
    return pd.concat(tables, ignore_index=True) if tables else _table([])


def table_passages(job: TableJob, tags: str | Iterable[str] | None, n: int) -> pd.DataFrame:
    """Of a file of new items, which is read in parts. The column `id` or `row` takes the place of `item`."""
    check_has_texts(job.tagger)
    tables = []
    for front, found in job.named_collections():
        table = passages_of(job.tagger, found.items(job.tagger.scheme), tags, n)
        tables.append(front.iloc[table["item"]].reset_index(drop=True).join(table.drop(columns="item")))
    return pd.concat(tables, ignore_index=True)


def check_has_texts(tagger: FittedTagger) -> None:
    if not tagger.layout.text_columns:
        raise InputError("Passages are parts of texts, and this model learns from no text.")


def best_passages(tagger: FittedTagger, items: Items, cases: Cases, wanted: np.ndarray, n: int = 1) -> pd.DataFrame:
    """Up to n for each item and each tag that is `wanted` for it, (M, L). An item's best come first.

    If any item is a PDF, a last column has the `page` of each of its passages.
    """
    texts, names = items.texts or [], tagger.scheme.names
    positions = np.flatnonzero(wanted.any(1) & np.array([bool(text.strip()) for text in texts], bool))
    n_scores = np.array([len(texts[position]) // 20 + 1 for position in positions]) * len(names)  # at most
    rows = []
    for part in np.split(positions, np.flatnonzero(np.diff(n_scores.cumsum() // SCORES_AT_ONCE)) + 1):
        for item, spans, scores in zip(part.tolist(), *_scored(tagger, items[part], cases[part]), strict=True):
            scores = tagger.scheme.with_ancestors(scores)  # a child's passage is its parent's too
            for tag in np.flatnonzero(wanted[item]).tolist():
                for best in np.argsort(-scores[:, tag], kind="stable")[:n].tolist():
                    start, end = spans[best].tolist()
                    start = past_the_mark(texts[item], start, end)
                    rows.append((item, names[tag], start, end, texts[item][start:end], scores[best, tag]))
    table = _table(rows).sort_values(["item", "score"], ascending=[True, False], ignore_index=True)
    if any(map(has_pages, texts)):
        pages = [page_of(texts[item], start, end) for item, start, end in table[["item", "start", "end"]].to_numpy()]
        table["page"] = pd.array(pages, "Int64")
    return table


def _scored(tagger: FittedTagger, items: Items, cases: Cases) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """For each item, its passages' spans (S, 2) and scores (S, L)."""
    if not len(cases):
        return [], []
    if tagger.predictor.passages is not None and cases.passages is not None:
        sizes = cases.passages.sizes
        spans = cases.passages.spans[cases.passages.rows]
        scores = tagger.predictor.passages.passage_probabilities(cases.passages)
    else:  # it has not learned from passages, so it takes each for an item
        cut = Cut.of(items.texts or [])
        sizes = cut.sizes
        spans = cut.spans
        owners = np.repeat(np.arange(len(sizes)), sizes)
        scores = tagger.predictor.of_model(cases.rows)[owners]
        as_items = replace(items[owners], texts=cut.texts)
        several = np.flatnonzero(sizes[owners] > 1)
        for part in in_parts(as_items[several]) if len(several) else ():
            scores[several[part]] = tagger.predictor.of_model(tagger.featuriser(as_items[several[part]]))
    return np.split(spans, sizes.cumsum()[:-1]), np.split(scores, sizes.cumsum()[:-1])


def _table(rows: list[tuple[int, str, int, int, str, float]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)
