"""The one way to put texts to a teacher, and to read what it says."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from b2m_torch._utils.progress import report
from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import InputError
from b2m_torch.io.tag_cells import TagReader
from b2m_torch.items.guesses import guess_cell, read_guess
from b2m_torch.teachers.llm import LLM, Help
from b2m_torch.teachers.naming import name_of as name_of
from b2m_torch.teachers.parts import LONGEST_PART, Parted
from b2m_torch.teachers.replies import Asked, Gap, Reply

Teacher = Callable[[list[str], dict[str, str]], Sequence[Any]]
AT_ONCE = 25  # texts for a callable, so that little is lost if it fails


class Guessed(NamedTuple):
    """One reply."""

    by_text: dict[int, np.ndarray | Gap]  # from 0 to 1, (L,)
    calls: int
    tokens: int


class Asking:
    """One job for any teacher, which may have several rounds. `tally` counts it."""

    def __init__(self, teacher: Teacher, scheme: Scheme) -> None:
        self.teacher, self.scheme, self.tally = teacher, scheme, Asked()
        self.job = teacher.job(self.tally) if isinstance(teacher, LLM) else None

    @property
    def takes_probabilities(self) -> bool:
        return isinstance(self.teacher, LLM) and self.teacher.n_listed(self.scheme) is not None

    def guesses(self, texts: Sequence[str], known: Help) -> Iterator[Guessed]:
        """As they arrive."""
        tally, reader = self.tally, TagReader(self.scheme.names, aliases=self.scheme.aliases)
        for reply in self._replies(texts, known):
            found = {place: _read(guess, reader) for place, guess in reply.guesses.items()}
            gaps = {place: own for place, own in found.items() if isinstance(own, Gap)}
            if len(gaps) < len(found):
                found |= {place: gap._replace(is_final=True) for place, gap in gaps.items()}
            tally.gaps.update(gap.cause for gap in gaps.values())
            tally.guessed += len(found) - len(gaps)
            if self.job:
                tally.in_parts += sum(len(texts[place]) > LONGEST_PART for place in found if place not in gaps)
            yield Guessed(found, reply.calls, reply.tokens)
            done = (tally.guessed + tally.gaps.total()) / max(tally.wanted or len(texts), 1)
            report(f"Guesses so far: {tally.guessed:,}, in {tally.spent}", min(done, 1))

    def _replies(self, texts: Sequence[str], known: Help) -> Iterator[Reply]:
        if not isinstance(self.teacher, LLM) or self.job is None:
            return _called(self.teacher, texts, self.scheme, self.tally)
        parted = Parted(texts, self.scheme, known.kept)
        if not self.tally.wanted:  # a job of several rounds is sized as a whole
            self.job.sized(*self.teacher.size_of(self.teacher.prompts(parted, self.scheme, known)))
        return self.teacher.replies(self.job, parted, self.scheme, known)


def _called(teacher: Teacher, texts: Sequence[str], scheme: Scheme, tally: Asked) -> Iterator[Reply]:
    for start in range(0, len(texts), AT_ONCE):
        guesses = teacher(part := list(texts[start : start + AT_ONCE]), dict(scheme.descriptions))
        if isinstance(guesses, str | dict | None) or len(guesses := list(guesses)) != len(part):
            raise InputError(f"A teacher must give a list with one guess, or None, for each of its {len(part)} texts.")
        tally.calls += 1
        yield Reply(dict(enumerate(guesses, start)))


def _read(guess: Any, reader: TagReader) -> np.ndarray | Gap:
    if isinstance(guess, Gap):
        return guess
    try:
        scores, unknown = read_guess(guess_cell(guess), reader)
    except InputError:
        return Gap("unreadable reply")
    return Gap("unknown tag") if unknown else Gap("no guess") if np.isnan(scores).all() else scores
