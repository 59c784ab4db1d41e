"""Each answer as a predictor sees it that was fitted without it."""

from typing import NamedTuple

import numpy as np

from b2m_torch.errors import InputError
from b2m_torch.models.base import Model
from b2m_torch.predictor.evidence import Evidence
from b2m_torch.predictor.predictor import Predictor

N_FOLDS = 5


class CrossValidated(NamedTuple):
    """In the order of the answers."""

    log_prob: np.ndarray  # of each answer, (N,)
    unguessed: np.ndarray  # the tags' probabilities, (N, L)


def cross_validated(evidence: Evidence, template: Model) -> CrossValidated:
    places, y, _ = evidence.answered
    if len(places) < N_FOLDS:
        raise InputError(f"A review needs at least {N_FOLDS} answers.")
    log_prob, unguessed = np.empty(len(y)), np.empty_like(y)
    for fold in range(N_FOLDS):
        is_held = np.arange(len(y)) % N_FOLDS == fold
        predictor = Predictor.fit(evidence.without(places[is_held]), template)
        cases = evidence.pool[places[is_held]]
        unguessed[is_held] = predictor.unguessed(cases)
        log_prob[is_held] = predictor.log_prob(cases, unguessed[is_held], y[is_held])
    return CrossValidated(log_prob, unguessed)
