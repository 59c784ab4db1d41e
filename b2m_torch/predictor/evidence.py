"""All that a predictor learns from, as one value. A place is a position in the pool."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from b2m_torch.data.rows import Rows
from b2m_torch.data.scheme import Scheme
from b2m_torch.predictor.cases import Cases
from b2m_torch.tuning.network import Network


class Answered(NamedTuple):
    """What people have said, in the order in which it came."""

    places: np.ndarray  # (N,)
    y: np.ndarray  # (N, L), with NaN for unknown
    is_sought: np.ndarray  # (N,), whether the item was hunted or searched for, and so says nothing of a tag's rate

    def only(self, rows: np.ndarray | slice) -> "Answered":
        return Answered(self.places[rows], self.y[rows], self.is_sought[rows])


class Guessed(NamedTuple):
    """What one teacher has said."""

    teacher: str  # its name
    places: np.ndarray  # (n,), distinct
    scores: np.ndarray  # (n, L), from 0 to 1, with NaN for a tag that it was not told of

    def only(self, rows: np.ndarray) -> "Guessed":
        return Guessed(self.teacher, self.places[rows], self.scores[rows])


class Examples(NamedTuple):
    """Made-up items."""

    rows: Rows
    scores: np.ndarray  # (E, L)


class Trained(NamedTuple):
    """A fine-tuned network, and what it knew when it was trained."""

    network: Network
    outputs: np.ndarray  # (L,), the network's output for each tag, or −1 for a tag that it does not know
    n_answered: int
    n_guessed: int
    seen: np.ndarray  # the keys of those items
    reliance: np.ndarray  # on the student, for each of its outputs


@dataclass(frozen=True)
class Evidence:
    pool: Cases
    scheme: Scheme
    answered: Answered
    one_tag_each: bool = False  # whether the answers have shown all tags to be one group
    guessed: tuple[Guessed, ...] = ()  # the teacher that spoke last comes last
    examples: Examples | None = None
    trained: Trained | None = None
    origin: str = ""  # stands in the digest for the features of the pool and of the examples

    @property
    def rules(self) -> Scheme:
        """The scheme, with any group that the answers have shown."""
        return self.scheme.as_one_group() if self.one_tag_each else self.scheme

    @cached_property
    def guessed_places(self) -> np.ndarray:
        """Those that any teacher has guessed, in order."""
        return np.unique(np.concatenate([np.empty(0, np.int64), *(own.places for own in self.guessed)]))

    @property
    def has_teacher(self) -> bool:
        return len(self.guessed_places) > 0 or self.examples is not None

    @cached_property
    def digest(self) -> str:
        """Two values with the same digest give the same predictor."""
        digest = hashlib.sha256(repr((self.origin, self.scheme, self.one_tag_each)).encode())
        parts: list[object] = [*self.answered]
        for own in self.guessed:
            parts += own
        if self.examples is not None:
            parts.append(self.examples.scores)
        if self.trained is not None:
            parts += [self.trained.network.key, *self.trained[1:]]
        for part in parts:
            content = part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode()
            digest.update(hashlib.sha256(content).digest())
        return digest.hexdigest()

    def with_first_answers(self, n: int) -> "Evidence":
        """As if people had stopped after n answers, which is before any fine-tuning."""
        return replace(self, answered=self.answered.only(slice(n)), trained=None)

    def without(self, places: np.ndarray) -> "Evidence":
        """As if neither people nor teachers had spoken of these places."""
        answered = self.answered.only(~np.isin(self.answered.places, places))
        guessed = tuple(own.only(~np.isin(own.places, places)) for own in self.guessed)
        return replace(self, answered=answered, guessed=guessed)

    def answers_at(self, places: np.ndarray) -> np.ndarray:
        """What people have said of these places and all that it implies, (n, L), with NaN for unknown."""
        rows = np.full(len(self.pool), -1)
        rows[self.answered.places] = np.arange(len(self.answered.places))
        unknown = np.full((1, len(self.scheme.names)), np.nan, np.float32)
        return np.vstack([self.rules.usable(self.answered.y), unknown])[rows[places]]
