"""The tables that a project's model makes: the tagged collection, and the answers to check again."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from b2m_torch.data.parents import implied_labels, with_parents
from b2m_torch.evaluation import audit
from b2m_torch.io.collection import Collection
from b2m_torch.io.files import note
from b2m_torch.io.tag_cells import tag_cells
from b2m_torch.io.writing import probability_columns
from b2m_torch.labelling.snapshot import N_FOLDS, Snapshot
from b2m_torch.models.first_guess import FirstGuess
from b2m_torch.tagger.steps import note_evidence, readable_part


def tagged(snapshot: Snapshot, others: Collection | None, precision: float | None) -> pd.DataFrame:
    """The project's items, or the others. What a person gave stands, and the model fills in the rest."""
    if others is None:
        p = snapshot.pool_probabilities
        given = np.full_like(p, np.nan)
        given[snapshot.answers.items] = snapshot.answers.y
        items, p, given = snapshot.contents.items(snapshot.present), p[snapshot.present], given[snapshot.present]
    else:
        others = replace(others, ids=others.ids or list(map(str, range(1, len(others.cells) + 1))))
        others = readable_part(others, snapshot.settings, snapshot.contents.encoder)
        items = others.cells.set_axis(pd.Index(others.ids, name="item_id"))
        p = snapshot.probabilities(snapshot.contents.views(others.items(snapshot.settings, snapshot.tags)))
        given = np.full_like(p, np.nan)
    note_evidence(snapshot.model, snapshot.tags)
    is_given, accepted, added = ~np.isnan(given), snapshot.decide(p), {}
    if precision is not None:
        promise, likely = promised(snapshot, precision), accepted
        accepted = accepted_under(promise, snapshot, p)
        doubtful_tags = likely & ~accepted & ~is_given
        added["to_check"] = np.where(doubtful_tags.any(1), tag_cells(doubtful_tags, snapshot.tags), "")
        added["promise"] = np.where(is_given.all(1), "", "checked by audit" if promise.is_checked else "model's belief")

    tags = tag_cells(np.where(is_given, given == 1, accepted), snapshot.tags)
    machine = "guess from the names" if isinstance(snapshot.model, FirstGuess) else "model"
    source = np.select([is_given.all(1), is_given.any(1)], ["person", "person and model"], machine)
    columns = probability_columns(np.where(is_given, given, p), snapshot.tags)
    table = items.rename(columns={name: f"{name} (item)" for name in (*columns, *added)}).reset_index()
    table = table.assign(tags=tags, source=source, **added).join(columns)
    if others is not None and not np.isnan(others.y).all():
        table.attrs["scores"] = audit.scores(others.y, accepted, snapshot.tags)
    if precision is not None:
        table.attrs["promise"] = promise._asdict() | {"precision": precision}
    return table


def audited(snapshot: Snapshot) -> tuple[np.ndarray, np.ndarray]:
    """Today's probabilities for the audit's answered items, and their labels."""
    answers = snapshot.answers
    return snapshot.probabilities(snapshot.pool[answers.items[answers.is_audit]]), answers.y[answers.is_audit]


def audit_scores(snapshot: Snapshot) -> dict[str, Any]:
    p, y = audited(snapshot)
    return audit.scores(y, snapshot.decide(p), snapshot.tags)


def promised(snapshot: Snapshot, precision: float) -> audit.Promise:
    if not snapshot.answers.is_audit.any():
        note(
            f"A precision of {precision:g} is the model's own belief, which tends to be too high. b2m audit checks it."
        )
        p = np.delete(snapshot.pool_probabilities, snapshot.labelled, axis=0)
        return audit.believed(_eligible(snapshot, p), precision)
    p, y = audited(snapshot)
    promise, about = audit.vouched(_eligible(snapshot, p), y, precision), f"The audit of {len(y):,} items"
    if promise.threshold <= 1:
        note(f"{about} vouches for a precision of {precision:g} over all accepted tags, at 90% confidence.")
    elif promise.more_items:
        needed = f"It needs about {promise.more_items:,} more."
        note(f"{about} is too small to vouch for {precision:g}, so no tag is accepted. {needed}")
    else:
        note(f"{about} shows no threshold that reaches {precision:g}, so no tag is accepted. Label more, or ask less.")
    return promise


def accepted_under(promise: audit.Promise, snapshot: Snapshot, p: np.ndarray) -> np.ndarray:
    return with_parents(_eligible(snapshot, p) >= promise.threshold, snapshot.tag_set.parents)


def _eligible(snapshot: Snapshot, p: np.ndarray) -> np.ndarray:
    """The probabilities, with 0 for tags that go to nobody for want of evidence."""
    return p * (snapshot.model.thresholds().cpu().numpy() < 1)


def doubtful(snapshot: Snapshot, n: int) -> tuple[np.ndarray, pd.DataFrame]:
    """The items and their sheet: all on which people disagree, then the least likely unconfirmed answers."""
    answers, tags = snapshot.answers, snapshot.tags
    is_disputed, is_learned = np.asarray(answers.is_disputed.any(1)), ~answers.is_audit
    log_prob, p = np.full(len(answers.y), np.inf), np.full_like(answers.y, np.nan)
    if not is_disputed.any() or len(snapshot.labelled) >= N_FOLDS:
        log_prob[is_learned], p[is_learned] = snapshot.cross_validated()
    # The model must not choose which answers of the audit get a second look, or the audit would come to flatter it.
    rank = np.where(is_disputed, -np.inf, np.where(answers.is_confirmed, np.inf, log_prob))
    worst = rank.argsort(kind="stable")[: min(n, int((rank < np.inf).sum()))]

    def doubt(row: int) -> str:
        if is_disputed[row]:
            people = answers.standing[answers.items[row]]
            y = implied_labels(
                snapshot.tag_set.labels(said.verdicts for said in people.values()), snapshot.tag_set.parents
            )
            return "; ".join(
                f"{tags[tag]}: "
                + ", ".join(
                    f"{name} says {'yes' if said else 'no'}"
                    for name, said in zip(people, y[:, tag], strict=True)
                    if said == said
                )
                for tag in np.flatnonzero(answers.is_disputed[row])
            )
        tag = np.nan_to_num(np.abs(answers.y[row] - p[row])).argmax()
        return f"{'has' if answers.y[row, tag] else 'lacks'} {tags[tag]} (p = {p[row, tag]:.2g})"

    suggested = np.where(np.isnan(p[worst, 0]), "", np.array(tag_cells(snapshot.decide(p[worst]), tags), str))
    table = snapshot.contents.items(answers.items[worst]).reset_index()
    table = table.assign(
        given=tag_cells(answers.y[worst], tags), doubt=list(map(doubt, worst)), suggested=suggested, labels=""
    )
    return answers.items[worst], table
