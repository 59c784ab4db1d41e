"""Hints from what the tags are called. docs/default.md has the formulas, and what each is worth."""

import re
from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from b2m_torch.data.rows import Hints
from b2m_torch.features.words import TOKEN, Bag, hashed_counts, plain

# The mean and the deviation of each hint's weight, before any answers.
PRIORS = {
    "meaning": (0.4, 0.25),
    "closest word": (0.3, 0.2),
    "wording": (0.3, 0.25),
    "name": (1.2, 1.0),
    "name, roughly": (1.0, 1.0),
    "part of the name": (0.5, 0.5),
    "like the best matches": (0.35, 0.25),
    "like the theme": (1.2, 0.5),
    "guess": (3.0, 1.5),
}
WORDING_BESIDE_MEANING = (0.1, 0.2)
MEANING_OF_IMAGES = (1.5, 0.7)
N_BEST_MATCHES = 15
MANY_ROWS = 5000  # from here on, it pays to make a few tags at a time dense


class Described(NamedTuple):
    """All that is known of M items. What they lack is None."""

    bag: Bag | None = None
    counts: sparse.csr_matrix | None = None  # hashed, (M, D)
    vectors: np.ndarray | None = None  # from an encoder, (M, E)
    tag_vectors: np.ndarray | None = None  # of unit length in that space, (L, E)
    closest_words: np.ndarray | None = None  # the largest cosine of a tag with any of an item's words, (M, L)
    guesses: np.ndarray | None = None  # (M, L), NaN where there is none
    blocks: dict[str, np.ndarray] = {}  # noqa: RUF012  (of numbers, by which to compare items that have nothing else)
    members: np.ndarray | None = None  # of the themes that tags were made of, (M, L); only a pool has them


def spoken(name: str) -> str:
    """`lost_stolen` and `LostStolen` as words."""
    return " ".join(re.sub(r"_|(?<=[a-z]{2})(?=[A-Z][a-z]{2})", " ", name).split())


def is_code(name: str) -> bool:
    """Whether a name such as `INS`, `q4_b` or `17` is all capitals, or has digits and no word of four letters."""
    has_a_word = re.search(r"[^\W\d_]{4}", name)
    return name.isupper() or (any(map(str.isdigit, name)) and not has_a_word)


