"""A table of new items, tagged, and scored if it has true tags."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import InputError, note
from b2m_torch.evaluation.audit import scores
from b2m_torch.io.files import ReadOptions, reading_source
from b2m_torch.io.tag_cells import tag_cells
from b2m_torch.io.tag_lists import new_tags, spelled
from b2m_torch.items.collection import Collection, distinct_ids, later_answers, read_collection
from b2m_torch.items.datasets import read_named
from b2m_torch.items.id_columns import read_ids
from b2m_torch.items.labelled import labels_or_column
from b2m_torch.items.layout import Columns
from b2m_torch.items.sources import read_later
from b2m_torch.models.base import Model
from b2m_torch.models.decisions import note_missing_evidence
from b2m_torch.tagger.copies import COPIED
from b2m_torch.tagger.decider import Decider, Decisions
from b2m_torch.tagger.encoding import readable_part
from b2m_torch.tagger.tagger import Tagger
from b2m_torch.teachers.asking import Teacher


class NewItems(NamedTuple):
    """What a user has said of items to tag."""

    source: Any
    embeddings: Any = None
    encoding: str | None = None
    labels: str | None = None  # the tags to score, or the column that lists the true ones
    label_column: str | None = None


class Help(NamedTuple):
    """A teacher, and the share of the items that it may be asked about."""

    teacher: Teacher | None = None
    share: float | None = None


def read_new(tagger: Tagger, new: NewItems, *, any_ids: bool = False) -> tuple[Collection, bool]:
    """The items that can be read, with any true tags, and whether their ids are their own, and no rows' numbers.

    With `any_ids`, they may come from a column that the first table did not have.
    """
    layout, scheme = tagger.layout, tagger.scheme
    table = read_later(new.source, layout, new.embeddings, new.encoding, new.label_column or new.labels)
    with reading_source(new.source):
        found, (tags, named) = (
            read_collection(table, layout),
            labels_or_column(table, new.labels, Columns(labels=new.label_column)),
        )
        try:
            y = later_answers(table, layout, Scheme(scheme.descriptions, aliases=scheme.aliases), named.labels)
        except InputError as error:
            if new.labels or new.label_column:
                raise
            note(f"The predictions are not scored. {error}")
            y = np.full((len(found.cells), len(scheme.names)), np.nan)
        ids = read_ids(table, layout.id_column, layout.source_columns) if any_ids else distinct_ids(table, layout)
    if tags:
        y[:, ~np.isin(scheme.names, spelled(scheme, new_tags(tags)))] = np.nan
    found = replace(found, ids=ids or list(map(str, range(1, len(y) + 1))), y=y)
    return readable_part(found, tagger.featuriser.encoder), ids is not None


def tagged_by_file(saved: Tagger | Model, new: NewItems, helper: Help) -> pd.DataFrame:
    """The columns id or row, tags and p_<tag>."""
    if isinstance(saved, Tagger):
        (found, has_ids), names = read_new(saved, new, any_ids=True), saved.scheme.names
        ids, y, p = found.ids or [], found.y, saved.probabilities(items := found.items(saved.scheme))
        known, decider = saved.originals.known(items.digests()), saved.decider
        front, more = {"id": ids} if has_ids else {"row": list(map(int, ids))}, {}
        p, is_helped = saved.helped(items, p, known, *helper)
        decisions = decider(p, known)._replace(p=p)
        if helper.teacher or not np.isnan(known).all():
            more["source"] = sources(saved, p, np.full_like(known, np.nan), known, is_helped)
        if promise := decider.promise:
            more |= promise_columns(decisions, names, np.where(np.isnan(known).any(1), promise.basis, ""))
        saved.note_evidence()
    else:  # a model of features, which knows no names if it was saved from Python
        if new.embeddings is not None or helper.teacher:
            raise InputError("This model takes no embeddings and no teacher.")
        labels = new.labels if new.label_column is None else new.label_column
        data = read_named(
            new.source, [] if labels == "" else labels, saved.metadata.get("schema"), ReadOptions(new.encoding)
        )
        p, names = saved.predict_proba(data.x).cpu().numpy(), saved.metadata.get("label_names", data.label_names)
        names = names if len(names) == p.shape[1] else [f"label_{number}" for number in range(p.shape[1])]
        y, decisions = data.y, (decider := Decider.of(saved, Scheme(dict.fromkeys(names, ""))))(p)
        front, more = {"id": data.ids} if data.ids else {"row": list(range(1, len(p) + 1))}, {}
        note_missing_evidence(saved.labels.cpu().numpy(), names)
    return scored(tagged_table(pd.DataFrame(front), decisions, names, **more), y, decider(p).tags, names)


def sources(tagger: Tagger, p: np.ndarray, own: np.ndarray, known: np.ndarray, is_helped: np.ndarray) -> np.ndarray:
    """Whose each row's tags are. `own` is what people said of the item, and `known` the same with its copies'."""
    has_own, is_whole = ~np.isnan(own), ~np.isnan(known).any(1)
    kinds = {
        "person": has_own.all(1),
        "person, model and teacher": has_own.any(1) & is_helped,
        "person and model": has_own.any(1),
        COPIED: is_whole,
        f"{COPIED}, and model": ~np.isnan(known).all(1),
        "model and teacher": is_helped,
        "empty item": ~p.any(1),
    }
    return np.select(list(kinds.values()), list(kinds), tagger.source)


def tagged_table(front: pd.DataFrame, decisions: Decisions, tags: list[str], **more: Any) -> pd.DataFrame:
    """`front`, and then tags, the `more` columns and p_<tag>."""
    p = pd.DataFrame(decisions.p.astype(float).round(6), columns=[f"p_{name}" for name in tags])
    table = front.rename(columns={name: f"{name} (item)" for name in (*p, *more)})
    return table.assign(tags=tag_cells(decisions.tags, tags), **more).join(p)


def scored(table: pd.DataFrame, y: np.ndarray, given: np.ndarray, tags: list[str]) -> pd.DataFrame:
    """True tags y give `attrs["scores"]`. `given` are the model's own, as a copy's would flatter it."""
    if y.shape == given.shape and not np.isnan(y).all():
        table.attrs["scores"] = scores(y, given, tags)
    return table


def promise_columns(decisions: Decisions, tags: list[str], basis: str | np.ndarray) -> dict[str, Any]:
    return {"to_check": np.where(decisions.to_check.any(1), tag_cells(decisions.to_check, tags), ""), "promise": basis}
