"""A cascade: a teacher is asked about the items that the predictor doubts most."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from b2m_torch._utils.options import Probability, check
from b2m_torch.data.items import Items
from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import InputError, note
from b2m_torch.predictor.predictor import Predicted, Predictor
from b2m_torch.teachers.asking import Teacher, guesses_of, name_of
from b2m_torch.teachers.replies import Asked, Gap

Ask = Callable[[list[str]], np.ndarray]  # the guesses for some texts, (n, L), with NaN for gaps


class Cascade(NamedTuple):
    teacher: str  # its name
    ask: Ask
    share: float  # of the items that it may be asked about

    @classmethod
    def of(cls, teacher: Teacher | None, share: float | None, asking: Callable[[Teacher], Ask]) -> "Cascade | None":
        """From what a user has passed. `asking` gives the way to put texts to the teacher."""
        if teacher is None and share is None:
            return None
        if teacher is None or share is None:
            raise InputError(
                "A teacher and a share go together: the share of the items that it is asked about, such as 0.3."
            )
        return cls(name_of(teacher), asking(teacher), check("share", share, Probability))

    def run(self, predictor: Predictor, predicted: Predicted, texts: list[str], is_open: np.ndarray) -> Predicted:
        """Ask about the open items that are most in doubt. Their copies get the same guesses."""
        n = int(self.share * len(texts) + 1e-9)
        doubted = most_in_doubt(predicted.p * is_open[:, None], n)
        if not len(doubted):
            return predicted
        chosen = list(dict.fromkeys(texts[row] for row in doubted))
        by_text = dict(zip(chosen, self.ask(chosen), strict=True))
        scores = np.full(predicted.p.shape, np.nan, np.float32)
        for row in np.flatnonzero(is_open):
            scores[row] = by_text.get(texts[row], np.nan)
        return predictor.helped(predicted, self.teacher, scores)


def most_in_doubt(p: np.ndarray, n: int) -> np.ndarray:
    """The positions of up to n rows, with rare tags counting more. A row that is in no doubt is never among them."""
    need = (p * (1 - p)) @ p.mean(0).clip(min=1e-6) ** -0.25
    return np.argsort(-need, kind="stable")[: min(n, np.count_nonzero(need))]


def asking(teacher: Teacher, scheme: Scheme) -> Ask:
    """The way to put texts to a teacher where there is no project to keep its replies."""

    def ask(texts: list[str]) -> np.ndarray:
        tally = Asked()
        guesses = np.full((len(texts), len(scheme.names)), np.nan, np.float32)
        for reply in guesses_of(teacher, texts, scheme, tally):
            for place, guess in reply.by_text.items():
                guesses[place] = np.nan if isinstance(guess, Gap) else guess
        note(str(tally))
        return guesses

    return ask


def outgoing_texts(items: Items) -> list[str]:
    """All that a teacher is ever sent of an item."""
    if items.outgoing is None:
        raise InputError("A teacher reads texts, and these items have none that is their main one, or was named.")
    return [text.strip() for text in items.outgoing]
