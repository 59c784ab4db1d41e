"""A table of new items, tagged, and scored if it has true tags."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import InputError, note
from b2m_torch.evaluation.audit import scores
from b2m_torch.io.files import ReadOptions, is_path, reading_source
from b2m_torch.io.table import Table
from b2m_torch.io.tag_cells import tag_cells
from b2m_torch.io.tag_lists import new_tags, spelled
from b2m_torch.items.collection import Collection, later_columns, read_answers, read_collection
from b2m_torch.items.datasets import read_named
from b2m_torch.items.id_columns import id_column_of
from b2m_torch.items.labelled import labels_or_column
from b2m_torch.items.layout import Columns, Layout
from b2m_torch.items.sources import collected, later_parts
from b2m_torch.models.base import Model
from b2m_torch.models.decisions import note_missing_evidence
from b2m_torch.tagger.cascade import Cascade
from b2m_torch.tagger.copies import COPIED, with_verdicts
from b2m_torch.tagger.decider import Decider, Decisions
from b2m_torch.tagger.encoding import readable_part
from b2m_torch.tagger.fitted import FittedTagger
from b2m_torch.tagger.sampling import Sample, Sampling

PART_ROWS = 5000  # at most: the readers end a part of long texts sooner


class NewItems(NamedTuple):
    """What a user has said of items to tag."""

    source: Any
    embeddings: Any = None
    encoding: str | None = None
    labels: str | None = None  # the tags to score, or the column that lists the true ones
    label_column: str | None = None
    header: bool | None = None  # whether a table's first row has names

    def collected(self) -> "NewItems":
        """In a form that can be read more than once."""
        return self._replace(source=collected(self.source))

    def parts(self, *layouts: Layout) -> Iterator[Table]:
        named = [name for layout in layouts for name in layout.source_columns]
        options = ReadOptions(self.encoding, self.header, named=named, part_rows=PART_ROWS).answering(
            self.label_column or self.labels
        )
        return later_parts(self.source, options, self.embeddings, layouts[0].list_column)


class TaggedPart(NamedTuple):
    table: pd.DataFrame
    y: np.ndarray  # its true tags, (M, L), with NaN for none
    given: np.ndarray  # the model's own tags, as a copy's would flatter it, (M, L)
    sample: Sample | None  # the features of some of its items, if the job takes any


@dataclass(frozen=True)
class TableJob:
    """Tags the parts of one table. The first part decides its columns of ids and of true tags for all.

    A project's result has the items' own columns, and a saved tagger's only their ids.
    """

    tagger: FittedTagger
    new: NewItems
    keeps_cells: bool = False
    cascade: Cascade | None = None
    sampling: Sampling | None = None  # of the items whose features come back, by which to notice drift
    verdicts: Callable[[np.ndarray], np.ndarray] | None = None  # of checks, (M, L), by the items' keys
    id_column: str | None = None

    def for_first(self, table: Table) -> "TableJob":
        layout = self.tagger.layout
        if self.keeps_cells:
            found = layout.id_column and (table.lookup.find(layout.id_column) or table.lookup.find("item_id"))
        else:
            found = id_column_of(table, layout.id_column, layout.source_columns)
        source = self.new.source if is_path(self.new.source) else None
        return replace(self, id_column=found or None, new=self.new._replace(source=source, embeddings=None))

    def read(self, table: Table, start: int) -> Collection:
        """The items that can be read, with any true tags. Without ids, they are numbered on from `start`."""
        layout, scheme, new = self.tagger.layout, self.tagger.scheme, self.new
        with reading_source(new.source):
            found = read_collection(table, layout)
            tags, named = labels_or_column(table, new.labels, Columns(labels=new.label_column))
            try:
                plain = Scheme(scheme.descriptions, aliases=scheme.aliases)
                y = read_answers(table, later_columns(table, layout, plain, named.labels), plain)
            except InputError as error:
                if new.labels or new.label_column:
                    raise
                note(f"The predictions are not scored. {error}")
                y = np.full((len(found.cells), len(scheme.names)), np.nan)
        if tags:
            y[:, ~np.isin(scheme.names, spelled(scheme, new_tags(tags)))] = np.nan
        ids = table.text(self.id_column) if self.id_column else map(str, range(start + 1, start + len(y) + 1))
        return readable_part(replace(found, ids=list(ids), y=y), self.tagger.featuriser.encoder)

    def collections(self) -> Iterator[Collection]:
        """The items of each part in turn."""
        return (found for _, found in self._jobs_and_items())

    def named_collections(self) -> Iterator[tuple[pd.DataFrame, Collection]]:
        """The `front` and the items of each part in turn."""
        return ((job.front(found), found) for job, found in self._jobs_and_items())

    def _jobs_and_items(self) -> Iterator[tuple["TableJob", Collection]]:
        job, start = self, 0
        for table in self.new.parts(self.tagger.layout):
            job = job if start else job.for_first(table)
            yield job, job.read(table, start)
            start += len(table.cells)

    def front(self, found: Collection) -> pd.DataFrame:
        """The columns that say which item a row is."""
        if self.keeps_cells:
            return found.cells.set_axis(pd.Index(found.ids, name="item_id")).reset_index()
        return pd.DataFrame({"id": found.ids} if self.id_column else {"row": list(map(int, found.ids or []))})

    def __call__(self, table: Table, start: int) -> TaggedPart:
        tagger, names = self.tagger, self.tagger.scheme.names
        found = self.read(table, start)
        items = found.items(tagger.scheme)
        decisions, known, is_helped, sample = tagger.tagged(items, cascade=self.cascade, sampling=self.sampling)
        own = np.full_like(known, np.nan)
        if self.verdicts:
            verdicts = self.verdicts(items.keys_with(found.ids or []))
            own, known = with_verdicts(own, verdicts), with_verdicts(known, verdicts)
            decisions = tagger.decider(decisions.p, known, allowed=np.isnan(verdicts))._replace(p=decisions.p)
        more = {"source": sources(tagger, decisions.p, own, known, is_helped)}
        if promise := tagger.decider.promise:
            more |= promise_columns(decisions, names, np.where(np.isnan(known).any(1), promise.basis, ""))
        given = decisions.tags if np.isnan(known).all() else tagger.decider(decisions.p).tags
        return TaggedPart(tagged_table(self.front(found), decisions, names, **more), found.y, given, sample)

    def is_telling(self, table: pd.DataFrame) -> bool:
        """Whether the column `source` is worth having."""
        says_more = table["source"].str.contains(f"{COPIED}|teacher").any()
        return self.keeps_cells or self.cascade is not None or bool(says_more)

    def whole(self) -> tuple[pd.DataFrame, Sample | None]:
        """All parts in one table, with any `attrs["scores"]`, and the sample of their features."""
        job, start, sample = self, 0, None
        tables, truths, given = [], [], []
        for cells in self.new.parts(self.tagger.layout):
            job = job if start else job.for_first(cells)
            part = job(cells, start)
            start += len(cells.cells)
            tables.append(part.table)
            truths.append(part.y)
            given.append(part.given)
            if self.sampling and part.sample:
                sample = self.sampling.joint(sample, part.sample)
        self.tagger.note_evidence()
        table = pd.concat(tables, ignore_index=True)
        table = scored(table, np.vstack(truths), np.vstack(given), self.tagger.scheme.names)
        if promise := self.tagger.decider.promise:
            table.attrs["promise"] = promise._asdict()
        return table, sample


def tagged_features(model: Model, new: NewItems) -> pd.DataFrame:
    """By a model of features, which knows no names if it was saved from Python: id or row, tags and p_<tag>."""
    labels = new.labels if new.label_column is None else new.label_column
    options = ReadOptions(new.encoding, new.header)
    data = read_named(new.source, [] if labels == "" else labels, model.metadata.get("schema"), options)
    p, names = model.predict_proba(data.x).cpu().numpy(), model.metadata.get("label_names", data.label_names)
    names = names if len(names) == p.shape[1] else [f"label_{number}" for number in range(p.shape[1])]
    decisions = Decider.of_model(model, Scheme(dict.fromkeys(names, "")))(p)
    front = pd.DataFrame({"id": data.ids} if data.ids else {"row": list(range(1, len(p) + 1))})
    note_missing_evidence(model.labels.cpu().numpy(), names)
    return scored(tagged_table(front, decisions, names), data.y, decisions.tags, names)


def sources(
    tagger: FittedTagger, p: np.ndarray, own: np.ndarray, known: np.ndarray, is_helped: np.ndarray
) -> np.ndarray:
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
    return np.select(list(kinds.values()), list(kinds), tagger.predictor.source)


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