class NameHints:
    """The first call sees the pool, and leaves in `statistics` what later calls need. No text is among them."""

    def __init__(self, tags: dict[str, str], statistics: dict[str, Any]) -> None:
        self.names, self.statistics = list(map(spoken, tags)), statistics
        self.descriptions = [f"{name} {text}" for name, text in zip(self.names, tags.values(), strict=True)]

    def __call__(self, items: Described) -> tuple[Hints | None, list[str]]:
        """The hints, and their names."""
        scores, priors, spaces = {}, dict(PRIORS), {}
        if items.vectors is not None and items.tag_vectors is not None:
            centre = self._learned("centre", lambda: np.mean(items.vectors, axis=0))  # type: ignore[arg-type]
            spaces["vectors"] = vectors = unit_rows(items.vectors - centre)
            scores["meaning"] = self._standardised("meaning", vectors @ items.tag_vectors.T)
            priors |= (
                {"meaning": MEANING_OF_IMAGES} if items.closest_words is None else {"wording": WORDING_BESIDE_MEANING}
            )
        if items.closest_words is not None:
            scores["closest word"] = self._standardised("closest word", items.closest_words)
        if items.counts is not None and items.bag is not None:
            spaces["words"] = words = self._weighted(items.counts)
            tags = self._learned(
                "tag words", lambda: sum(self._weighted(hashed_counts(t)) for t in (self.names, self.descriptions))
            )
            cosines = self._standardised("cosines", _inner(words, tags))
            scores["wording"] = self._standardised("wording", np.arcsinh(cosines))
            scores |= self._named(items.bag)
        if scores:
            so_far = sum(priors[name][0] * score for name, score in scores.items())
            likeness = sum(self._likeness(name, rows, so_far) for name, rows in spaces.items())
            scores["like the best matches"] = self._standardised("like the best matches", likeness)
        if items.members is not None or "like the theme" in self.statistics:
            spaces = spaces or {
                name: unit_rows(block - self._learned(f"{name} centre", partial(block.mean, 0)))
                for name, block in items.blocks.items()
            }
            likeness = sum(
                self._standardised(f"theme in {name}", self._like_members(name, rows, items.members))
                for name, rows in spaces.items()
            )
            scores["like the theme"] = self._standardised("like the theme", likeness)
        if items.guesses is not None:
            scores["guess"] = items.guesses
        if not scores:
            return None, []
        stacked = np.stack(list(scores.values()), axis=-1, dtype=np.float32)
        return Hints(stacked, np.array([priors[name] for name in scores])), list(scores)

    def _learned(self, name: str, compute: Callable[[], Any]) -> Any:
        if name not in self.statistics:
            self.statistics[name] = compute()
        return self.statistics[name]

    def _standardised(self, name: str, scores: Any) -> np.ndarray:
        mean, deviation = self._learned(name, lambda: np.stack([scores.mean(0), scores.std(0)]))
        return (scores - mean) / np.where(deviation > 1e-6, deviation, np.inf)

    def _weighted(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        """TF-IDF at unit length. A word in at most one item of the pool has one weight, which tells of no item."""

        def idf() -> np.ndarray:
            uses = np.bincount(counts.indices, minlength=counts.shape[1])
            return (1 + np.log((1 + counts.shape[0]) / (1 + uses.clip(min=1)))).astype(np.float32)

        values = np.arcsinh(counts.data) * self._learned("idf", idf)[counts.indices]
        return unit_rows(sparse.csr_matrix((values, counts.indices, counts.indptr), counts.shape))

    def _likeness(self, name: str, rows: Any, scores: Any) -> np.ndarray:
        """The summed cosine with the pool's items that score highest for each tag, (M, L)."""

        def sums() -> Any:
            n_best = min(N_BEST_MATCHES, max(len(scores) // 10, 1))
            lowest = np.partition(scores, -n_best, axis=0)[-n_best]
            is_best = (scores >= lowest) & (scores > scores.min(0))
            return _sums(is_best, rows)

        return _inner(rows, self._learned(f"best {name}", sums))

    def _like_members(self, name: str, rows: Any, members: Any) -> np.ndarray:
        """The summed cosine with a theme's items, (M, L). Unlike being one of them, it holds for new items too."""
        return _inner(rows, self._learned(f"members' {name}", lambda: _sums(members, rows)))

    def _named(self, bag: Bag) -> dict[str, np.ndarray]:
        """Whether an item has the words of a name, times how rare that is."""
        order = sorted(range(len(bag.words)), key=bag.words.__getitem__)
        vocabulary, by_name = [bag.words[place] for place in order], list(map(_words_of, self.names))
        words, starts = list(chain.from_iterable(by_name)), np.cumsum([0, *map(len, by_name[:-1])])

        def has(*, roughly: bool) -> np.ndarray:
            """(M, W), for the words of all names in turn."""
            forms = [_forms(word, vocabulary, roughly=roughly) for word in words]
            places, ends = [order[form] for form in chain.from_iterable(forms)], np.cumsum([0, *map(len, forms)])
            is_form = sparse.csc_matrix((np.ones(len(places), np.float32), places, ends), (len(order), len(words)))
            return (bag.counts @ is_form).astype(bool).toarray()

        def surprise(name: str, matches: np.ndarray) -> np.ndarray:
            return matches * self._learned(name, lambda: -np.log(matches.mean(0, dtype=np.float32) + 0.01) / 4)

        exact, rough = has(roughly=False), has(roughly=True)
        return {
            "name": surprise("name", np.logical_and.reduceat(exact, starts, axis=1)),
            "name, roughly": surprise("roughly", np.logical_and.reduceat(rough, starts, axis=1)),
            "part of the name": np.maximum.reduceat(surprise("parts", rough), starts, axis=1),
        }


def _sums(is_counted: np.ndarray, rows: Any) -> Any:
    """For each column of is_counted, (M, L), the sum of its rows. A word of one item alone is left out."""
    found = sparse.csr_matrix(is_counted.T, dtype=np.float32) @ rows
    if sparse.issparse(found):
        found.data *= rows.getnnz(0)[found.indices] > 1
        found.eliminate_zeros()
    return found


def _words_of(name: str) -> list[str]:
    return TOKEN.findall(plain(re.sub(r"[-/,&:]", " ", name))) or [name]


def _forms(word: str, vocabulary: list[str], *, roughly: bool) -> list[int]:
    """Its places in sorted words. Roughly, its last three letters may differ, and any short word may have a plural."""
    stem = word[: max(4, len(word) - 3)] if roughly else word
    found = range(bisect_left(vocabulary, stem), bisect_left(vocabulary, stem + "\U0010ffff"))
    forms = (word, f"{word}s") if roughly else (word,)
    longest = len(word) + 4 if roughly and len(word) >= 4 else 0
    return [place for place in found if vocabulary[place] in forms or len(vocabulary[place]) <= longest]


def unit_rows(rows: Any) -> Any:
    """In place. Rows of zeros stay so."""
    if isinstance(rows, np.ndarray):
        rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-12)
    else:
        lengths = np.sqrt(rows.power(2).sum(1).A1).clip(min=1e-12)
        rows.data /= np.repeat(lengths, np.diff(rows.indptr))
    return rows


def _inner(rows: Any, others: Any) -> np.ndarray:
    """(M, L), of dense or sparse rows."""
    if isinstance(rows, np.ndarray):
        return rows @ others.T
    if rows.shape[0] == 1:  # turning even one sparse row takes a pass over all columns
        return (others @ rows.toarray()[0])[None]
    if rows.shape[0] < MANY_ROWS:
        return (others @ rows.T).T.toarray(order="C")
    return np.hstack([rows @ others[tag : tag + 32].T.toarray(order="C") for tag in range(0, others.shape[0], 32)])
