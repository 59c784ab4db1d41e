"""The features of long texts' passages. M texts have S passages, which use V words. See docs/how-passages-work.md."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from b2m_torch._utils.progress import carry_on
from b2m_torch.data.sentences import passage_spans
from b2m_torch.features.encoders import Encoder
from b2m_torch.features.name_hints import spoken, unit_rows
from b2m_torch.features.passage_hints import PassageHints, PassagePart
from b2m_torch.features.vector_cache import digests, encoded
from b2m_torch.features.words import MARKS, UNSPACED, Bag
from b2m_torch.storage.tensor_files import packed, unpacked

FEWEST_PER_TEXT = 2.5  # passages, on average, for a pool to be learned from by passages
LONG_FROM = 20  # passages in a text, on average, from which themes, drift and picks go by passages
LONG_TEXT = 2000  # characters; a longer text's vector is the mean of its passages', so it is not encoded twice
LONG_SHARE = 0.1  # of the characters; long texts that have more are not outvoted by many short ones
STEM = 6  # characters of a word
MOST_WORDS = 20_000
SHRINKAGE = 0.4  # of the mean length; a passage that is much shorter than this says little
VALUES_AT_ONCE = 2**21  # passages times tags
MOST_AT_ONCE = 40_000  # passages
# A word or, in a script with no spaces, each pair of characters.
TERM = re.compile(rf"(?=[{UNSPACED}])(?=([{UNSPACED}]{{2}})).|((?:[^\W{UNSPACED}]|[{MARKS}])+)")


class Cut(NamedTuple):
    """Texts that are cut into passages."""

    ends: np.ndarray  # text m has the passages from ends[m] to ends[m + 1], (M + 1,)
    spans: np.ndarray  # the start and the end of each in its text, (S, 2)
    texts: list[str]  # (S,)

    @classmethod
    def of(cls, texts: list[str]) -> "Cut":
        spans, passages, ends = [], [], [0]
        for text in texts:
            carry_on()
            own = passage_spans(text)
            spans += own
            passages += [text[start:end] for start, end in own]
            ends.append(len(spans))
        return cls(np.array(ends), np.array(spans, np.int64).reshape(-1, 2), passages)

    @property
    def sizes(self) -> np.ndarray:
        """Each text's number of passages, (M,)."""
        return np.diff(self.ends)

    @property
    def lengths(self) -> np.ndarray:
        """Each passage's number of characters, (S,)."""
        return self.spans[:, 1] - self.spans[:, 0]

    @property
    def is_worth_learning_from(self) -> bool:
        """Whether the texts have several passages on average, or long ones make up much of them."""
        of_texts = np.add.reduceat(self.lengths, self.ends[:-1])
        in_long_texts = of_texts[(of_texts > LONG_TEXT) & (self.sizes >= FEWEST_PER_TEXT)].sum()
        return bool(self.sizes.mean() >= FEWEST_PER_TEXT or in_long_texts > LONG_SHARE * of_texts.sum())

    def encoded(self, encoder: Encoder, cache: Path | None) -> np.ndarray | None:
        """The passages' vectors, (S, E), or None if no text has several. A text's only passage is left at 0."""
        several = np.flatnonzero(np.repeat(self.sizes > 1, self.sizes))
        if not len(several):
            return None
        found = encoded(encoder, [self.texts[row] for row in several], cache, "passages")
        vectors = np.zeros((len(self.spans), found.shape[1]), np.float16)
        vectors[several] = found
        return vectors

    def with_whole_texts(self, vectors: np.ndarray | None, of_texts: np.ndarray) -> np.ndarray:
        """The `encoded` vectors, in which a text's only passage has that text's vector, from (M, E)."""
        if vectors is None:
            vectors = np.zeros((len(self.spans), of_texts.shape[1]), np.float16)
        is_whole = self.sizes == 1
        vectors[self.ends[:-1][is_whole]] = of_texts[is_whole]
        return vectors

    def vectors_of_long_texts(self, texts: list[str], vectors: np.ndarray | None) -> dict[int, np.ndarray]:
        """By each one's position: the mean of its passages' vectors, weighted by their length."""
        found, lengths = {}, self.lengths.astype(np.float32)
        for position, (first, last) in enumerate(zip(self.ends[:-1], self.ends[1:], strict=True)):
            if vectors is not None and len(texts[position]) > LONG_TEXT and last - first > 1:
                found[position] = unit_rows(lengths[None, first:last] @ vectors[first:last].astype(np.float32))[0]
        return found


