"""The one tokeniser, and the counts that are made of its words."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count
from typing import NamedTuple

import numpy as np
from scipy import sparse

from b2m_torch._utils.progress import carry_on
from b2m_torch.data.texts import normalised

N_BUCKETS = 2**19
MANY_TEXTS = 100
OPENING = 200  # characters; further on, n-grams would cost ten times what the words do, and add little
UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # scripts with no spaces go by the character
MARKS = r"\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0971-\u0dff"  # vowel signs belong to their word
TOKEN = re.compile(rf"[{UNSPACED}]|(?:[^\W{UNSPACED}]|[{MARKS}])+|[^\w\s]")
PHRASE = re.compile(rf"(?:[^\W\d_]|[{MARKS}]){{2,}}")  # a word, or in a script with no spaces a clause


class Bag(NamedTuple):
    """How often each of M texts has each of V words. The words are in the order of their first use."""

    counts: sparse.csr_matrix  # (M, V)
    words: list[str]

    @classmethod
    def of(cls, texts: Iterable[str], pattern: re.Pattern[str] | None = TOKEN) -> "Bag":
        """With no pattern, words are what lies between spaces. A pattern is run only once on each of those."""
        spaced = cls.counted(plain(text).split() for text in texts)
        if pattern is None:
            return spaced
        within = cls.counted(map(pattern.findall, spaced.words))
        return cls(spaced.counts @ within.counts, within.words)

    @classmethod
    def counted(cls, lists: Iterable[list[str]]) -> "Bag":
        places: dict[str, int] = defaultdict(count().__next__)
        columns, ends = array("i"), [0]
        for words in lists:
            carry_on()
            columns.extend(map(places.__getitem__, words))
            ends.append(len(columns))
        counts = sparse.csr_matrix((np.ones(len(columns), np.float32), columns, ends), (len(ends) - 1, len(places)))
        counts.sum_duplicates()
        return cls(counts, list(places))


def plain(text: str) -> str:
    return normalised("NFKC", text).lower()


def hashed_counts(texts: Sequence[str], bag: Bag | None = None) -> sparse.csr_matrix:
    """(M, 2¹⁹): words and punctuation marks, and the character 2- to 4-grams of the opening.

    They are hashed, so a text's counts do not depend on the other texts, and a saved model holds no word of them. Each
    distinct word is hashed once. `bag` is `Bag.of(texts)`, if that is at hand.
    """
    words, openings = bag or Bag.of(texts), Bag.of((text[:OPENING] for text in texts), None)
    buckets = _hashed(chain(([word] for word in words.words), map(_grams, openings.words)))
    counts = sparse.hstack([words.counts, openings.counts], "csr")
    if len(texts) < MANY_TEXTS:
        return (counts @ buckets).sorted_indices()
    return (buckets.T.tocsr() @ counts.T.tocsr()).T.tocsr()  # the last conversion sorts each row, in linear time


def _grams(word: str) -> list[str]:
    carry_on()
    padded = f" {word} "
    return [padded[start : start + n] for n in (2, 3, 4) for start in range(len(padded) - n + 1)]


def _hashed(lists: Iterable[list[str]]) -> sparse.csr_matrix:
    from sklearn.feature_extraction import FeatureHasher

    hasher = FeatureHasher(N_BUCKETS, input_type="string", dtype=np.float32, alternate_sign=False)
    return hasher.transform(chain([[]], lists))[1:]  # it refuses an empty input
