"""What a report or a codebook must say of answers that no person gave."""

from b2m_torch.example import STAND_IN
from b2m_torch.labelling.store.answers import Answers


def about_made_up_answers(answers: Answers) -> list[str]:
    """A note for the reader, or none."""
    n_items = sum(STAND_IN in people for people in answers.standing.values())
    if not n_items:
        return []
    return [
        f"This is an example. The answers for {n_items:,} of the {len(answers.items):,} answered items were filled in "
        "from made-up tags, and no person gave them. Where this says “people” or “a person”, it counts them in."
    ]
