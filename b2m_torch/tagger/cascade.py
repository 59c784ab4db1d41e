"""A cascade: a teacher is asked about the items that the predictor doubts most."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from b2m_torch._utils.options import Probability, check
from b2m_torch.data.items import Items
from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import InputError, note
from b2m_torch.predictor.predictor import Predicted, Predictor
from b2m_torch.teachers.asking import Asking, Teacher, name_of
from b2m_torch.teachers.kept import KeptGuesses
from b2m_torch.teachers.llm import Help
from b2m_torch.teachers.replies import Gap

# From some texts and their probabilities, (n, L), to their guesses, (n, L), with NaN for gaps.
Ask = Callable[[list[str], np.ndarray], np.ndarray]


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

    def doubted(self, predicted: Predicted, is_open: np.ndarray) -> np.ndarray:
        """The rows that it asks about."""
        return most_in_doubt(predicted.p * is_open[:, None], int(self.share * len(is_open) + 1e-9))

    def run(self, predictor: Predictor, predicted: Predicted, texts: list[str], is_open: np.ndarray) -> Predicted:
        """Ask about the open items that are most in doubt. Their copies get the same guesses."""
        chosen = {texts[row]: row for row in self.doubted(predicted, is_open) if texts[row]}
        if not chosen:
            return predicted
        by_text = dict(zip(chosen, self.ask(list(chosen), predicted.p[list(chosen.values())]), strict=True))
        scores = np.full(predicted.p.shape, np.nan, np.float32)
        for row in np.flatnonzero(is_open):
            scores[row] = by_text.get(texts[row], np.nan)
        return predictor.helped(predicted, self.teacher, scores)


def most_in_doubt(p: np.ndarray, n: int) -> np.ndarray:
    """The positions of up to n rows, with rare tags counting more. A row that is in no doubt is never among them."""
    need = (p * (1 - p)) @ p.mean(0).clip(min=1e-6) ** -0.25
    return np.argsort(-need, kind="stable")[: min(n, np.count_nonzero(need))]


def asking(teacher: Teacher, scheme: Scheme, kept_in: Path | None = None) -> Ask:
    """The way to put texts to a teacher where there is no project. A file may keep its guesses for another try."""
    job = Asking(teacher, scheme)
    kept = KeptGuesses(kept_in, name_of(teacher), scheme)

    def ask(texts: list[str], p: np.ndarray) -> np.ndarray:
        guesses = np.full(p.shape, np.nan, np.float32)
        for row, scores in kept.find(texts).items():
            guesses[row] = scores
        new = np.flatnonzero(np.isnan(guesses).all(1))
        for reply in job.guesses([texts[row] for row in new], Help(p[new], kept=kept)):
            found = {new[place]: own for place, own in reply.by_text.items() if not isinstance(own, Gap)}
            kept.add({texts[row]: scores for row, scores in found.items()})
            for row, scores in found.items():
                guesses[row] = scores
        job.tally.require_finished()
        note(str(job.tally))
        return guesses

    return ask


def outgoing_texts(items: Items) -> list[str]:
    """All that a teacher is ever sent of an item."""
    if items.outgoing is None:
        raise InputError("A teacher reads texts, and no column of these items was taken for one, or named as one.")
    return [text.strip() for text in items.outgoing]
