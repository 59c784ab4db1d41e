"""Texts cut into passages: sentences in any script, neither too short to mean anything nor too long to read."""

import re
from collections.abc import Iterator

import sentencex

SHORTEST = 20  # characters
LONGEST = 700
LONGEST_HEADING = 60
LONGER_WORD = re.compile(r"[^\W\d_]{4,}")
# The end of a line ends a passage, unless the line was only wrapped.
LINE_END = re.compile(r"(?<=[.!?:;。！？])[^\S\n]*\n|\n[^\S\n]*\n|\f")
# Where to cut one that is too long, the best first.
BREAKS = [re.compile(pattern) for pattern in (r"[.!?]\s|[。！？]", r"\n", r"[;:]\s|；", r",\s|[，、،]", r"\s")]

Span = tuple[int, int]


def passage_spans(text: str) -> list[Span]:
    """The start and the end of each passage, in order. They leave out only white space. There is at least one."""
    spans: list[Span] = []
    for start, end in _sentences(text):
        if spans and _leads_in(text, *spans[-1]):
            start = spans.pop()[0]
        spans.append((start, end))
    if len(spans) > 1 and spans[-1][1] - spans[-1][0] < SHORTEST:
        spans[-2:] = [(spans[-2][0], spans[-1][1])]
    return [part for span in spans for part in _halved(text, *span)] or [(0, 0)]


def _leads_in(text: str, start: int, end: int) -> bool:
    """Whether a sentence goes with the next: it is very short, or a heading whose longer words all have capitals."""
    if end - start > LONGEST_HEADING:
        return False
    words = LONGER_WORD.findall(text, start, end)
    return end - start < SHORTEST or (bool(words) and all(word[0].isupper() for word in words))


def _sentences(text: str) -> Iterator[Span]:
    ends = [match.end() for match in LINE_END.finditer(text)]
    for start, end in zip([0, *ends], [*ends, len(text)], strict=True):
        line = text[start:end].encode(errors="replace").decode()  # half of a surrogate pair becomes one "?"
        cuts = [start + sentence["end_index"] for sentence in sentencex.get_sentence_boundaries("en", line)[:-1]]
        for span in zip([start, *cuts], [*cuts, end], strict=True):
            yield from _trimmed(text, *span)


def _trimmed(text: str, start: int, end: int) -> list[Span]:
    """The span without white space at its ends, or no span if it has nothing else."""
    part = text[start:end]
    length = len(part.strip())
    start += len(part) - len(part.lstrip())
    return [(start, start + length)] if length else []


def _halved(text: str, start: int, end: int) -> list[Span]:
    """Cut at the best break near the middle, until each part is short enough."""
    if end - start <= LONGEST:
        return [(start, end)]
    middle = (start + end) // 2
    reach = min((end - start) // 3, LONGEST)
    by_kind = ([match.end() for match in kind.finditer(text, middle - reach, middle + reach)] for kind in BREAKS)
    places = next(filter(None, by_kind), [middle])
    cut = min(places, key=lambda place: abs(place - middle))
    halves = _trimmed(text, start, cut) + _trimmed(text, cut, end)
    return [part for half in halves for part in _halved(text, *half)]
