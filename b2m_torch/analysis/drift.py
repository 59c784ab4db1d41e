"""Whether new items are like earlier ones: a permutation test that needs no tags. See docs/how-analysis-works.md."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.stats import hypergeom, rankdata

from b2m_torch.analysis.passage_drift import Neighbourhoods
from b2m_torch.data.rows import Rows
from b2m_torch.features.name_hints import unit_rows

MOST_EARLIER, MOST_NEW, FEWEST = 2000, 1000, 10
NEIGHBOURS = (8, 24, 64)
N_SHUFFLES = 399
RISK = 0.03  # of a false alarm
MOST_COLUMNS = 20_000  # of hashed words


class Drift(NamedTuple):
    p_value: float
    unlikeness: np.ndarray  # for each new item, the share of new ones among its neighbours, beyond chance
    passages: np.ndarray | None = None  # each new item's most unlike one; `unlikeness` is then its surprise

    @property
    def differs(self) -> bool:
        return self.p_value <= RISK


class PassageRows(NamedTuple):
    """S passages of the earlier texts and then of the new ones. Each text has some."""

    rows: Rows
    owners: np.ndarray  # each one's text, in rising order, (S,)


def drift(earlier: Rows, new: Rows, passages: PassageRows | None = None) -> Drift:
    """Both sides are prepared as one, so that if they are alike, any shuffle of the sides is as likely as the true one.

    Each neighbourhood of an item, and each word, is a set in which new items may be too many. So are the texts
    that have a passage in one neighbourhood of passages.
    """
    rows, n = earlier.followed_by(new), len(earlier) + len(new)
    names = [name for name in rows.blocks if name not in ("related words", "metadata")] or list(rows.blocks)
    views = [_prepared(rows.blocks[name]) for name in names]
    likeness = sum(view @ view.T if isinstance(view, np.ndarray) else (view @ view.T).toarray() for view in views)
    assert isinstance(likeness, np.ndarray)
    np.fill_diagonal(likeness, np.inf)
    generator = np.random.default_rng(0)
    order = generator.permutation(n)  # so that ties favour neither side
    nearest = order[np.argsort(-likeness[:, order], axis=1, kind="stable")[:, : max(NEIGHBOURS)]]
    sets = [_members(nearest[:, :k], n) for k in NEIGHBOURS if k < n / 2 or k == NEIGHBOURS[0]]
    sets += [sparse.csr_matrix(view.T > 0, dtype=np.float32) for view in views if sparse.issparse(view)]
    by_passage = {}
    if passages is not None:
        around_passages = Neighbourhoods.of(_prepared(passages.rows), passages.owners, max(NEIGHBOURS))
        by_passage = {k: around_passages.texts(k) for k in NEIGHBOURS}
        sets += by_passage.values()
    is_new = (np.arange(n) >= len(earlier)).astype(np.float32)
    sides = np.column_stack([is_new, *(generator.permutation(is_new) for _ in range(N_SHUFFLES))])
    statistics = [own for members in sets for own in _surprises(members, sides, len(new))]
    centred = sides - is_new.mean()
    statistics.append(
        (centred * (np.nan_to_num(likeness, posinf=0) @ centred)).sum(0)
    )  # the distance between the means
    # The least p-value of all is the statistic, and the same shuffles calibrate it. Ties go by the sum of the others.
    ranks = rankdata(-np.array(statistics), "max", axis=1)
    scores = ranks.min(0) + np.log(ranks).mean(0) / 10
    if passages is not None:  # one clause moves few of the statistics, but far, so ties go by the farthest
        values = np.array(statistics)
        standardised = (values - values.mean(1, keepdims=True)) / values.std(1, keepdims=True).clip(min=1e-9)
        scores = ranks.min(0) + rankdata(-standardised.max(0), "max") / (N_SHUFFLES + 2)
    p_value = float((scores <= scores[0]).mean())
    if passages is not None:
        surprises = {k: _surprise(members, sides[:, :1], len(new))[:, 0] for k, members in by_passage.items()}
        unlikeness, best = around_passages.most_surprising(surprises)
        return Drift(p_value, unlikeness[len(earlier) :], best[len(earlier) :])
    around = is_new[nearest[len(earlier) :, 1 : NEIGHBOURS[1]]]
    return Drift(p_value, np.average(around, 1, 1 / np.arange(3, 3 + around.shape[1])) - is_new.mean())


def _prepared(block: Rows) -> np.ndarray | sparse.csr_matrix:
    """At unit length: TF-IDF of the words that items share, or centred vectors."""
    if isinstance(matrix := block.matrix, np.ndarray):
        centred = matrix - matrix.mean(0)
        return unit_rows((centred / centred.std(0).clip(min=1e-9)).astype(np.float32))
    uses = matrix.getnnz(0)
    columns = np.flatnonzero((uses > 2) & (uses < len(block) / 5))
    columns = columns[np.argsort(-uses[columns], kind="stable")[:MOST_COLUMNS]]
    return unit_rows(
        sparse.csr_matrix(matrix[:, columns].arcsinh().multiply(np.log(len(block) / uses[columns])), dtype=np.float32)
    )


def _members(nearest: np.ndarray, n: int) -> sparse.csr_matrix:
    return sparse.csr_matrix(
        (np.ones(nearest.size, np.float32), nearest.ravel(), np.arange(n + 1) * nearest.shape[1]), (n, n)
    )


def _surprises(members: sparse.csr_matrix, sides: np.ndarray, n_new: int) -> list[np.ndarray]:
    """For each way to choose the new items: the sets' surprise at its largest, and summed where it is notable."""
    surprise = _surprise(members, sides, n_new)
    return [surprise.max(0, initial=0), (surprise - 3).clip(min=0).sum(0)]


def _surprise(members: sparse.csr_matrix, sides: np.ndarray, n_new: int) -> np.ndarray:
    """−ln P(so many new items or more), for each set and each way to choose the new items."""
    counts, sizes = (members @ sides).astype(np.int64), members.getnnz(1)
    distinct, places = np.unique(sizes, return_inverse=True)
    chances = hypergeom.pmf(np.arange(sizes.max(initial=0) + 1), len(sides), n_new, distinct[:, None])
    return -np.log(chances[:, ::-1].cumsum(1)[:, ::-1].clip(min=1e-300)).astype(np.float32)[places[:, None], counts]
