"""What a report, a codebook or a tagged file must say of answers that no person gave."""

import numpy as np

from b2m_torch.example import STAND_IN
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.tagger.copies import COPIED


def about_made_up_answers(answers: Answers) -> list[str]:
    """A note for the reader, or none."""
    n_items = len(made_up_items(answers))
    if not n_items:
        return []
    return [
        f"This is an example. The answers for {n_items:,} of the {len(answers.items):,} answered items were filled in "
        "from made-up tags, and no person gave them. Where this says “people” or “a person”, it counts them in."
    ]


def with_made_up_sources(sources: np.ndarray, items: np.ndarray, answers: Answers, digests: np.ndarray) -> np.ndarray:
    """The column `source` of these items, (M,), in which a made-up answer is no person's. `digests` has all items'."""
    made_up = made_up_items(answers)
    is_copy = np.char.startswith(sources, COPIED) & np.isin(digests[items], digests[made_up])
    return np.where(np.isin(items, made_up) | is_copy, STAND_IN, sources)


def made_up_items(answers: Answers) -> list[int]:
    return [item for item, people in answers.standing.items() if STAND_IN in people]
