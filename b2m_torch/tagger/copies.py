"""What people have said of an item holds for its exact copies."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from b2m_torch.predictor.evidence import Evidence

COPIED = "copy of an answered item"


class Originals(NamedTuple):
    digests: np.ndarray  # (N,), distinct
    y: np.ndarray  # (N, L), with NaN where it is unknown, or where copies got different answers

    @classmethod
    def of(cls, digests: np.ndarray, y: np.ndarray) -> "Originals":
        is_kept = (digests != 0) & ~np.isnan(y).all(1)
        copies = pd.DataFrame(y[is_kept]).groupby(digests[is_kept])
        agreed = (lowest := copies.min()).where(lowest == copies.max())
        return cls(agreed.index.to_numpy(np.int64), agreed.to_numpy(np.float32))

    @classmethod
    def among(cls, evidence: Evidence) -> "Originals":
        return cls.of(evidence.pool.digests[evidence.answered.places], evidence.answered.y)

    def known(self, digests: np.ndarray) -> np.ndarray:
        """(M, L), with NaN for an item that is no copy."""
        unknown = np.full((1, self.y.shape[1]), np.nan, np.float32)
        return np.vstack([self.y, unknown])[pd.Index(self.digests).get_indexer(digests)]


def with_verdicts(known: np.ndarray, verdicts: np.ndarray) -> np.ndarray:
    """Answers, (M, L), with the yes or no of a check wherever they say nothing."""
    return np.where(np.isnan(known) & ((verdicts == 0) | (verdicts == 1)), verdicts, known)
