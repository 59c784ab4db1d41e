"""One fit of a model to some of the evidence."""

import copy
from typing import Any

import numpy as np
from torch import Tensor

from b2m_torch.data.rows import Rows
from b2m_torch.models.base import Model
from b2m_torch.models.first_guess import FirstGuess
from b2m_torch.predictor.cases import ByItem
from b2m_torch.predictor.evidence import Evidence


def model_of_answers(evidence: Evidence, template: Model) -> tuple[Model, ByItem | None]:
    """A copy of the template that has learned people's answers alone, and its held-out probabilities for them.

    While there are no answers, it is the first guess.
    """
    pool, groups = evidence.pool.rows, evidence.rules.members
    answered = evidence.answered._replace(y=evidence.rules.usable(evidence.answered.y))
    answered = answered.only(fitting_order(pool[answered.places], answered.y))
    if not len(answered.places):
        return FirstGuess.of(pool, len(evidence.scheme.names), template.labels.device, groups), None
    rows = pool[answered.places]
    model = fitted_copy(template, rows, answered.y, unlabeled=pool, groups=groups, steered=answered.is_sought)
    held_out = held_out_probabilities(model, rows).cpu().numpy()
    return model, ByItem.of(evidence.pool.keys[answered.places], held_out)


def fitted_copy(template: Model, rows: Rows, y: Any, **options: Any) -> Model:
    """The options are `Model.fit`'s. A tagger's decider has the thresholds, so the model spends no rows on its own."""
    return copy.deepcopy(template).fit(rows, y, n_threshold_rows=0, **options)


def held_out_probabilities(model: Model, rows: Rows) -> Tensor:
    """For the rows that the model was fitted to, in that order, as if they were new: (N, L)."""
    p = model._held_out_probabilities(rows)
    # A model gives only a sample where it has too many rows to fit any of them closely.
    return p if len(p) == len(rows) else model.predict_proba(rows)


def fitting_order(rows: Rows, y: np.ndarray) -> np.ndarray:
    """The positions of the rows that have any label, in an order that their arrival has no say in.

    A rare tag's rows are adjacent, so that a model's folds share them.
    """
    labelled = np.flatnonzero(~np.isnan(y).all(1))
    is_given = y[labelled] == 1
    commonest_first = np.argsort(-is_given.sum(0), kind="stable")
    keys = rows.blocks.get("words", rows).keys[labelled]
    return labelled[np.lexsort([keys, *is_given[:, commonest_first].T])]
