"""What M texts have to say, once their non-answers and boilerplate are set aside."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from b2m_torch.analysis.boilerplate import boilerplate_spans
from b2m_torch.analysis.non_answers import are_non_answers
from b2m_torch.data.sentences import Span


class Sifted(NamedTuple):
    texts: list[str]  # what is left of each
    boilerplate: list[list[Span]]  # where each had any
    is_non_answer: np.ndarray  # (M,)

    @property
    def has_content(self) -> np.ndarray:
        return np.array(list(map(bool, self.texts)), bool)

    @property
    def has_boilerplate(self) -> np.ndarray:
        return np.array(list(map(bool, self.boilerplate)), bool)


def sift(texts: Sequence[str], *, are_long: bool = False) -> Sifted:
    """Non-answers go by the line, since an item with several answers has each on a line of its own."""
    spans = boilerplate_spans(texts, only_at_the_ends=are_long)
    lines = [_without(text, own).split("\n") for text, own in zip(texts, spans, strict=True)]
    verdicts = iter(are_non_answers([line for own in lines for line in own]))
    left, is_non_answer = [], []
    for text, own_lines, own_spans in zip(texts, lines, spans, strict=True):
        judged = list(zip(own_lines, islice(verdicts, len(own_lines)), strict=True))
        declines = any(is_none and re.search(r"\w", line) for line, is_none in judged)
        rest = "\n".join(line for line, is_none in judged if not is_none).strip()
        is_untouched = rest and not own_spans and not declines  # its vector is known already
        left.append(text if is_untouched else rest)
        is_non_answer.append(not rest and (declines or not own_spans))
    return Sifted(left, spans, np.array(is_non_answer, bool))


def _without(text: str, spans: list[Span]) -> str:
    starts = [0, *(end for _, end in spans)]
    ends = [*(start for start, _ in spans), len(text)]
    return "".join(text[start:end] for start, end in zip(starts, ends, strict=True))
