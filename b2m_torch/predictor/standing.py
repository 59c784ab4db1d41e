"""Whose guess stands where several teachers have spoken, and which of them the student learns from."""

from typing import NamedTuple

import numpy as np

from b2m_torch.data.scheme import Scheme
from b2m_torch.models.base import Model
from b2m_torch.predictor.evidence import Evidence, Guessed
from b2m_torch.predictor.fitting import model_of_answers

FEWEST_ANSWERS = 10  # by which to tell one teacher from another
MOST_JUDGED = 1000  # of a teacher's guesses
POOR = 0.5  # of the best teacher's agreement with the answers; below that, a teacher is set aside


class Standing(NamedTuple):
    """Each place is in at most one of all these. Every teacher is there, though none of its guesses may stand."""

    learned: list[Guessed]
    set_aside: list[Guessed]


def standing_guesses(evidence: Evidence, template: Model) -> Standing:
    """The latest teacher's guess stands, unless the answers show that teacher to be much worse than another."""
    latest_first = [own for own in reversed(evidence.guessed) if len(own.places)]
    is_poor = _are_poor(latest_first, evidence, template)
    standing = Standing([], [])
    is_taken = np.zeros(len(evidence.pool), bool)
    for position in np.argsort(is_poor, kind="stable"):
        own = latest_first[position]
        kind = standing.set_aside if is_poor[position] else standing.learned
        kind.append(own.only(~is_taken[own.places]))
        is_taken[own.places] = True
    return standing


def with_ancestors(scores: np.ndarray, scheme: Scheme) -> np.ndarray:
    """Guesses, (M, L), in which a parent is as likely as its children."""
    return np.where(np.isnan(scores), np.nan, scheme.with_ancestors(np.nan_to_num(scores)))


def _are_poor(teachers: list[Guessed], evidence: Evidence, template: Model) -> np.ndarray:
    if len(teachers) < 2 or len(evidence.answered.places) < FEWEST_ANSWERS:
        return np.zeros(len(teachers), bool)
    model, _ = model_of_answers(evidence, template)
    agreement = np.array([_agreement(own, evidence, model) for own in teachers])
    return (agreement < POOR * agreement.max()) & (agreement < agreement.max())


def _agreement(guessed: Guessed, evidence: Evidence, model: Model) -> float:
    """The correlation of a teacher's guesses with the answers or, where there are none, with what they predict."""
    answered_first = np.argsort(~np.isin(guessed.places, evidence.answered.places), kind="stable")
    guessed = guessed.only(answered_first[:MOST_JUDGED])
    answers = evidence.answers_at(guessed.places)
    predicted = model.predict_proba(evidence.pool.rows[guessed.places]).cpu().numpy()
    scores = with_ancestors(guessed.scores, evidence.scheme)
    is_guessed = ~np.isnan(scores)

    def centred(values: np.ndarray) -> np.ndarray:
        values = np.where(is_guessed, values, 0)
        return (values - values.sum(0) / is_guessed.sum(0).clip(min=1)) * is_guessed

    said = centred(scores)
    truth = centred(np.where(np.isnan(answers), predicted, answers))
    # One guessed item's worth of disagreement, so that a teacher of two or three items does not set the bar.
    return float((said * truth).sum() / np.sqrt((np.square(said).sum() + 1) * (np.square(truth).sum() + 1)))
