"""A teacher's part in a tagger: guesses to learn from, and a cascade for the new items that are most in doubt."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from b2m_torch._utils.options import Probability, check
from b2m_torch.data.items import Items
from b2m_torch.data.rows import Rows
from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import InputError, note
from b2m_torch.models.base import Model
from b2m_torch.models.taught.model import Sources, Taught
from b2m_torch.models.taught.trust import Trust, as_labels
from b2m_torch.tagger.decider import coherent
from b2m_torch.teachers.asking import Teacher, guesses_of
from b2m_torch.teachers.replies import Asked, Gap

Ask = Callable[[list[str]], np.ndarray]  # the guesses for some texts, (n, L), with NaN for gaps


class Lessons(NamedTuple):
    """What a teacher has given."""

    places: np.ndarray  # in the pool, (n,)
    guesses: np.ndarray  # (n, L)
    examples: Rows | None  # made up
    their_tags: np.ndarray  # (E, L)


def training_rows(
    pool: Rows, labelled: np.ndarray, y: np.ndarray, lessons: Lessons, rules: Scheme
) -> tuple[Rows, np.ndarray, Sources]:
    """The answered rows, then the guessed ones, then the examples; their targets; and what those were made of."""
    places = np.concatenate([labelled, np.setdiff1d(lessons.places, labelled)]).astype(np.int64)
    answers, guesses = np.full((2, len(places) + len(lessons.their_tags), y.shape[1]), np.nan, np.float32)
    answers[: len(y)], order = y, np.argsort(places)
    guesses[order[np.searchsorted(places[order], lessons.places)]] = with_ancestors(lessons.guesses, rules)
    said = as_labels(torch.from_numpy(np.vstack([guesses[: len(places)], lessons.their_tags]))).numpy()
    is_ruled_out = rules.with_descendants(answers == 0) | rules.rivals(answers == 1)
    targets = np.where(np.isnan(answers), rules.usable(np.where(is_ruled_out, 0, said)), answers)
    rows = pool[places] if lessons.examples is None else pool[places].followed_by(lessons.examples)
    is_made_up = np.arange(len(targets)) >= len(places)
    return rows, np.where(rules.broken(targets), answers, targets), Sources(answers, guesses, is_made_up)


def with_ancestors(guesses: np.ndarray, scheme: Scheme) -> np.ndarray:
    return np.where(np.isnan(guesses), np.nan, scheme.with_ancestors(np.nan_to_num(guesses)))


def with_guesses(model: Model, scheme: Scheme, p: np.ndarray, guesses: np.ndarray) -> np.ndarray:
    """Probabilities (M, L) once the guesses are seen. A model that has met none judges them by itself."""
    if not len(rows := np.flatnonzero(~np.isnan(guesses).all(1))):
        return p
    before, seen = (torch.from_numpy(part).to(model.labels) for part in (p, with_ancestors(guesses, scheme)))
    if isinstance(model, Taught) and not model.guesses.isnan().all():
        after = model.with_guesses(before[rows], seen[rows])
    else:
        after = Trust().to(before).infer(before[rows], seen[rows], before.mean(0), model.groups)
    p = p.copy()
    p[rows] = coherent(after.cpu().numpy(), scheme)
    return p


def most_in_doubt(p: np.ndarray, n: int) -> np.ndarray:
    """The positions of up to n rows, with rare tags counting more. A row that is in no doubt is never among them."""
    need = (p * (1 - p)) @ p.mean(0).clip(min=1e-6) ** -0.25
    return np.argsort(-need, kind="stable")[: min(n, np.count_nonzero(need))]


def cascade(ask: Ask, texts: list[str], p: np.ndarray, is_open: np.ndarray, n: int) -> np.ndarray:
    """The guesses, (M, L), for the n open items that are most in doubt, and their copies. The others have NaN."""
    chosen = list(dict.fromkeys(texts[row] for row in most_in_doubt(p * is_open[:, None], n)))
    found, none = dict(zip(chosen, ask(chosen) if chosen else [], strict=True)), np.full(p.shape[1], np.nan, np.float32)
    return np.array([found.get(text, none) if own else none for text, own in zip(texts, is_open, strict=True)])


def asking(teacher: Teacher, scheme: Scheme) -> Ask:
    """With nowhere to keep the replies."""

    def ask(texts: list[str]) -> np.ndarray:
        tally, guesses = Asked(), np.full((len(texts), len(scheme.names)), np.nan, np.float32)
        for reply in guesses_of(teacher, texts, scheme, tally):
            for place, guess in reply.by_text.items():
                guesses[place] = np.nan if isinstance(guess, Gap) else guess
        note(str(tally))
        return guesses

    return ask


def texts_of(items: Items) -> list[str]:
    """All that a teacher is ever sent of an item."""
    if items.texts is None:
        raise InputError("A teacher reads texts, and these items have none.")
    return [text.strip() for text in items.texts]


def n_to_ask(teacher: object, share: float | None, n_items: int) -> int:
    if (teacher is None) != (share is None):
        raise InputError(
            "A teacher and a share go together: the share of the items that it is asked about, such as 0.3."
        )
    return int(check("share", share or 0, Probability) * n_items + 1e-9)
