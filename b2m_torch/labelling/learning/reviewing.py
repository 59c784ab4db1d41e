"""The answers to look at again."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from b2m_torch.io.tag_cells import tag_cells
from b2m_torch.labelling.learning.passages import passage_cells
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.sheets.long_texts import with_passages
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.predictor.cross_validation import N_FOLDS


class Doubts(NamedTuple):
    """About n answers."""

    rows: np.ndarray  # among the project's answers, (n,)
    items: np.ndarray  # (n,)
    p: np.ndarray  # from a model that has not seen the answer, or NaN, (n, L)
    in_words: list[str]
    is_doubted: np.ndarray  # the tags in dispute or in a broken group, or else the least likely one, (n, L)


def find_doubts(snapshot: Snapshot, n: int) -> Doubts:
    """Disputes, broken groups and an audit's unsure marks, then the least likely answers."""
    answers = snapshot.answers
    is_learned = ~answers.is_audit
    log_prob, p = np.full(len(answers.y), np.inf), np.full_like(answers.y, np.nan)
    if not (answers.needs_review.any() or len(snapshot.ledger.audit.unsure)) or len(snapshot.labelled) >= N_FOLDS:
        log_prob[is_learned], p[is_learned] = snapshot.cross_validated()
    # The model must not choose which answers of the audit get a second look, or the audit would come to flatter it.
    is_unsure = np.isin(answers.items, snapshot.ledger.audit.unsure) & ~answers.is_confirmed
    rank = np.where(answers.needs_review | is_unsure, -np.inf, np.where(answers.is_confirmed, np.inf, log_prob))
    worst = rank.argsort(kind="stable")[: min(n, int((rank < np.inf).sum()))]

    is_doubted = answers.is_disputed[worst] | answers.is_broken[worst]
    surprise = np.nan_to_num(np.abs(answers.y[worst] - p[worst]))
    is_doubted[np.arange(len(worst)), surprise.argmax(1)] |= surprise.any(1) & ~is_doubted.any(1)
    return Doubts(worst, answers.items[worst], p[worst], [_doubt(answers, row, p[row]) for row in worst], is_doubted)


def doubtful(snapshot: Snapshot, n: int) -> tuple[np.ndarray, pd.DataFrame]:
    """The items in doubt, and their sheet. A long text has the passages of its given, suggested and doubted tags."""
    doubts = find_doubts(snapshot, n)
    tags = snapshot.scheme.names
    given = snapshot.answers.said[doubts.rows]
    is_blind = np.isnan(doubts.p[:, 0])
    likely = snapshot.tagger.decider(np.nan_to_num(doubts.p)).tags
    table = snapshot.features.as_read(doubts.items).reset_index()
    table = table.assign(
        given=tag_cells(given, tags),
        doubt=doubts.in_words,
        suggested=np.where(is_blind, "", np.array(tag_cells(likely, tags), str)),
        labels="",
    )
    wanted = (given == 1) | doubts.is_doubted | (likely & ~is_blind[:, None])
    return doubts.items, with_passages(table, passage_cells(snapshot, doubts.items, wanted).tolist())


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
