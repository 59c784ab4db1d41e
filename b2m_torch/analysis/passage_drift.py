"""Neighbourhoods of passages, as sets of the texts that they are from. M texts have S passages.

Nothing here knows which texts are new, so the test of drift can shuffle whole texts.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

MOST_PASSAGES = 36_000
MOST_OF_A_TEXT = 1000
MOST_CENTRES = 6000
CENTRES_AT_ONCE = 250


class Neighbourhoods(NamedTuple):
    owners: np.ndarray  # each passage's text, (S,)
    nearest: np.ndarray  # the passages around each of C centres, the nearest first, (C, K)

    @classmethod
    def of(cls, view: np.ndarray | sparse.csr_matrix, owners: np.ndarray, k: int) -> "Neighbourhoods":
        """From the passages at unit length, (S, D). The centres are a random sample of them."""
        order = np.random.default_rng(0).permutation(len(owners))  # so that ties favour neither side
        view = view[order]
        across = view.T if isinstance(view, np.ndarray) else view.T.tocsr()
        k = min(k, len(order))
        nearest = []
        for start in range(0, min(MOST_CENTRES, len(order)), CENTRES_AT_ONCE):
            likeness = view[start : start + CENTRES_AT_ONCE] @ across
            distance = -(likeness if isinstance(likeness, np.ndarray) else likeness.toarray())
            found = np.argpartition(distance, k - 1, axis=1)[:, :k]
            by_distance = np.argsort(np.take_along_axis(distance, found, 1), axis=1, kind="stable")
            nearest.append(np.take_along_axis(found, by_distance, 1))
        return cls(owners, order[np.vstack(nearest)])

    def texts(self, k: int) -> sparse.csr_matrix:
        """(C, M) whether a text has any of a centre's k nearest passages. It counts once, however many it has."""
        texts = self.owners[self.nearest[:, :k]]
        centres = np.repeat(np.arange(len(texts)), texts.shape[1])
        shape = len(texts), self.owners[-1] + 1
        return sparse.csr_matrix((np.ones(texts.size, bool), (centres, texts.ravel())), shape).astype(np.float32)

    def most_surprising(self, surprises: dict[int, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """For each text, the largest surprise of a neighbourhood that it is in, and its passage there, both (M,).

        `surprises` has those of the C centres for each k. A neighbourhood's rim counts half as much as its centre.
        """
        scores = np.zeros(len(self.owners))
        for k, own in surprises.items():
            nearest = self.nearest[:, :k]
            np.maximum.at(scores, nearest, np.outer(own, np.linspace(1, 0.5, nearest.shape[1])))
        order = np.lexsort([-scores, self.owners])
        best = order[np.unique(self.owners[order], return_index=True)[1]]
        return scores[best], best


def sampled_texts(sizes: np.ndarray, n_earlier: int, fewest: int) -> np.ndarray:
    """Of texts with these numbers of passages, the earlier ones first: as many as have about MOST_PASSAGES."""
    generator = np.random.default_rng(0)
    n_allowed = max(int(MOST_PASSAGES / sizes.clip(max=MOST_OF_A_TEXT).mean()), 3 * fewest)
    new = generator.permutation(np.arange(n_earlier, len(sizes)))[: max(n_allowed // 3, n_allowed - n_earlier)]
    earlier = generator.permutation(n_earlier)[: n_allowed - len(new)]
    return np.sort(np.append(earlier, new))


def sampled_passages(size: int, generator: np.random.Generator) -> np.ndarray:
    """Of one text."""
    return np.sort(generator.permutation(size)[:MOST_OF_A_TEXT])
