"""Overlapping themes, with no tags to go by. See docs/how-analysis-works.md.

M items, of which N are sampled to choose among C candidates. A candidate is a column of who belongs to it.
"""

import re
import warnings
from collections.abc import Callable, Collection
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.utils.extmath import randomized_svd

from b2m_torch._utils.progress import report
from b2m_torch.analysis.terms import telling, terms_of, trimmed, without_words
from b2m_torch.analysis.theme_names import VAGUE_WORDS, phrases_for
from b2m_torch.data.theme_words import described_by
from b2m_torch.features.name_hints import unit_rows
from b2m_torch.features.words import UNSPACED, Bag, hashed_counts

N_SAMPLED, N_AXES, MOST_SEEDS = 4000, 250, 1200
WORDS_WEIGHT = 0.3  # beside an encoder's vectors
KINSHIPS = (0.8, 0.62, 0.5)  # cosines from which a word belongs to another's family
CLUSTERINGS = (0.05, 0.1, 0.2, 0.4, 0.8)  # clusters for each theme that is wanted
SMALLEST = 0.7  # a theme's share of the items, times the number of themes
LARGEST = 0.9  # a theme's share of the items
SAME, COVERED = 0.7, 0.55  # the F1 with a chosen theme, and with a tag, from which a candidate is left out
RIDGE, SMALLNESS = 0.1, 0.35  # against candidates that the chosen ones nearly add up to, and against large ones
LOYALTY = 0.3  # how much a candidate's own verdict on an item counts, beside the item's place on its scale from 0 to 1


class Theme(NamedTuple):
    name: str
    description: str
    items: np.ndarray  # positions, the clearest first


def find_themes(
    n: int,
    texts: list[str] | None,
    vectors: np.ndarray | None,
    word_vectors: Callable[[list[str]], np.ndarray] | None,
    covered: np.ndarray,
    seed: int = 0,
    owners: np.ndarray | None = None,
    stop_words: Collection[str] = (),
) -> list[Theme]:
    """Up to n, the clearest first. `covered`, (M, L), has the members of tags and themes not to propose again.

    If the items are passages, `owners` numbers their texts, (M,). A theme's size is then bounded in texts.
    The `stop_words` neither make a theme nor name one.
    """
    report("Finding themes", 0.0)
    n_items = len(covered)
    sample = np.sort(np.random.default_rng(seed).permutation(n_items)[:N_SAMPLED])
    worded = without_words(texts or [""] * n_items, stop_words)
    bag = terms_of(worded)
    views = [] if vectors is None else [_on_axes(vectors, sample)]
    views += [(WORDS_WEIGHT if views else 1) * _on_axes(_weighted(bag.counts), sample)] if bag.words else []
    if not views:
        return []
    x = np.hstack(views)
    per_text = 1 if owners is None else n_items / len(np.unique(owners))
    fewest = max(SMALLEST / max(n, 35) * len(sample) / per_text, 2)
    candidates = sparse.hstack([_families(bag, word_vectors), _clusters(x, sample, n, seed)], "csc")
    sizes = candidates[sample].getnnz(0)
    candidates = candidates[:, (sizes >= fewest) & (sizes <= LARGEST * len(sample))]
    if owners is not None:
        candidates = candidates[:, _share_of_texts(candidates, owners) <= LARGEST]
    report("Finding themes", 0.7)
    scales = _Scales(x[sample], sampled := candidates[sample].toarray())
    chosen = _pursue(
        x[sample], sampled, scales.left_out + LOYALTY * (sampled - 0.5) > 0.5, scales.clarity, covered[sample], n
    )
    places = scales.of(x, chosen)
    places[sample] = scales.left_out[:, chosen]
    places += LOYALTY * (candidates[:, chosen].toarray() - 0.5)
    is_member = places > 0.5
    is_member &= np.array([bool(text.strip()) for text in texts])[:, None] if texts else True
    terms = telling(bag, is_member, 8)
    phrases = phrases_for([worded[item] for item in sample], is_member[sample])
    themes: list[Theme] = []
    for number in np.argsort(-scales.clarity[chosen], kind="stable"):
        if (size := is_member[:, number].sum()) > 1:
            words = [trimmed(term) for term, score in terms[number].items() if score > 0.2]
            name = _name(phrases[number], words, [theme.name for theme in themes])
            items = np.argsort(np.where(is_member[:, number], -places[:, number], np.inf), kind="stable")[:size]
            themes.append(Theme(name, described_by(words), items))
    return themes


def _name(phrases: list[str], words: list[str], taken: list[str]) -> str:
    """The best phrase that is free. A telling word comes before those if it is in a script with no spaces."""
    unspaced = [word for word in words[:1] if re.match(f"[{UNSPACED}]", word)]
    plain_words = [word for word in words if len(word) > 1 and word not in VAGUE_WORDS]
    names = chain(unspaced, phrases, plain_words, words)
    singulars = {name.removesuffix("s") for name in taken}
    return next((name for name in names if name.removesuffix("s") not in singulars), f"theme {len(taken) + 1}")


def _share_of_texts(candidates: sparse.csc_matrix, owners: np.ndarray) -> np.ndarray:
    """(C,) that have a passage in each candidate."""
    of_texts = sparse.csr_matrix((np.ones(len(owners), bool), (owners, np.arange(len(owners)))))
    return (of_texts @ candidates).getnnz(0) / len(np.unique(owners))


def _weighted(counts: sparse.csr_matrix) -> sparse.csr_matrix:
    idf = 1 + np.log(counts.shape[0] / counts.getnnz(0))
    return unit_rows(sparse.csr_matrix(counts.arcsinh().multiply(idf), dtype=np.float32))


