"""The answers to look at again."""

import numpy as np
import pandas as pd

from b2m_torch.io.tag_cells import tag_cells
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.predictor.cross_validation import N_FOLDS


def doubtful(snapshot: Snapshot, n: int) -> tuple[np.ndarray, pd.DataFrame]:
    """The items and their sheet: disputes, broken groups and an audit's unsure marks, then the least likely answers."""
    answers, tags, is_learned = snapshot.answers, snapshot.scheme.names, ~snapshot.answers.is_audit
    log_prob, p = np.full(len(answers.y), np.inf), np.full_like(answers.y, np.nan)
    if not (answers.needs_review.any() or len(snapshot.ledger.audit.unsure)) or len(snapshot.labelled) >= N_FOLDS:
        log_prob[is_learned], p[is_learned] = snapshot.cross_validated()
    # The model must not choose which answers of the audit get a second look, or the audit would come to flatter it.
    is_unsure = np.isin(answers.items, snapshot.ledger.audit.unsure) & ~answers.is_confirmed
    rank = np.where(answers.needs_review | is_unsure, -np.inf, np.where(answers.is_confirmed, np.inf, log_prob))
    worst = rank.argsort(kind="stable")[: min(n, int((rank < np.inf).sum()))]

    likely = snapshot.tagger.decider(np.nan_to_num(p[worst])).tags
    table = snapshot.features.as_read(answers.items[worst]).reset_index()
    return answers.items[worst], table.assign(
        given=tag_cells(answers.said[worst], tags),
        doubt=[_doubt(answers, row, p[row]) for row in worst],
        suggested=np.where(np.isnan(p[worst, 0]), "", np.array(tag_cells(likely, tags), str)),
        labels="",
    )


def _doubt(answers: Answers, row: int, p: np.ndarray) -> str:
    scheme, people, doubts = answers.tags.scheme, answers.standing[answers.items[row]], []
    each = answers.labels(list(people.values()))
    for tag in np.flatnonzero(answers.is_disputed[row]):
        said = [f"{name} says {'yes' if y else 'no'}" for name, y in zip(people, each[:, tag], strict=True) if y == y]
        doubts.append(f"{scheme.names[tag]}: {', '.join(said)}")
    for group, tags in zip(scheme.groups, scheme.members, strict=True):
        doubts += [f"needs exactly one tag of {group}"] * bool(answers.is_broken[row, tags].any())
    if answers.is_audit[row] and not doubts:
        return f"unsure of {', '.join(np.array(scheme.names)[np.isnan(answers.y[row])])}"
    tag = np.nan_to_num(np.abs(answers.y[row] - p)).argmax()
    return "; ".join(doubts) or f"{'has' if answers.y[row, tag] else 'lacks'} {scheme.names[tag]} (p = {p[tag]:.2g})"
