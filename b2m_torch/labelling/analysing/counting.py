"""The tags' shares of a project's items."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from b2m_torch.analysis.shares import BELIEVED, FEW_OUTSIDE, Census
from b2m_torch.analysis.splits import MOST_PARTS, Split, split_by
from b2m_torch.analysis.weights import read_weights, weight_columns
from b2m_torch.errors import InputError, how, listed, note
from b2m_torch.labelling.claims.judged import Judged
from b2m_torch.labelling.claims.measuring import limits_of
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.status import agreement_of

FEWEST_AUDITED = 20
OWN_COLUMNS = ("tag", "share", "low", "high", "items", "basis")


class Counting:
    """A project's census. Its rows are `items`: those that are present, and any removed ones in the audit's frames.

    Args:
        weights: the column of a survey's weights. '' says that there is none, and so gives no note.
    """

    def __init__(self, snapshot: Snapshot, weights: str | None = None) -> None:
        self.snapshot = snapshot
        self.judged = judged = Judged(snapshot)
        self.items = items = np.flatnonzero(judged.is_present | (judged.sample.n_frames > 0))
        self.cells = snapshot.features.items(items)
        self.is_audited = len(judged.sample) >= FEWEST_AUDITED
        self.weight_column, item_weights = None, None
        if weights:
            self.weight_column, item_weights = read_weights(self.cells, weights, judged.is_present[items])
        self.unused_weights = weight_columns(self.cells) if weights is None else []
        self.census = Census(
            p=judged.p[items],
            y=judged.y[items],
            is_present=judged.is_present[items],
            is_answered=judged.is_answered[items],
            is_in_scope=judged.is_in_scope[items] & self.is_audited,
            sample=judged.sample.among(items),
            groups=snapshot.scheme.members,
            weights=item_weights,
        )

    def split(self, by: str, date_column: str | None = None, day_first: bool | None = None) -> Split:
        return self.of_present(split_by(self.cells, by, date_column, day_first))

    def of_present(self, split: Split) -> Split:
        """Without the parts and the unread cells that only removed items have, and parts with no weight."""
        parts = {name: rows for name, rows in split.parts.items() if self.census.total_weight(rows)}
        present = self.cells.index[self.census.is_present]
        unread = split.unread[split.unread.index.isin(present)]
        return replace(split, parts=parts, unread=unread, ordered=[name for name in split.ordered if name in parts])

    def shares(self, splits: Sequence[Split]) -> pd.DataFrame:
        parts: dict[tuple[str, ...], np.ndarray] = {(): np.arange(len(self.items))}
        for split in splits:
            if split.warning:
                note(split.warning)
            pairs = product(parts.items(), split.parts.items())
            crossed = (((*key, own), np.intersect1d(rows, more, True)) for (key, rows), (own, more) in pairs)
            parts = {key: rows for key, rows in crossed if self.census.total_weight(rows)}
            if len(parts) > MOST_PARTS:
                raise InputError(f"That splits the items into {len(parts):,} parts, and the limit is {MOST_PARTS:,}.")
        columns = [f"{own.name} (item)" if own.name in OWN_COLUMNS else own.name for own in splits]
        tables = []
        for key, rows in parts.items():
            own = self.census.share(rows)
            about = {"tag": self.snapshot.scheme.names} | dict(zip(columns, key, strict=True))
            figures = {"share": own.value, "low": own.low, "high": own.high, "items": own.n_items, "basis": own.basis}
            tables.append(pd.DataFrame(about | figures))
        table = pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)
        if words := self.limits(table["basis"].to_numpy()):
            note(words)
        self.note_unused_weights()
        return table

    @property
    def about_unused_weights(self) -> str:
        """Empty unless a column that is called a weight is not used."""
        if not self.unused_weights:
            return ""
        column = self.unused_weights[0]
        return f"Every item counts the same. If the column {column!r} has a survey's weights, it is not used."

    def note_unused_weights(self) -> None:
        if self.unused_weights:
            step = how("Name it with --weights, or weights= in Python.", "Choose it under Weights.")
            note(f"{self.about_unused_weights} {step}")

    def limits(self, bases: np.ndarray) -> str:
        """Why some shares have no interval or a wide one, and the step that ends that."""
        has_beliefs = (bases == BELIEVED).any()
        of_audit = limits_of(self.judged) if self.judged.audit.n_answered else ""
        sentences = []
        if has_beliefs and not self.is_audited:
            sentences.append(f"With no audit of {FEWEST_AUDITED} items or more, a share is the model's belief.")
            sentences.append("It has no interval.")
        elif has_beliefs:
            sentences.append("Some shares are the model's belief, and have no interval.")
        if of_audit:
            sentences.append(f"About the audit: {of_audit}")
        if self.is_audited:
            sentences += self._left_open() + self._careless_auditors()
        return " ".join(sentences)

    def _careless_auditors(self) -> list[str]:
        """The audit stands for the truth, so its errors are in no interval."""
        answers = self.snapshot.answers
        agreement = agreement_of(answers)
        sentences = []
        for person in agreement["stand_out"] if agreement else ():
            n_alone = sum(set(answers.standing[item]) == {person} for item in answers.items[answers.is_audit].tolist())
            if n_alone:
                sentences.append(
                    f"{person!r} differs from the others unusually often, and alone answered {n_alone:,} of the "
                    "audit's items. The intervals take those answers as right, so have someone else answer them too."
                )
        return sentences

    def _left_open(self) -> list[str]:
        """What to say of the tags that answers outside the audit leave unknown."""
        answers, names = self.snapshot.answers, np.array(self.snapshot.scheme.names, object)
        is_learned, few = ~answers.is_audit, FEW_OUTSIDE * len(self.snapshot.features.present)
        sentences = []
        if n_disputed := int((answers.needs_review & is_learned).sum()):
            step = how("b2m review lists them first.", "Review shows them first.")
            sentences.append(f"{n_disputed:,} answers are in dispute or break a group, which widens intervals. {step}")
        is_left = np.isnan(answers.said) & ~answers.is_disputed & (is_learned & answers.is_whole)[:, None]
        if (tags := is_left.sum(0) > few).any():
            step = how("b2m next --tag TAG --answered asks about them.", "A hunt for such a tag asks about them too.")
            sentences.append(f"Many answers leave {listed(names[tags].tolist())} open, which widens intervals. {step}")
        return sentences