@dataclass(frozen=True)
class Passages:
    """The passages of M texts. Taking some of the texts copies none of their features."""

    firsts: np.ndarray  # each text's first row in the arrays below, (M,)
    sizes: np.ndarray  # and its number of rows, (M,)
    spans: np.ndarray  # (S, 2)
    vectors: np.ndarray  # an encoder's, (S, E); E is 0 with none
    words: sparse.csr_matrix  # TF-IDF at unit length, (S, V)
    statistics: dict[str, Any]  # the featuriser's

    @classmethod
    def of(cls, cut: Cut, vectors: np.ndarray, tags: dict[str, str], statistics: dict[str, Any]) -> "Passages":
        """The first call sees the pool, and leaves in `statistics` what later ones need. No text is among them."""
        bag = _stems(cut.texts)
        is_first = "passage words" not in statistics
        if is_first:
            _choose_words(bag, cut, statistics)
        passages = cls(cut.ends[:-1], cut.sizes, cut.spans, vectors, _weighted(bag, statistics), statistics)
        if is_first:
            passages._learn_hints(cut, tags)
        return passages

    @classmethod
    def from_content(cls, content: list[Any], statistics: dict[str, Any]) -> "Passages":
        firsts, sizes, spans, vectors, words = map(unpacked, content)
        return cls(firsts, sizes, spans, vectors, words, statistics)

    def content(self) -> list[Any]:
        return list(map(packed, (self.firsts, self.sizes, self.spans, self.vectors, self.words)))

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, texts: np.ndarray | slice) -> "Passages":
        return replace(self, firsts=self.firsts[texts], sizes=self.sizes[texts])

    @property
    def rows(self) -> np.ndarray:
        """Of these texts' passages in turn."""
        starts = self.sizes.cumsum() - self.sizes
        return np.repeat(self.firsts - starts, self.sizes) + np.arange(self.sizes.sum())

    @property
    def has_hints(self) -> np.ndarray:
        """(L,) whether a tag's name and description say anything of the pool's passages."""
        return PassageHints(self.statistics).is_telling

    def most_at_once(self) -> int:
        """Passages, in a part of bounded memory."""
        return min(VALUES_AT_ONCE // len(self.statistics["passage tag words"]), MOST_AT_ONCE)

    def parts(self) -> Iterator[PassagePart]:
        """Consecutive texts, with all that a model reads of their passages."""
        numbers = (self.sizes.cumsum() - self.sizes) // self.most_at_once()
        for texts in np.split(np.arange(len(self)), np.flatnonzero(np.diff(numbers)) + 1):
            carry_on()
            yield self[texts].whole()

    def whole(self) -> PassagePart:
        """All of these texts at once."""
        rows = self.rows
        lengths = (self.spans[rows, 1] - self.spans[rows, 0]).astype(np.float32)
        # A cosine with a few words is mostly chance, and such passages would win every maximum.
        shortest = SHRINKAGE * self.statistics["passage length"]
        scale = np.sqrt(lengths / (lengths + shortest) * (1 + 1.5 * SHRINKAGE))[:, None]
        vectors = scale * unit_rows(self.vectors[rows] - self.statistics["passage centre"])
        words = sparse.csr_matrix(self.words[rows].multiply(scale))
        return PassageHints(self.statistics)(self.sizes, vectors, words, lengths)

    def _learn_hints(self, cut: Cut, tags: dict[str, str]) -> None:
        """On a sample of the pool's texts of several passages, which does not depend on its order."""
        names = list(map(spoken, tags))
        described = [f"{name} {text}" for name, text in zip(names, tags.values(), strict=True)]
        of_tags = _weighted(_stems(names), self.statistics) + _weighted(_stems(described), self.statistics)
        self.statistics["passage tag words"] = of_tags.toarray()
        self.statistics["passage length"] = float(cut.lengths[np.repeat(self.sizes > 1, self.sizes)].mean())

        order = np.argsort(np.add.reduceat(digests(cut.texts), self.firsts), kind="stable")
        order = order[self.sizes[order] > 1]
        n_texts = np.searchsorted(self.sizes[order].cumsum(), self.most_at_once()) + 1
        sample = self[order[:n_texts]]
        self.statistics["passage centre"] = self.vectors[sample.rows].mean(0, dtype=np.float32)
        sample.whole()


def _stems(texts: list[str]) -> Bag:
    spaced = Bag.of(texts, None)
    within = Bag.counted([pair or word[:STEM] for pair, word in TERM.findall(own)] for own in spaced.words)
    return Bag(spaced.counts @ within.counts, within.words)


def _choose_words(bag: Bag, cut: Cut, statistics: dict[str, Any]) -> None:
    """The commonest, as digests. A word of one text alone is not kept, as it would tell of that text."""
    n_passages = len(cut.spans)
    of_texts = sparse.csr_matrix((np.ones(n_passages, np.float32), np.arange(n_passages), cut.ends))
    n_texts = (of_texts @ bag.counts).getnnz(0)
    keys = digests(bag.words)
    kept = np.lexsort([keys, -n_texts])[: min(MOST_WORDS, np.count_nonzero(n_texts > 1))]
    statistics["passage words"] = keys[kept]
    statistics["passage idf"] = 1 + np.log((1 + n_passages) / (1 + bag.counts.getnnz(0)[kept]), dtype=np.float32)


def _weighted(bag: Bag, statistics: dict[str, Any]) -> sparse.csr_matrix:
    """TF-IDF over the pool's words, at unit length."""
    columns = pd.Index(statistics["passage words"]).get_indexer(digests(bag.words))
    known = np.flatnonzero(columns >= 0)
    idf = statistics["passage idf"]
    to_columns = sparse.csr_matrix((idf[columns[known]], (known, columns[known])), (len(columns), len(idf)))
    counts = bag.counts.copy()
    counts.data = 1 + np.log(counts.data)
    return unit_rows((counts @ to_columns).sorted_indices())
