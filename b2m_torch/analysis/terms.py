"""Words and short phrases that can name a theme, in any script."""

import re
from collections.abc import Collection
from itertools import pairwise

import numpy as np
from scipy import sparse

from b2m_torch.features.meanings import WORDS_WITHIN
from b2m_torch.features.words import MARKS, UNSPACED, Bag, plain

LETTER = rf"(?:[^\W{UNSPACED}]|[{MARKS}])"
PIECE = re.compile(rf"([{UNSPACED}]+)|({LETTER}+(?:['’]{LETTER}+)*[#+]*)")
# They name nothing. Other languages' are kept from names only by being common.
_FUNCTION_WORDS = """a an the this that these those i me my mine we us our you your he him his she her it its they them
their am is are was were be been being have has had do does did will would shall should can could may might of in on at
to for from by with as into about and or but if so than then there here also any such which who what i'm i've i'd i'll
it's that's he's she's you're they're we're s t"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())
MOST_TERMS, MOST_PHRASES = 4000, 300
TOGETHER = 3.0  # times as often as by chance, for two words to be a phrase


def terms_of(texts: list[str]) -> Bag:
    """Those in two texts or more, the commonest first. With no spaces, a word is characters that stick."""
    bag = Bag.counted(map(_terms, texts))
    uses = dict(zip(bag.words, bag.counts.getnnz(0).tolist(), strict=True))
    common = sorted((term for term, n in uses.items() if n > 1 and not term.isdigit()), key=lambda term: -uses[term])

    def is_phrase(term: str) -> bool:
        first, second = (uses[word] for word in term.split())
        return TOGETHER * first * second / len(texts) < uses[term] < 0.8 * min(first, second)

    common = [term for term in common if not FUNCTION_WORDS.issuperset(term.replace("’", "'").split())]
    phrases = [term for term in common if " " in term and uses[term] >= max(3, 0.008 * len(texts)) and is_phrase(term)]
    runs = {term for term in common if re.match(f"[{UNSPACED}]", term)}
    within_longer = {part for run in runs for part in (run[1:], run[:-1]) if part and uses[run] > 0.8 * uses[part]}

    def is_word(run: str) -> bool:
        by_chance = [uses[run[:cut]] * uses[run[cut:]] / len(texts) for cut in range(1, len(run))]
        return len(run) > 1 and run not in within_longer and uses[run] > 1.5 * max(by_chance)

    kept = [term for term in common if " " not in term and (term not in runs or is_word(term))][:MOST_TERMS] + phrases[
        :MOST_PHRASES
    ]
    places = {term: place for place, term in enumerate(bag.words)}
    return Bag(bag.counts[:, [places[term] for term in kept]], kept)


def without_words(texts: list[str], stop_words: Collection[str]) -> list[str]:
    """With a comma in the place of each of these words or phrases, in any letter case."""
    if not stop_words:
        return texts
    spelled = sorted({plain(own).replace("’", "'") for own in stop_words}, key=lambda own: (-len(own), own))
    unspaced = [re.escape(own) for own in spelled if re.search(f"[{UNSPACED}]", own)]
    spaced = "|".join(r"\s+".join(map(re.escape, own.split())) for own in spelled)
    pattern = re.compile("|".join([rf"(?<!{LETTER})(?:{spaced})(?:'s)?(?!'?{LETTER}|[#+])", *unspaced]))
    return [pattern.sub(",", plain(text[:WORDS_WITHIN]).replace("’", "'")) for text in texts]


def trimmed(term: str) -> str:
    """A term as people are shown it: "light", and not "light and"."""
    return " ".join(word for word in term.split() if word.replace("’", "'") not in FUNCTION_WORDS)


def _terms(text: str) -> list[str]:
    pieces = PIECE.findall(plain(text[:WORDS_WITHIN]))
    runs = [run[start : start + n] for run, _ in pieces for n in (1, 2, 3, 4) for start in range(len(run) - n + 1)]
    pairs = [f"{first} {second}" for (_, first), (_, second) in pairwise(pieces) if first and second]
    return [*(word for _, word in pieces if word), *runs, *pairs]


def telling(bag: Bag, members: np.ndarray, n: int) -> list[dict[str, float]]:
    """For each column of members, (M, T): up to n terms that best tell its items from the rest, with scores up to 1."""
    has = sparse.csc_matrix(bag.counts > 0, dtype=np.float32)
    together, uses, sizes = has.T @ members.astype(np.float32), has.getnnz(0)[:, None], members.sum(0)
    scores = 2 * (together - uses * sizes / len(members)) / (uses + sizes)
    scores *= 1 + 0.02 * np.minimum([len(term) for term in bag.words], 6)[:, None]  # of equals, the whole word
    found = []
    for own in scores.T:
        chosen: dict[str, float] = {}
        for place in np.argsort(-own, kind="stable")[: 8 * n]:
            term = bag.words[place]
            if own[place] > 0 and len(chosen) < n and not any(_overlaps(term, other) for other in chosen):
                chosen[term] = own[place] / own.max()
        found.append(chosen)
    return found


def _overlaps(term: str, other: str) -> bool:
    """As a word and its plural do, or two runs out of one phrase."""
    if re.match(f"[{UNSPACED}]", term):
        return any(term[start : start + 2] in other for start in range(len(term) - 1))
    pairs = ((one, two) for one in term.split() for two in other.split())
    return any(
        one == two or (min(len(one), len(two)) > 2 and (one.startswith(two) or two.startswith(one)))
        for one, two in pairs
    )
