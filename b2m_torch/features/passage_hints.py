"""What the tags' names and descriptions say of each passage. N texts have S passages."""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

# The mean of each hint's weight, before any answers.
PRIOR_WEIGHTS = {
    "meaning": 1.1,
    "wording": 0.4,
    "meaning of the best matches": 0.5,
    "wording of the best matches": 0.25,
    "neighbours": 0.3,
    "length": 0.3,
}
WITH_NO_ENCODER = {"wording": 1.0, "wording of the best matches": 0.5}
N_BEST_MATCHES = 20


class PassagePart(NamedTuple):
    """All that a model reads of some texts' passages."""

    sizes: Tensor  # each text's number of passages, (N,)
    vectors: Tensor  # (S, E)
    words: sparse.csr_matrix  # (S, V)
    hints: Tensor  # standardised on the pool, (S, L, H)
    prior_weights: Tensor  # of the hints, (H,)


class PassageHints:
    """The first call sees the pool, and leaves in `statistics` what later calls need."""

    def __init__(self, statistics: dict[str, Any]) -> None:
        self.statistics = statistics

    @property
    def is_telling(self) -> np.ndarray:
        """(L,) whether a tag's hints tell any passages apart."""
        return (self.statistics["passage scale of neighbours"][1] > 0) | self.statistics["passage tag words"].any(1)

    def __call__(
        self, sizes: np.ndarray, vectors: np.ndarray, words: sparse.csr_matrix, lengths: np.ndarray
    ) -> PassagePart:
        """For texts with these numbers of passages, (N,), and the passages' features and lengths in characters."""
        has_vectors = vectors.shape[1] > 0
        weights = PRIOR_WEIGHTS if has_vectors else PRIOR_WEIGHTS | WITH_NO_ENCODER
        hints = {"wording": self._wording("wording", words, self.statistics["passage tag words"])}
        if has_vectors:
            hints["meaning"] = self._standardised("meaning", vectors @ self.statistics["tag vectors"].T)

        def so_far() -> np.ndarray:
            return np.sum([weights[name] * hint for name, hint in hints.items()], axis=0)

        if "passage best words" not in self.statistics:
            best = _best_matches(so_far(), sizes)
            self.statistics["passage best words"] = (best @ words).toarray()
            self.statistics["passage best vectors"] = best @ vectors
        name = "wording of the best matches"
        hints[name] = self._wording(name, words, self.statistics["passage best words"])
        if has_vectors:
            name = "meaning of the best matches"
            hints[name] = self._standardised(name, vectors @ self.statistics["passage best vectors"].T)

        hints["neighbours"] = self._standardised("neighbours", _of_neighbours(so_far(), sizes))
        length = self._standardised("length", np.log(lengths[:, None] + 20)).clip(-2, 2)
        hints["length"] = np.broadcast_to(length, hints["wording"].shape)
        return PassagePart(
            sizes=torch.from_numpy(np.array(sizes)),
            vectors=torch.from_numpy(vectors),
            words=words,
            hints=torch.from_numpy(np.stack(list(hints.values()), axis=-1)),
            prior_weights=torch.from_numpy(np.array([weights[name] for name in hints], np.float32)),
        )

    def _wording(self, name: str, words: sparse.csr_matrix, directions: np.ndarray) -> np.ndarray:
        """Most passages share no word with a tag, so the others would lie very far out without the asinh."""
        cosines = self._standardised(f"cosines in {name}", words @ directions.T)
        return self._standardised(name, np.arcsinh(cosines))

    def _standardised(self, name: str, scores: np.ndarray) -> np.ndarray:
        key = f"passage scale of {name}"
        if key not in self.statistics:
            deviation = scores.std(0)
            self.statistics[key] = np.stack([scores.mean(0), (deviation > 1e-4) / deviation.clip(min=1e-4)])
        mean, scale = self.statistics[key]
        return (scores - mean) * scale


def _best_matches(scores: np.ndarray, sizes: np.ndarray) -> sparse.csr_matrix:
    """(L, S), with 1 at each tag's best passages, of which a text has at most one but for ties. `scores` is (S, L)."""
    best_of_texts = np.maximum.reduceat(scores, sizes.cumsum() - sizes)  # (N, L)
    n_best = min(N_BEST_MATCHES, max(len(sizes) // 10, 1))
    lowest = np.partition(best_of_texts, -n_best, axis=0)[-n_best]
    is_best = (scores >= np.repeat(best_of_texts, sizes, axis=0)) & (scores >= lowest) & (scores > scores.min(0))
    return sparse.csr_matrix(is_best.T, dtype=np.float32)


def _of_neighbours(scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The summed scores, (S, L), of the passages before and after each one in its text."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    is_one_text = (owners[1:] == owners[:-1])[:, None]
    sums = np.zeros_like(scores)
    sums[1:] += scores[:-1] * is_one_text
    sums[:-1] += scores[1:] * is_one_text
    return sums
