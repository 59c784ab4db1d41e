"""The wordings that boilerplate is made of, each with its texts. One of them may be a campaign's letter."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from b2m_torch.analysis.boilerplate import FEWEST_TEXTS, FEWEST_WORDS, words_of
from b2m_torch.data.sentences import Span

TOGETHER = 0.7  # of the commoner piece's texts must have the other too, for both to be of one wording

Words = tuple[str, ...]  # of a piece
Places = dict[int, Span]  # by each text that has something, where it stands there


class Repeated(NamedTuple):
    words: Words  # of its longest piece
    places: Places  # of the longest piece of it that each text has


def repeated_wordings(texts: Sequence[str], boilerplate: list[list[Span]]) -> list[Repeated]:
    """The commonest first. A text has a wording if it has half of its words, so copies may differ a little."""
    places: dict[Words, Places] = defaultdict(dict)
    for row, (text, spans) in enumerate(zip(texts, boilerplate, strict=True)):
        for start, end in spans:
            places[tuple(words_of(text[start:end]))][row] = start, end
    wordings = [pieces for pieces in _that_go_together(places) if sum(map(len, pieces)) >= FEWEST_WORDS]
    found = [_with_its_texts(pieces, places) for pieces in wordings]
    return sorted((own for own in found if len(own.places) >= FEWEST_TEXTS), key=lambda own: -len(own.places))


def _that_go_together(places: dict[Words, Places]) -> list[list[Words]]:
    """The common pieces, in lists that each start with their commonest."""
    common = [piece for piece in places if len(places[piece]) >= FEWEST_TEXTS]
    wordings: list[list[Words]] = []
    for piece in sorted(common, key=lambda own: -len(places[own])):
        for pieces in wordings:
            texts = places[pieces[0]].keys()
            if len(texts & places[piece].keys()) >= TOGETHER * len(texts):
                pieces.append(piece)
                break
        else:
            wordings.append([piece])
    return wordings


def _with_its_texts(pieces: list[Words], places: dict[Words, Places]) -> Repeated:
    n_words: Counter[int] = Counter()
    longest: Places = {}
    for piece in sorted(pieces, key=len):
        n_words.update(dict.fromkeys(places[piece], len(piece)))
        longest |= places[piece]
    half = sum(map(len, pieces)) / 2
    return Repeated(max(pieces, key=len), {row: longest[row] for row in sorted(longest) if n_words[row] >= half})
