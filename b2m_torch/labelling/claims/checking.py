"""Which tags to ask yes or no about next."""

import numpy as np
import pandas as pd

from b2m_torch.errors import InputError, how
from b2m_torch.labelling.claims import other_files
from b2m_torch.labelling.claims.candidates import GONE, Candidates
from b2m_torch.labelling.claims.judged import Judged
from b2m_torch.labelling.claims.promises import by_checks, claim_of, pool_candidates, under_promise
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.store.checks import Question
from b2m_torch.labelling.store.queries import AUDIT
from b2m_torch.tagger.tables import TableJob

Asked = tuple[list[Question], pd.DataFrame]  # with their items' columns


class NothingToCheck(InputError):
    """Every likely tag has been judged, is out, or is accepted."""


def of_pool(judged: Judged, p: np.ndarray, n: int, precision: float, *, to_check: bool) -> Asked:
    """p has the probabilities of the items that are present. With `to_check`, it takes what the promise holds back."""
    snapshot, candidates = judged.snapshot, pool_candidates(judged)
    is_free = _is_free(snapshot, candidates) & (candidates.rows != GONE)
    if to_check:
        decisions, _ = under_promise(judged, p, precision, claim_of(judged, precision))
        is_held_back = np.zeros_like(judged.is_open)
        is_held_back[snapshot.features.present] = decisions.to_check
        # An audit's item must be answered with no suggestion in sight.
        is_held_back[[item for item, state in snapshot.answers.states.items() if state == AUDIT]] = False
        chosen = candidates.to_work_off(n, is_free & is_held_back[candidates.rows, candidates.tags])
    else:
        chosen = candidates.to_ask(n, precision, is_free)
    _require_some(snapshot, chosen)
    cells = snapshot.features.as_read(candidates.rows[chosen])
    return _questions(candidates, chosen, cells, is_own=True), cells


def of_file(snapshot: Snapshot, job: TableJob, n: int, precision: float, *, to_check: bool) -> Asked:
    candidates = other_files.file_candidates(snapshot, job)
    is_free = _is_free(snapshot, candidates)
    if to_check:
        chosen = candidates.to_work_off(n, is_free & (candidates.p < by_checks(candidates, precision).threshold))
    else:
        chosen = candidates.to_ask(n, precision, is_free)
    _require_some(snapshot, chosen)
    cells = other_files.cells_at(job, candidates.rows[chosen])
    return _questions(candidates, chosen, cells, is_own=False), cells


def _is_free(snapshot: Snapshot, candidates: Candidates) -> np.ndarray:
    is_free = ~candidates.is_checked
    for key, tag in snapshot.ledger.checks.out:
        is_free &= (candidates.keys != key) | (candidates.tags != tag)
    return is_free


def _require_some(snapshot: Snapshot, chosen: np.ndarray) -> None:
    if not len(chosen):
        advice = how(" b2m release takes back the checks that are out.", "") if snapshot.ledger.checks.out else ""
        raise NothingToCheck(f"No tag is left to check.{advice}")


def _questions(candidates: Candidates, chosen: np.ndarray, cells: pd.DataFrame, *, is_own: bool) -> list[Question]:
    return [
        Question(int(candidates.keys[own]), item_id, is_own, int(candidates.tags[own]), float(candidates.p[own]))
        for own, item_id in zip(chosen, cells.index, strict=True)
    ]
