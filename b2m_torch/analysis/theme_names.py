"""A theme's name: a phrase that its texts have, word for word, and that the other texts lack."""

import re

import numpy as np
from scipy import sparse

from b2m_torch.analysis.terms import FUNCTION_WORDS, PIECE
from b2m_torch.features.meanings import WORDS_WITHIN
from b2m_torch.features.words import UNSPACED, Bag, plain

MOST_WORDS = 4
N_CANDIDATES = 300  # for each theme
TELLING = 2.0  # times as common in a theme as outside it, for a word to count in a name
WORD_BONUS = (1.0, 1.7, 1.9, 1.9)  # by a phrase's number of such words
MOSTLY = 0.8
CLAUSE_END = re.compile(rf"[.:](?!\w)|[,;!?()\[\]{{}}<>\"“”|/=*\n{UNSPACED}]|\s[-–—]\s")
# They may stand in a name, but make none on their own.
_VAGUE_WORDS = """one ones two no not yes oh ok okay like just very too really much many more most less some all each
every other another same how why when where because get got getting make made go going want need know think say said
says thing things something anything way lot new now still even only well please let don't can't didn't doesn't won't
isn't cannot what's there's let's use using used"""
_EDGE_WORDS = """up out off over under after before since until without against between through during per via upon
within while whether nor both either whose whom yet"""
VAGUE_WORDS = frozenset(_VAGUE_WORDS.split()) | frozenset(_EDGE_WORDS.split())
NEVER_LAST = frozenset(_EDGE_WORDS.split()) - {"up", "out", "off"} | {"very", "too", "no", "not", "because", "new"}


def phrases_for(texts: list[str], members: np.ndarray) -> list[list[str]]:
    """For each column of members, (N, T): phrases that could name it, the best first.

    A script with no spaces has none, since its words are not known.
    """
    bag = Bag.counted(map(_phrases, texts))
    has = sparse.csc_matrix(bag.counts > 0, dtype=np.float32)
    is_shared = has.getnnz(0) > 1
    phrases = [phrase for phrase, keep in zip(bag.words, is_shared, strict=True) if keep]
    has = has[:, is_shared]
    uses = has.getnnz(0)
    places = {phrase: place for place, phrase in enumerate(phrases)}
    found = []
    for is_member in members.T:
        size = is_member.sum()
        inside = has.T @ is_member.astype(np.float32)
        scores = 2 * (inside - uses * size / len(texts)) / (uses + size)  # the F1, less what chance gives
        is_telling = inside * (len(texts) - size) > TELLING * (uses - inside) * size
        worth = {}
        for place in np.argsort(-scores, kind="stable")[:N_CANDIDATES]:
            words = [word for _, word in PIECE.findall(phrases[place])]
            tells = [word in places and is_telling[places[word]] for word in words]
            if inside[place] > 1 and scores[place] > 0 and tells[0] and tells[-1]:
                worth[phrases[place]] = scores[place] * _bonus(words, tells)
        best = sorted((phrase for phrase in worth if worth[phrase]), key=lambda phrase: -worth[phrase])
        found.append(_without_fragments({phrase: uses[places[phrase]] for phrase in best}))
    return found


def _without_fragments(uses: dict[str, int]) -> list[str]:
    """Of phrases with their numbers of texts, the best first: no "standing" after "standing order", if it adds few."""
    found: list[str] = []
    for phrase, n in uses.items():
        if not any(f" {phrase} " in f" {whole} " and uses[whole] > MOSTLY * n for whole in found):
            found.append(phrase)
    return found


def _bonus(words: list[str], tells: list[bool]) -> float:
    """0 for a phrase that says nothing. A vague word counts for a little, so that "too expensive" is whole."""
    telling = [word for word, does in zip(words, tells, strict=True) if does]
    n_plain = sum(len(word) > 1 and word not in VAGUE_WORDS and not word.isdigit() for word in telling)
    if not n_plain or words[-1] in NEVER_LAST:
        return 0
    return WORD_BONUS[n_plain - 1] * (1.1 if len(telling) > n_plain else 1)


def _phrases(text: str) -> list[str]:
    """Runs of words within a clause, with the dots and hyphens between them. No function word is at their ends."""
    found = []
    for clause in CLAUSE_END.split(plain(text[:WORDS_WITHIN]).replace("’", "'")):
        words = list(PIECE.finditer(clause))
        edges = [place for place, word in enumerate(words) if word[0] not in FUNCTION_WORDS]
        for number, first in enumerate(edges):
            for last in edges[number : number + MOST_WORDS]:
                phrase = clause[words[first].start() : words[last].end()]
                if last - first < MOST_WORDS and (first == last or _is_whole(clause, words[first], words[last])):
                    found.append(" ".join(phrase.split()))
    return found


def _is_whole(clause: str, first: re.Match[str], last: re.Match[str]) -> bool:
    """Whether the run leaves no part of a word such as "e-mail" behind, and ends in no number or single letter."""
    around = clause[max(first.start() - 1, 0) : first.start()] + clause[last.end() : last.end() + 1]
    return not {"-", "."} & set(around) and not first[0].isdigit() and not last[0].isdigit() and len(last[0]) > 1
