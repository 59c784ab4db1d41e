"""Each teacher's trust, and the guesses that it has given."""

import copy
import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from b2m_torch.predictor.cases import ByItem
from b2m_torch.predictor.evidence import Evidence
from b2m_torch.predictor.standing import MOST_JUDGED, Standing, with_ancestors
from b2m_torch.predictor.student import Student
from b2m_torch.predictor.trust import Trust
from b2m_torch.storage.tensor_files import packed, unpacked

# The student vouches for a teacher that gave it at least this much, beside the one that gave it most.
MAIN_PART = 0.5
EXAMPLE_WORTH = 0.25  # of a guess


def teacher_key(name: str) -> str:
    """What a tagger's file has in the place of a teacher's name, which may hold a private address."""
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:16]


@dataclass(frozen=True)
class KnownTeacher:
    trust: Trust
    is_main: bool  # whether the student is largely its work, so that the student's test is its test
    has_spoken: np.ndarray  # (L,), whether it has ever judged the tag
    guesses: ByItem  # those that stand

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> "KnownTeacher":
        trust = Trust.from_state(content["trust"])
        return cls(trust, content["is_main"], unpacked(content["has_spoken"]), ByItem.from_content(content["guesses"]))

    def content(self) -> dict[str, Any]:
        return {
            "trust": self.trust.state(),
            "is_main": self.is_main,
            "has_spoken": packed(self.has_spoken),
            "guesses": self.guesses.content(),
        }


def known_teachers(evidence: Evidence, standing: Standing, student: Student) -> dict[str, KnownTeacher]:
    """By their keys. No teacher starts with any of another's trust."""
    sizes = {own.teacher: len(own.places) for own in standing.learned}
    n_examples = 0 if evidence.examples is None else len(evidence.examples.scores)
    largest = max([EXAMPLE_WORTH * n_examples, 1, *sizes.values()])
    all_guesses = {own.teacher: own for own in evidence.guessed}
    like, groups, known = student.rates, evidence.rules.members, {}
    for own in (*standing.learned, *standing.set_aside):
        said = all_guesses[own.teacher]
        is_main = sizes.get(own.teacher, 0) >= MAIN_PART * largest
        if not is_main:
            answered_first = np.argsort(~np.isin(said.places, evidence.answered.places), kind="stable")
            said = said.only(answered_first[:MOST_JUDGED])
        y = torch.from_numpy(evidence.answers_at(said.places)).to(like)
        scores = torch.from_numpy(with_ancestors(said.scores, evidence.scheme)).to(like)
        if is_main:
            trust = copy.deepcopy(student.soundness)
            trust.count(y, scores)
        else:
            trust = Trust().to(like)
            p = torch.from_numpy(student.probabilities(evidence.pool[said.places])).to(like)
            trust.infer(p, scores, groups, y)
        has_spoken = ~np.isnan(all_guesses[own.teacher].scores).all(0)
        guesses = ByItem.of(evidence.pool.keys[own.places], own.scores)
        known[teacher_key(own.teacher)] = KnownTeacher(trust, is_main, has_spoken, guesses)
    return known