def _on_axes(rows: np.ndarray | sparse.csr_matrix, sample: np.ndarray) -> np.ndarray:
    """(M, P), centred, at a mean squared length of 1. The leading axes count a little less than their variance."""
    axes = randomized_svd(rows[sample], min(N_AXES, len(sample), rows.shape[1]), random_state=0)[2]
    x = np.asarray(rows @ axes.T, np.float32)
    x -= x[sample].mean(0)
    _, spread, rotation = np.linalg.svd(x[sample], full_matrices=False)
    x = x @ (rotation.T * (spread > 1e-4) * spread.clip(min=1e-4) ** -0.15)
    return x / max(np.sqrt(np.square(x[sample]).sum(1).mean()), 1e-9)


def _families(bag: Bag, word_vectors: Callable[[list[str]], np.ndarray] | None) -> sparse.csc_matrix:
    """(M, C): whether an item has a term or one like it, in meaning or else in spelling."""
    if not bag.words:
        return sparse.csc_matrix((bag.counts.shape[0], 0), dtype=bool)
    uses = bag.counts.getnnz(0)
    seeds = [place for place in np.argsort(-uses, kind="stable") if uses[place] < bag.counts.shape[0] / 2][:MOST_SEEDS]
    if word_vectors:
        vectors = word_vectors(bag.words)
        cosines = (vectors := unit_rows(vectors - vectors.mean(0))) @ vectors[seeds].T
    else:
        cosines = ((grams := unit_rows(hashed_counts(bag.words))) @ grams[seeds].T).toarray()
    return sparse.hstack(
        [bag.counts @ sparse.csr_matrix(cosines > least, dtype=np.float32) > 0 for least in KINSHIPS], "csc"
    )


def _clusters(x: np.ndarray, sample: np.ndarray, n: int, seed: int) -> sparse.csc_matrix:
    """(M, C), from coarse to fine."""
    x, parts = unit_rows(x.copy()), []
    for k in sorted({min(max(round(share * max(n, 10)), 2), len(sample)) for share in CLUSTERINGS}):
        with warnings.catch_warnings(action="ignore"):  # of fewer distinct items than clusters
            nearest = KMeans(k, n_init=2, random_state=seed).fit(x[sample]).predict(x)
        parts.append(sparse.csc_matrix((np.ones(len(x), bool), (np.arange(len(x)), nearest)), (len(x), k)))
    return sparse.hstack(parts, "csc")


class _Scales:
    """For each candidate a ridge regression, scaled so that its members average 1, and the other items 0.

    Attributes:
        left_out: each sampled item's place, as if it had not been among them, (N, C).
        clarity: high if the regression explains the candidate, and few items lie halfway, (C,).
    """

    def __init__(self, x: np.ndarray, is_member: np.ndarray) -> None:
        solved = np.linalg.solve(x.T @ x + len(x) / x.shape[1] * np.eye(x.shape[1], dtype=np.float32), x.T)
        y, leverage = (is_member - is_member.mean(0)).astype(np.float32), (x * solved.T).sum(1)[:, None]
        self._weights = solved @ y
        f = (x @ self._weights - leverage * y) / (1 - leverage)
        inside, self._outside = ((f * own).sum(0) / own.sum(0) for own in (is_member, ~is_member))
        self._span = (inside - self._outside).clip(min=1e-9)
        self.left_out = (f - self._outside) / self._span
        correlation = (f * y).sum(0) / np.sqrt(np.square(f).sum(0) * np.square(y).sum(0)).clip(min=1e-9)
        halfway = (np.abs(self.left_out - 0.5) < 0.2).sum(0) / np.minimum(is_member.sum(0), (~is_member).sum(0))
        self.clarity = correlation.clip(min=0) * (1 + 3 * halfway) ** -0.6

    def of(self, x: np.ndarray, chosen: list[int]) -> np.ndarray:
        return (x @ self._weights[:, chosen] - self._outside[chosen]) / self._span[chosen]


def _pursue(
    x: np.ndarray, is_member: np.ndarray, in_the_end: np.ndarray, clarity: np.ndarray, covered: np.ndarray, n: int
) -> list[int]:
    """Orthogonal matching pursuit: each theme explains most of what is left of x. Clear and small ones count more.

    `in_the_end` are the members once each candidate's scale has had its say.
    """
    members, final = is_member.astype(np.float32), in_the_end.astype(np.float32)
    final_sizes = final.sum(0)
    centred, sizes = members - members.mean(0), members.sum(0)
    pull, norms = centred.T @ x, np.square(centred).sum(0)
    left, worth, done = (1 + RIDGE) * norms, clarity * sizes**-SMALLNESS, np.empty((len(x), 0), np.float32)

    is_alone = np.ones(len(x), np.float32)  # in no theme yet

    def take_out(column: np.ndarray, items: np.ndarray, most_overlap: float) -> None:
        nonlocal done, pull, left, worth
        is_alone[column > 0] = 0
        worth = worth * (2 * (items @ final) < most_overlap * (final_sizes + items.sum()))
        new = column - column.mean() - done @ (column @ done)
        if (length := np.linalg.norm(new)) > 1e-3:
            done, along = np.column_stack([done, new / length]), new @ centred / length
            pull, left = pull - np.outer(along, new @ x / length), left - along**2

    for column in covered.T.astype(np.float32):
        take_out(column, column, COVERED)
    chosen: list[int] = []
    while len(chosen) < n:
        # The last of several exclusive themes explains nothing more, but its items have no other.
        gains = worth * (np.square(pull).sum(1) / left + 1e-5 * (is_alone @ members))
        if gains.max(initial=0) <= 1e-6:
            break
        chosen.append(int(gains.argmax()))
        take_out(members[:, chosen[-1]], final[:, chosen[-1]], SAME)
        worth[chosen[-1]] = 0
    return chosen
