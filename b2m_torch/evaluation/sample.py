"""A random sample, with the frame that each item was drawn from. See docs/how-claims-work.md.

A draw from a frame of N rows, times N, estimates any total over that frame. What has become known since is taken off
exactly, which leaves an estimate for the rows that are still open.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

NEVER = -1.0  # for a row that no draw could have taken
LOST_SHARE = 0.03  # of a frame: bounding so many rows costs an interval about as much as chance does


class Weights(NamedTuple):
    """For C columns of values x, Σ expansion · x over the draws estimates Σ coverage · x over all rows."""

    expansion: np.ndarray  # (n, C)
    by_frames: np.ndarray  # (n + 1, C): the coverage of a row that is in the first 0, 1, … frames
    of_drawn: np.ndarray  # (C,): that of the drawn rows, which is their mean, as their order is chance


@dataclass(frozen=True)
class Sample:
    """Of M rows. The frames shrink from one draw to the next."""

    rows: np.ndarray  # (n,), in the order of the draws
    n_frames: np.ndarray  # (M,): the row was in the frames of the first so many draws
    is_lost: np.ndarray  # (M,): it was removed with no answer, so its labels can only be bounded

    @classmethod
    def of(cls, rows: np.ndarray, ranks: np.ndarray, until: np.ndarray, is_lost: np.ndarray) -> "Sample":
        """From the drawn rows' ranks, (n,), and the rank up to which each row could have been drawn, (M,)."""
        order = np.argsort(ranks, kind="stable")
        order = order[ranks[order] <= until[rows[order]]]  # the others were known before their turn came
        return cls(rows[order], np.searchsorted(ranks[order], until, side="right"), is_lost)

    def among(self, rows: np.ndarray) -> "Sample":
        """The same for these rows, in order, which take in all of the frames."""
        return Sample(np.searchsorted(rows, self.rows), self.n_frames[rows], self.is_lost[rows])

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def is_drawn(self) -> np.ndarray:
        """(M,)."""
        return np.isin(np.arange(len(self.n_frames)), self.rows)

    @cached_property
    def is_in_all_frames(self) -> np.ndarray:
        """(M,), for a row that was not drawn."""
        return (self.n_frames == len(self)) & ~self.is_drawn & (len(self) > 0)

    @cached_property
    def frame_sizes(self) -> np.ndarray:
        """(n,)."""
        return self.totals(np.ones(len(self.n_frames)))

    @cached_property
    def chances(self) -> np.ndarray:
        """(M,) of being drawn before the row left the frames. A drawn row counts as one that would have stayed."""
        by_frames = np.append(0, 1 - np.cumprod(1 - 1 / self.frame_sizes))
        return by_frames[np.where(self.is_drawn, len(self), self.n_frames)]

    @cached_property
    def answer_weights(self) -> np.ndarray:
        """(M,) with which the drawn rows, and those that left the frames, estimate any total over all rows.

        A draw has 1 / c, for the full chance c. A row that left with the chance k is drawn with that, and otherwise
        has (1 − k / c) / (1 − k). So every row's expected weight is 1, as far as the frames' sizes are not chance.
        """
        if not len(self):
            return np.ones(len(self.n_frames))
        full = self.chances.max()
        of_others = (1 - self.chances / full) / (1 - self.chances).clip(min=1e-12)
        return np.where(self.is_drawn, 1 / full, of_others)

    def totals(self, values: np.ndarray) -> np.ndarray:
        """The sum of the values, (M,) or (M, C), over each draw's frame: (n,) or (n, C)."""
        by_count = np.zeros((len(self) + 1, *values.shape[1:]))
        is_in_all = self.n_frames == len(self)
        by_count[-1] = values[is_in_all].sum(0)
        np.add.at(by_count, self.n_frames[~is_in_all], values[~is_in_all])
        return by_count[::-1].cumsum(0)[::-1][1:]

    def relevance(self, open_mass: np.ndarray, mass: np.ndarray) -> np.ndarray:
        """For each draw, the share of its frame's mass that a claim is still about, or that was drawn: (n,) or (n, C).

        Both have a value for each row, (M,) or (M, C). Where a hunt has taken most of it, a draw says little.
        """
        kept = np.where(self.is_drawn.reshape(-1, *[1] * (mass.ndim - 1)), mass, open_mass)
        return (self.totals(kept) + 1e-9) / (self.totals(mass) + 1e-9)

    def worth(self, open_mass: np.ndarray, mass: np.ndarray) -> np.ndarray:
        """Of each draw, (n, C), beside one from the rows that are open now: about the inverse of its squared error."""
        lost_share = self.totals((self.is_lost & ~self.is_drawn).astype(float)) / self.frame_sizes
        return np.square(self.relevance(open_mass, mass)) / (1 + np.square(lost_share[:, None] / LOST_SHARE))

    def weights(self, open_mass: np.ndarray, mass: np.ndarray) -> Weights:
        """For C columns of masses, (M, C). Each draw counts by its worth."""
        sizes = self.frame_sizes[:, None]
        shares = self.worth(open_mass, mass) / sizes
        shares /= shares.sum(0)
        by_frames = np.vstack([np.zeros(mass.shape[1]), shares.cumsum(0)])
        return Weights(shares * sizes, by_frames, by_frames[1:].mean(0))

    def coverage(self, weights: Weights, rows: np.ndarray) -> np.ndarray:
        """How far the frames cover each of these rows, from 0 to 1: (m, C)."""
        return np.where(self.is_drawn[rows, None], weights.of_drawn, weights.by_frames[self.n_frames[rows]])
