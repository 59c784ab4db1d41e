"""`Predictor`: the probability of each tag for any item, from all the evidence.

model, or student  →  passages  →  tuned network  →  parents and groups  →  a teacher's guess for the item
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from gpytorch.kernels import Kernel

from b2m_torch.data.items import GUESS_COLUMN
from b2m_torch.data.rows import Rows
from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import note
from b2m_torch.models.base import Model
from b2m_torch.models.decisions import note_missing_evidence
from b2m_torch.models.first_guess import FirstGuess
from b2m_torch.predictor.cases import ByItem, Cases
from b2m_torch.predictor.evidence import Evidence
from b2m_torch.predictor.fitting import model_of_answers
from b2m_torch.predictor.passage_term import PassageTerm
from b2m_torch.predictor.standing import standing_guesses, with_ancestors
from b2m_torch.predictor.student import Student
from b2m_torch.predictor.teachers import KnownTeacher, known_teachers, teacher_key
from b2m_torch.predictor.trust import Trust, as_labels
from b2m_torch.predictor.tuned import Tuned
from b2m_torch.registry.loading import model_from
from b2m_torch.tuning.network import Network

NOBODY = ""  # in the place of a teacher's key
TRUSTED = 0.5  # the reliance from which passages learn a teacher's guesses


class Predicted(NamedTuple):
    p: np.ndarray  # (M, L)
    unguessed: np.ndarray  # (M, L), before any guess for the item itself
    teachers: np.ndarray  # (M,), the key of the one whose guess had a say

    @classmethod
    def unhelped(cls, p: np.ndarray) -> "Predicted":
        return cls(p, p, np.full(len(p), NOBODY, object))

    @property
    def is_helped(self) -> np.ndarray:
        return self.teachers != NOBODY


class Guesses(NamedTuple):
    """The guess that stands for each of M items."""

    scores: np.ndarray  # (M, L), with NaN for none
    teachers: np.ndarray  # (M,), their keys
    reliance: np.ndarray  # (M, L), on the teacher that gave it


@dataclass(frozen=True)
class Predictor:
    scheme: Scheme
    model: Model  # the student's if there is one; else of the answers or, while there are none, the first guess
    student: Student | None = None
    teachers: dict[str, KnownTeacher] = field(default_factory=dict)  # by their keys
    tuned: Tuned | None = None
    held_out: ByItem | None = None  # for the answered items, unless the student has them.
    passages: PassageTerm | None = None  # if the pool's texts are long

    @classmethod
    def fit(cls, evidence: Evidence, template: Model) -> "Predictor":
        """Its models are copies of the template, and on the same device."""
        standing = standing_guesses(evidence, template)
        student = Student.fit(evidence, standing.learned, template) if evidence.has_teacher else None
        if student is None:
            model, held_out = model_of_answers(evidence, template)
            untuned = cls(evidence.scheme, model, held_out=held_out)
        else:
            untuned = cls(evidence.scheme, student.model, student, known_teachers(evidence, standing, student))
        if evidence.pool.passages is not None:
            term = PassageTerm.fit(evidence.pool, *untuned._lessons(evidence), untuned._of_whole_as_if_new)
            untuned = replace(untuned, passages=term)
        return untuned.with_network_of(evidence)

    def with_network_of(self, evidence: Evidence) -> "Predictor":
        """For evidence that differs from the fitted one in its tuned network alone. It needs no new fit."""
        return replace(self, tuned=Tuned.fit(evidence, self.reliance))

    def probabilities(self, cases: Cases) -> np.ndarray:
        """(M, L). An empty item has 0 for all tags."""
        return self.predict(cases).p

    def predict(self, cases: Cases) -> Predicted:
        return self.with_guesses(cases, self.unguessed(cases))

    def unguessed(self, cases: Cases) -> np.ndarray:
        """(M, L), as if no teacher had guessed these very items."""
        p = self._with_passages(self._of_whole(cases), cases, as_if_new=self.student is not None)
        if self.tuned:
            p = self.tuned.blend(p, cases, self.model.groups)
        return coherent(p, self.scheme) * ~cases.is_empty[:, None]

    def with_guesses(self, cases: Cases, unguessed: np.ndarray) -> Predicted:
        """Those probabilities, (M, L), once each item's guess is weighed by the trust in its teacher."""
        if not self.teachers:
            return Predicted.unhelped(unguessed)
        guesses = self.guesses(cases.keys, cases.guesses)
        p = unguessed.copy()
        for key, teacher in self.teachers.items():
            rows = np.flatnonzero(guesses.teachers == key)
            if len(rows):
                p[rows] = self._weighed(p[rows], guesses.scores[rows], teacher.trust)
        return Predicted(p, unguessed, guesses.teachers)

    def helped(self, predicted: Predicted, teacher: str, scores: np.ndarray) -> Predicted:
        """With more guesses from the teacher of that name, (M, L), which are NaN for the other items.

        A main teacher's guess takes the place of an earlier one. Any other teacher is judged on these very items, by
        how its guesses go with what is known of them, so a poor one changes little.
        """
        key, rows = teacher_key(teacher), np.flatnonzero(~np.isnan(scores).all(1))
        if not len(rows):
            return predicted
        p, teachers = predicted.p.copy(), predicted.teachers.copy()
        if key in self.teachers and self.teachers[key].is_main:
            p[rows] = self._weighed(predicted.unguessed[rows], scores[rows], self.teachers[key].trust)
        else:
            is_its_own = teachers[rows, None] == key
            p[rows] = self._weighed(np.where(is_its_own, predicted.unguessed[rows], p[rows]), scores[rows], None)
        teachers[rows] = key
        return Predicted(p, predicted.unguessed, teachers)

    def guesses(self, keys: np.ndarray, of_column: np.ndarray | None = None) -> Guesses:
        """Those that it has learned for the items with these keys, and else those of their guess column, (M, L)."""
        scores = np.full((len(keys), len(self.scheme.names)), np.nan, np.float32)
        found = Guesses(scores, np.full(len(keys), NOBODY, object), np.zeros_like(scores))

        def take(key: str, own: np.ndarray, is_free: np.ndarray) -> None:
            rows = is_free & ~np.isnan(own).all(1)
            found.scores[rows] = own[rows]
            found.teachers[rows] = key
            found.reliance[rows] = self.teachers[key].trust.reliance.cpu().numpy()

        for key, teacher in self.teachers.items():
            take(key, teacher.guesses.get(keys), found.teachers == NOBODY)
        column = teacher_key(GUESS_COLUMN)
        if of_column is not None and column in self.teachers:
            # A cell that leaves out a tag which came after the column was written does not refuse it.
            is_judged = self.teachers[column].has_spoken | (of_column > 0)
            is_free = (found.teachers == NOBODY) | (found.teachers == column)
            take(column, np.where(is_judged, of_column, np.nan), is_free)
        return found

    def doubt(self, keys: np.ndarray, unguessed: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """(M, L). The `usual` doubt, p (1 − p), is the expected squared gap to a guess. A guessed item's is known."""
        if not self.student:
            return usual
        guesses = self.guesses(keys)
        expected = unguessed * (1 - unguessed)
        gaps = np.square(with_ancestors(guesses.scores, self.scheme) - unguessed)
        doubt = expected + guesses.reliance * np.nan_to_num(gaps - expected)
        return np.where(guesses.teachers[:, None] == NOBODY, usual, doubt)

    def as_if_new(self, cases: Cases) -> np.ndarray:
        """`unguessed`, but for an answered item from the folds of the fit that did not see it, (M, L)."""
        p = self.unguessed(cases)
        if self.held_out is not None:
            rows = np.flatnonzero(self.held_out.has(cases.keys))
            held_out = self.held_out.get(cases.keys[rows])
            if self.passages and len(rows):
                held_out = self._with_passages(held_out, cases[rows], as_if_new=True)
            p[rows] = coherent(held_out, self.scheme) * ~cases.is_empty[rows, None]
        return p

    def log_prob(self, cases: Cases, unguessed: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Of each item's set of labels y, (M,), under the model's joint distribution with those probabilities."""
        marginals = torch.from_numpy(unguessed).to(self.model.labels).clamp(1e-7, 1 - 1e-7)
        return self.model(cases.rows).with_probabilities(marginals).log_prob(y).cpu().numpy()

    def hint_effects(self, cases: Cases) -> np.ndarray:
        """What each hint adds to each tag's log odds in the default model, (M, L, H)."""
        owner: Any = self.model if self.is_first_guess else self.model.head
        return owner.hint_effects(cases.rows).cpu().numpy()

    def of_model(self, rows: Rows) -> np.ndarray:
        """What whole items' words and hints explain, (M, L): with no passages, no network and no guess."""
        p = self.student.blended(rows) if self.student else self.model.predict_proba(rows)
        return p.cpu().numpy()

    @property
    def reliance(self) -> np.ndarray:
        """On what teachers have taught, (L,). It is 1 if there are none."""
        if not self.student:
            return np.ones(len(self.scheme.names), np.float32)
        return self.student.soundness.reliance.cpu().numpy()

    @property
    def is_first_guess(self) -> bool:
        return isinstance(self.model, FirstGuess)

    @property
    def source(self) -> str:
        """What a table says of the tags that are its alone."""
        return "guess from the names" if self.is_first_guess else "model"

    @property
    def network(self) -> Network | None:
        return self.tuned.network if self.tuned else None

    def note_evidence(self) -> None:
        """Tell the user what it has had too little of to learn from."""
        if self.student and self.student.alone is None:
            note("There are no answers yet, so the model has learned from its teacher alone.")
        elif not isinstance(self.model, FirstGuess):
            note_missing_evidence(self.model.labels.cpu().numpy(), self.scheme.names)
        elif len(self.model.hint_scale.scale):
            note("There are no answers yet, so the tags are a guess from their names.")
        else:
            note("There are no answers yet, and nothing to guess from, so no item gets a tag.")

    def content(self) -> dict[str, Any]:
        """All but the scheme and the network, as tensors and plain values."""
        return {
            "model": None if self.student else self.model.content(),
            "student": self.student and self.student.content(),
            "teachers": {key: teacher.content() for key, teacher in self.teachers.items()},
            "tuned": self.tuned and self.tuned.content(),
            "held_out": self.held_out and self.held_out.content(),
            "passages": self.passages and self.passages.content(),
        }

    @classmethod
    def from_content(
        cls, content: dict[str, Any], scheme: Scheme, network: Network | None, kernel: Kernel | None = None
    ) -> "Predictor":
        """On the CPU. `kernel` is one that a file cannot describe."""
        student = content["student"] and Student.from_content(content["student"], kernel)
        model = student.model if student else model_from(content["model"], kernel)
        teachers = {key: KnownTeacher.from_content(own) for key, own in content["teachers"].items()}
        tuned = Tuned.from_content(content["tuned"], network) if network else None
        held_out = content["held_out"] and ByItem.from_content(content["held_out"])
        passages = content["passages"] and PassageTerm.from_content(content["passages"])
        return cls(scheme, model, student, teachers, tuned, held_out, passages)

    def to(self, device: torch.device, network: Network | None) -> "Predictor":
        """Its modules move in place. `network` is its own, on that device."""
        for module in (self.model, *(teacher.trust for teacher in self.teachers.values())):
            module.to(device)
        student = self.student.to(device) if self.student else None
        tuned = self.tuned._replace(network=network) if self.tuned and network else None
        return replace(self, student=student, tuned=tuned)

    def _of_whole(self, cases: Cases) -> np.ndarray:
        """The probabilities of the model of whole items, (M, L)."""
        return self.student.probabilities(cases) if self.student else self.of_model(cases.rows)

    def _of_whole_as_if_new(self, cases: Cases) -> np.ndarray:
        if self.held_out is None:
            return self._of_whole(cases)
        p = self.held_out.get(cases.keys)
        new = np.flatnonzero(~self.held_out.has(cases.keys))
        if len(new):
            p[new] = self._of_whole(cases[new])
        return p

    def _with_passages(self, p: np.ndarray, cases: Cases, *, as_if_new: bool) -> np.ndarray:
        return self.passages.blend(p, cases, self.model.groups, as_if_new=as_if_new) if self.passages else p

    def _lessons(self, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
        """The places that passages learn from, the answered first, and their answers or trusted guesses, (N, L)."""
        answered = evidence.answered.places
        guessed = np.setdiff1d(evidence.guessed_places, answered)
        keys = evidence.pool.keys
        places = np.concatenate([own[np.argsort(keys[own], kind="stable")] for own in (answered, guessed)])
        answers = evidence.answers_at(places)
        guesses = self.guesses(keys[places])
        said = as_labels(torch.from_numpy(with_ancestors(guesses.scores, self.scheme))).numpy()
        said = evidence.rules.usable(np.where(guesses.reliance >= TRUSTED, said, np.nan))
        is_answered = ~np.isnan(answers).all(1, keepdims=True)
        return places, np.where(is_answered, answers, said).astype(np.float32)

    def _weighed(self, p: np.ndarray, scores: np.ndarray, trust: Trust | None) -> np.ndarray:
        """Probabilities (M, L) once the guesses are seen. With no trust to go by, these items decide it."""
        before = torch.from_numpy(p).to(self.model.labels)
        seen = torch.from_numpy(with_ancestors(scores, self.scheme)).to(before)
        if trust is None or self.student is None:
            after = Trust().to(before).infer(before, seen, self.model.groups)
        else:
            after = trust(before, seen, self.student.rates, self.model.groups)
        return coherent(after.cpu().numpy(), self.scheme)


def coherent(p: np.ndarray, scheme: Scheme) -> np.ndarray:
    """A model's probabilities, (M, L), with a parent as likely as its children. Groups still sum to 1."""
    if not scheme.parents:
        return p
    p = scheme.with_ancestors(p)
    is_free = np.ones(p.shape[1], bool)
    for tags in scheme.members:
        p[:, tags] /= p[:, tags].sum(1, keepdims=True)
        is_free[tags] = False
    below_their_parents = -scheme.with_descendants(-p)
    return np.where(is_free, below_their_parents, p)
