"""A project as a table for a regression. docs/publishing.md says what each column is for."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from b2m_torch.errors import listed, note
from b2m_torch.evaluation.sample import Sample
from b2m_torch.io.column_types import typed
from b2m_torch.io.table import TEXT
from b2m_torch.labelling.claims.judged import Judged
from b2m_torch.labelling.learning.snapshot import Snapshot

ID, CHANCE, WEIGHT = "item_id", "audit_chance", "answer_weight"
PREFIXES = ("", "model_", "audit_", "answer_")


def analysis_table(snapshot: Snapshot, day_first: bool | None = None) -> pd.DataFrame:
    judged, present = Judged(snapshot), snapshot.features.present
    audit, known = judged.audit, snapshot.known(present)
    # An audit draws copies like any other items, so here they stay in its frames.
    sample = Sample.of(audit.sample, audit.ranks, audit.until, judged.sample.is_lost)
    audited = np.full(judged.said.shape, np.nan)
    audited[audit.items] = audit.y
    audited[~sample.is_drawn] = np.nan
    weights = sample.answer_weights[present]

    given = snapshot.tagger.decider(snapshot.pool_predicted.p, known).tags
    blocks = given.astype(np.int64), _own_figures(judged).astype(float).round(6), audited[present], known.astype(float)
    ours: dict[str, Any] = {CHANCE: sample.chances[present], WEIGHT: weights}
    for tag, stem in enumerate(_stems(snapshot.scheme.names)):
        ours |= {prefix + stem: block[:, tag] for prefix, block in zip(PREFIXES, blocks, strict=True)}

    cells, layout = snapshot.features.items(present).reset_index(), snapshot.features.layout
    texts = ID, *layout.text_columns, layout.image_column
    theirs = {}
    for name, column in cells.items():
        shown = _unlike(name, [*ours, *cells], " (item)") if name in ours else name
        theirs[shown] = column.astype(TEXT) if name in texts else typed(column, day_first)
    snapshot.tagger.note_evidence()
    if words := _lacks(judged, np.isnan(known) & (weights > 0)[:, None]):
        note(words)
    return pd.DataFrame(theirs | ours)


def _own_figures(judged: Judged) -> np.ndarray:
    """(M, L), for the items that are present. None is from a model that has seen the item's answer."""
    present = judged.snapshot.features.present
    p, is_learned = judged.snapshot.pool_predicted.p.copy(), judged.is_learned[present]
    if is_learned.any():
        p[is_learned] = judged.as_if_new(present[is_learned])
    return p


def _stems(tags: list[str]) -> list[str]:
    """Each tag's name in its columns. It is the tag's own, unless a column would then have two meanings."""
    taken, stems = {ID, CHANCE, WEIGHT}, {}
    for tag in sorted(tags, key=len):  # so that the tag x keeps model_x from the tag model_x
        stem = tag
        while any(prefix + stem in taken for prefix in PREFIXES):
            stem = _unlike(stem, tags, " (tag)")
        stems[tag] = stem
        taken |= {prefix + stem for prefix in PREFIXES}
    return [stems[tag] for tag in tags]


def _unlike(name: str, others: Iterable[str], suffix: str) -> str:
    """The name with the suffix, as often as it takes to be none of the others."""
    name, taken = name + suffix, set(others)
    while name in taken:
        name += suffix
    return name


def _lacks(judged: Judged, is_lacking: np.ndarray) -> str:
    """What keeps the table from a regression, or ''. `is_lacking`, (M, L), marks needed answers that are not there."""
    audit, names = judged.audit, judged.snapshot.scheme.names
    if not audit.n_answered:
        return "There is no audit, so nothing can correct the model's figures." if is_lacking.any() else ""
    sentences = []
    if is_lacking.any():
        tags = listed(np.array(names, object)[is_lacking.any(0)].tolist())
        sentences.append(f"{is_lacking.any(1).sum():,} rows have an {WEIGHT}, but lack an answer for some of {tags}.")
    if limits := audit.scope(names)["limits"]:
        sentences.append(f"About the audit: {limits}")
    if not judged.is_present[audit.items].all():
        sentences.append("The table has no row for a removed item, so here they do not.")
    return " ".join(sentences)
