"""The tables that a project's model makes: a batch, the tagged collection, and the answers to check again."""

from dataclasses import replace

import numpy as np
import pandas as pd

from b2m_torch.errors import InputError
from b2m_torch.io.collection import Collection
from b2m_torch.io.tag_cells import tag_cells
from b2m_torch.io.writing import probability_columns
from b2m_torch.labelling.handing_out import Batch, Form
from b2m_torch.labelling.snapshot import Snapshot
from b2m_torch.models.first_guess import FirstGuess
from b2m_torch.tagger.steps import note_evidence, readable_part


def next_batch(snapshot: Snapshot, n: int, taken: list[int]) -> Batch:
    rows = snapshot.query(n, exclude=[item for item in taken if item < len(snapshot.ids)])
    if not len(rows):
        raise InputError("Every item has an answer or is out. b2m release takes batches back.")
    forecasts = snapshot.forecasts(rows) if len(snapshot.labelled) else None
    p = snapshot.probabilities(snapshot.pool[rows]) if forecasts is None else forecasts[:, 0]
    can_suggest = forecasts is not None or snapshot.pool.hints is not None
    form = Form(snapshot.descriptions, snapshot.settings["image_column"])
    return Batch(
        rows,
        snapshot.items(rows),
        form,
        snapshot.decide(p),
        p if can_suggest else None,
        forecasts,
        len(snapshot.labelled),
    )


def tagged(snapshot: Snapshot, others: Collection | None) -> pd.DataFrame:
    """The project's items, or the others. What a person gave stands, and the model fills in the rest."""
    if others is None:
        items, p = snapshot.items(), snapshot.probabilities(snapshot.pool)
        given = np.full_like(p, np.nan)
        given[snapshot.labelled] = snapshot.labels
    else:
        others = replace(others, ids=others.ids or list(map(str, range(1, len(others.cells) + 1))))
        others = readable_part(others, snapshot.settings, snapshot.encoder)
        items = others.cells.set_axis(pd.Index(others.ids, name="item_id"))
        p = snapshot.probabilities(snapshot.fitted.views(others.items(snapshot.settings, snapshot.tags)))
        given = np.full_like(p, np.nan)
    note_evidence(snapshot.model, snapshot.tags)
    is_given = ~np.isnan(given)
    tags = tag_cells(np.where(is_given, given == 1, snapshot.decide(p)), snapshot.tags)
    machine = "guess from the names" if isinstance(snapshot.model, FirstGuess) else "model"
    source = np.select([is_given.all(1), is_given.any(1)], ["person", "person and model"], machine)
    columns = probability_columns(np.where(is_given, given, p), snapshot.tags)
    table = items.rename(columns={name: f"{name} (item)" for name in columns}).reset_index()
    return table.assign(tags=tags, source=source).join(columns)


def doubtful(snapshot: Snapshot, n: int) -> pd.DataFrame:
    log_prob, p = snapshot.cross_validated()
    worst = log_prob.argsort(kind="stable")[:n]
    y, p, tags = snapshot.labels[worst], p[worst], snapshot.tags
    oddest = np.nan_to_num(np.abs(y - p)).argmax(1)
    doubts = [f"{'has' if y[i, t] else 'lacks'} {tags[t]} (p = {p[i, t]:.2g})" for i, t in enumerate(oddest)]
    table = snapshot.items(snapshot.labelled[worst]).reset_index()
    return table.assign(
        given=tag_cells(y, tags), doubt=doubts, suggested=tag_cells(snapshot.decide(p), tags), labels=""
    )
