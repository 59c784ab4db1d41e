"""The items that are set aside before themes are found, in groups of which people can make tags."""

from collections import Counter

import numpy as np
import pandas as pd

from b2m_torch.analysis.repeated_wordings import repeated_wordings
from b2m_torch.analysis.sifting import Sifted
from b2m_torch.labelling.store.themes import SET_ASIDE, Proposal

NO_ANSWER = "no answer"
ONLY_BOILERPLATE = "only boilerplate"
SOME_BOILERPLATE = "some boilerplate"
DESCRIPTIONS = {
    NO_ANSWER: "Is blank, or says only such things as no comment, n/a, nothing or don't know",
    ONLY_BOILERPLATE: "Has nothing but wording that many items repeat, as an automatic reply does",
    SOME_BOILERPLATE: "Has a signature, a disclaimer or other wording that many items repeat",
}
OF_ONE_WORDING = "Has one wording that many items repeat, such as a campaign's letter or a disclaimer"
N_NAMING_WORDS = 6


def set_aside(sifted: Sifted, texts: list[str], positions: np.ndarray) -> list[Proposal]:
    """The groups that have any items, from the texts before they were sifted and their items' positions."""
    groups = {
        NO_ANSWER: sifted.is_non_answer,
        ONLY_BOILERPLATE: ~sifted.has_content & ~sifted.is_non_answer,
        SOME_BOILERPLATE: sifted.has_content & sifted.has_boilerplate,
    }
    found = _by_wording(sifted, texts, positions)
    for name, is_member in groups.items():
        if not len(rows := np.flatnonzero(is_member)):
            continue
        if name == SOME_BOILERPLATE:  # its examples show what was left out
            spans = np.array([max(sifted.boilerplate[row], key=lambda span: span[1] - span[0]) for row in rows])
            order = _varied([texts[row][start:end] for row, (start, end) in zip(rows, spans, strict=True)])
            passages = np.column_stack([positions[rows], spans])[order]
        else:
            order = _varied([texts[row] for row in rows])
            passages = None
        found.append(Proposal(name, DESCRIPTIONS[name], positions[rows[order]], passages, SET_ASIDE))
    return found


def _by_wording(sifted: Sifted, texts: list[str], positions: np.ndarray) -> list[Proposal]:
    """A group for each wording, since no rule tells a letter that many have sent from an automatic reply."""
    found = []
    uses: Counter[str] = Counter()
    for words, places in repeated_wordings(texts, sifted.boilerplate):
        name = f"repeated: {' '.join(words[:N_NAMING_WORDS])}"
        uses[name] += 1
        if uses[name] > 1:
            name += f" {uses[name]}"
        items = positions[list(places)]
        passages = np.column_stack([items, list(places.values())])
        found.append(Proposal(name, OF_ONE_WORDING, items, passages, SET_ASIDE))
    return found


def summary(groups: list[Proposal]) -> str:
    counts = ", ".join(f"{group.name!r} ({len(group.items):,} of the items)" for group in groups)
    return f"Set aside from the themes: {counts}. You can keep such a group as a tag, as you would a theme."


def _varied(wordings: list[str]) -> np.ndarray:
    """An order that starts with one of each wording, the commonest first."""
    uses = Counter(wordings)
    return np.lexsort([[-uses[own] for own in wordings], pd.Index(wordings).duplicated()])
