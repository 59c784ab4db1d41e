"""The one way to put texts to a teacher, and to read what it says."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from b2m_torch._utils.progress import report
from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import InputError
from b2m_torch.io.tag_cells import TagReader
from b2m_torch.items.guesses import guess_cell, read_guess
from b2m_torch.teachers.llm import LLM, Nearest
from b2m_torch.teachers.naming import name_of as name_of
from b2m_torch.teachers.replies import PASSING, Asked, Gap, Reply

Teacher = Callable[[list[str], dict[str, str]], Sequence[Any]]
AT_ONCE = 25  # texts for a callable, so that little is lost if it fails
NOT_SENT = "not sent, as the server kept failing"
MOST_FAILURES = 8  # replies in a row with nothing but passing faults, after which the job ends


class Guessed(NamedTuple):
    """One reply."""

    by_text: dict[int, np.ndarray | Gap]  # from 0 to 1, (L,)
    calls: int
    tokens: int


def guesses_of(
    teacher: Teacher, texts: Sequence[str], scheme: Scheme, tally: Asked, nearest: Nearest | None = None
) -> Iterator[Guessed]:
    """As they arrive. It counts them in `tally`."""
    replies = teacher.replies(texts, scheme, nearest) if isinstance(teacher, LLM) else _called(teacher, texts, scheme)
    reader, n_done, n_failed = TagReader(scheme.names, aliases=scheme.aliases), 0, 0
    for reply in replies:
        found = {place: _read(guess, reader) for place, guess in reply.guesses.items()}
        gaps = [own.cause for own in found.values() if isinstance(own, Gap)]
        tally.gaps.update(gaps)
        tally.guessed, tally.extra_items = tally.guessed + len(found) - len(gaps), tally.extra_items + reply.extra_items
        tally.calls, tally.tokens, n_done = tally.calls + reply.calls, tally.tokens + reply.tokens, n_done + len(found)
        yield Guessed(found, reply.calls, reply.tokens)
        report(
            f"Guesses so far: {tally.guessed:,}", (tally.guessed + tally.gaps.total()) / (tally.wanted or len(texts))
        )
        n_failed = (n_failed + 1) * (len(gaps) == len(found) and set(gaps) <= set(PASSING))
        if n_failed == MOST_FAILURES and n_done < len(texts):
            tally.gaps[NOT_SENT] += len(texts) - n_done
            return


def _called(teacher: Teacher, texts: Sequence[str], scheme: Scheme) -> Iterator[Reply]:
    for start in range(0, len(texts), AT_ONCE):
        guesses = teacher(part := list(texts[start : start + AT_ONCE]), dict(scheme.descriptions))
        if isinstance(guesses, str | dict | None) or len(guesses := list(guesses)) != len(part):
            raise InputError(f"A teacher must give a list with one guess, or None, for each of its {len(part)} texts.")
        yield Reply(dict(enumerate(guesses, start)))


def _read(guess: Any, reader: TagReader) -> np.ndarray | Gap:
    if isinstance(guess, Gap):
        return guess
    try:
        scores, unknown = read_guess(guess_cell(guess), reader)
    except InputError:
        return Gap("unreadable reply")
    return Gap("unknown tag") if unknown else Gap("no guess") if np.isnan(scores).all() else scores
