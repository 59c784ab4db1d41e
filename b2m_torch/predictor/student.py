"""A model of guesses and answers, weighed against one of the answers alone. docs/default.md has the derivation."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from gpytorch.kernels import Kernel
from torch import Tensor

from b2m_torch.data.groups import normalised
from b2m_torch.data.rows import Rows
from b2m_torch.models.base import Model
from b2m_torch.predictor.cases import ByItem, Cases
from b2m_torch.predictor.evidence import Evidence, Guessed
from b2m_torch.predictor.fitting import fitted_copy, fitting_order, held_out_probabilities
from b2m_torch.predictor.standing import with_ancestors
from b2m_torch.predictor.trust import Trust, as_labels
from b2m_torch.registry.loading import model_from

MOST_GUESSED = 20_000  # items that the student learns from, which bounds a round's cost
RATE_ROWS = 500


class Targets(NamedTuple):
    """The student's N rows."""

    rows: Rows
    y: np.ndarray  # (N, L): the answers, and elsewhere the sure guesses
    answers: np.ndarray  # (N, L), with NaN where no person has spoken
    places: np.ndarray  # (N,), with −1 for a made-up example
    is_sought: np.ndarray  # (N,), whether the row says nothing of how common a tag is


@dataclass(frozen=True)
class Student:
    model: Model  # of the answers, the guesses and the examples
    alone: Model | None  # of the answers alone, if there are any
    soundness: Trust  # how far to rely on the first of the two, for each tag
    rates: Tensor  # the tags' mean probabilities, (L,)
    held_out: ByItem  # for the items that it has learned, from fits that did not see them

    @classmethod
    def fit(cls, evidence: Evidence, guessed: list[Guessed], template: Model) -> "Student | None":
        """To the answers, the examples and these guesses. None if they say nothing for sure."""
        targets = _targets(evidence, guessed)
        if not len(targets.y):
            return None
        rows, groups = targets.rows, evidence.rules.members
        pool = evidence.pool.rows.including(rows)
        is_real = targets.places >= 0
        steered = targets.is_sought if is_real.any() else None
        model = fitted_copy(template, rows, targets.y, unlabeled=pool, groups=groups, steered=steered)
        student_logits = _logits(held_out_probabilities(model, rows))

        alone, alone_logits = None, student_logits
        answered = np.flatnonzero(~np.isnan(targets.answers).all(1))
        if len(answered):
            own, steered = rows[answered], targets.is_sought[answered]
            alone = fitted_copy(
                template, own, targets.answers[answered], unlabeled=pool, groups=groups, steered=steered
            )
            alone_logits = _logits(alone.predict_proba(rows))
            alone_logits[answered] = _logits(held_out_probabilities(alone, own))

        soundness = Trust().to(model.labels)
        soundness.weigh(torch.from_numpy(targets.answers).to(model.labels), student_logits, alone_logits)
        held_out = normalised(soundness.blend(student_logits, alone_logits).sigmoid(), groups).cpu().numpy()
        keys = evidence.pool.keys[targets.places[is_real]]
        student = cls(model, alone, soundness, torch.empty(0), ByItem.of(keys, held_out[is_real]))
        return replace(student, rates=student.blended(pool.sample(RATE_ROWS)).mean(0))

    @classmethod
    def from_content(cls, content: dict[str, Any], kernel: Kernel | None) -> "Student":
        model = model_from(content["model"], kernel)
        alone = content["alone"] and model_from(content["alone"], kernel)
        soundness = Trust.from_state(content["soundness"])
        return cls(model, alone, soundness, content["rates"], ByItem.from_content(content["held_out"]))

    def content(self) -> dict[str, Any]:
        return {
            "model": self.model.content(),
            "alone": self.alone and self.alone.content(),
            "soundness": self.soundness.state(),
            "rates": self.rates.cpu(),
            "held_out": self.held_out.content(),
        }

    def to(self, device: torch.device) -> "Student":
        for module in (self.model, self.alone, self.soundness):
            if module is not None:
                module.to(device)
        return replace(self, rates=self.rates.to(device))

    def probabilities(self, cases: Cases) -> np.ndarray:
        """(M, L), as if the items were new. For one that it has learned, it would only echo the guess."""
        p = self.held_out.get(cases.keys)
        new = np.flatnonzero(~self.held_out.has(cases.keys))
        if len(new):
            p[new] = self.blended(cases.rows[new]).cpu().numpy()
        return p

    def blended(self, rows: Rows) -> Tensor:
        """Probabilities, (M, L), from both models."""
        logits = _logits(self.model.predict_proba(rows))
        if self.alone is not None:
            logits = self.soundness.blend(logits, _logits(self.alone.predict_proba(rows)))
        return normalised(logits.sigmoid(), self.model.groups)


def _targets(evidence: Evidence, guessed: list[Guessed]) -> Targets:
    rules, answered = evidence.rules, evidence.answered
    places = np.concatenate([answered.places, _unanswered_places(evidence, guessed)])
    row_of = np.full(len(evidence.pool), -1)
    row_of[places] = np.arange(len(places))
    scores = np.full((len(places), len(rules.names)), np.nan, np.float32)
    for own in guessed:
        own = own.only(row_of[own.places] >= 0)
        scores[row_of[own.places]] = with_ancestors(own.scores, rules)

    rows, answers = evidence.pool.rows[places], evidence.answers_at(places)
    if (examples := evidence.examples) is not None:
        rows = rows.followed_by(examples.rows)
        scores = np.vstack([scores, examples.scores])
        answers = np.vstack([answers, np.full_like(examples.scores, np.nan)])
        places = np.append(places, np.full(len(examples.scores), -1))
    is_sought = places < 0
    is_sought[: len(answered.places)] = answered.is_sought

    is_ruled_out = rules.with_descendants(answers == 0) | rules.rivals(answers == 1)
    said = np.where(is_ruled_out, 0, as_labels(torch.from_numpy(scores)).numpy())
    y = np.where(np.isnan(answers), rules.usable(said), answers)
    y = np.where(rules.broken(y), answers, y)
    order = fitting_order(rows, y)
    return Targets(rows[order], y[order], answers[order], places[order], is_sought[order])


def _unanswered_places(evidence: Evidence, guessed: list[Guessed]) -> np.ndarray:
    """The guessed ones to learn from, in order. Of too many, it takes the same from one round to the next."""
    places = np.concatenate([np.empty(0, np.int64), *(own.places for own in guessed)])
    chosen = places[np.argsort(evidence.pool.keys[places], kind="stable")[:MOST_GUESSED]]
    return np.setdiff1d(chosen, evidence.answered.places)


def _logits(p: Tensor) -> Tensor:
    return p.logit(1e-7)
