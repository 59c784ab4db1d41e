"""Hints on a common scale, and what they say before any labels."""

import numpy as np
import torch
from torch import Tensor

from b2m_torch._utils.stateful import Stateful
from b2m_torch.data.rows import Rows
from b2m_torch.errors import InputError

SAMPLE_ROWS = 3000
LARGEST = 10.0  # in deviations, so that one wild score cannot decide a fit
PRIOR_WEIGHT, PRIOR_DEVIATION = 0.6, 0.4  # for scores of an unknown scale; they share the weight
# With no labels, the level is set so that a row expects this many, and a label at most this share of the rows.
LABELS_PER_ROW, MOST_RATE = 1.8, 0.2


class HintScale(Stateful):
    """Each label's hints are centred on the pool. Rows without hints have H = 0."""

    centre: Tensor  # (L, H)
    scale: Tensor  # (H,)
    prior: Tensor  # the mean and the deviation of each hint's weight, (H, 2)
    level: Tensor  # of the logits, before any labels

    def __init__(self) -> None:
        super().__init__("centre", "scale", "prior", "level")

    def fit(self, pool: Rows, n_labels: int) -> "HintScale":
        if pool.hints is None:
            self.store(centre=torch.empty(n_labels, 0), scale=torch.empty(0), prior=torch.empty(0, 2))
            self.store(level=torch.tensor(min(LABELS_PER_ROW / n_labels, MOST_RATE)).logit())
            return self
        if (n_hinted := pool.hints.scores.shape[1]) != n_labels:
            raise InputError(f"There are {n_labels} labels, but the hints are for {n_hinted}.")
        scores = torch.tensor(pool.hints.scores[pool.sample_positions(SAMPLE_ROWS)], dtype=torch.float64)
        low, high = scores.flatten(0, 1)[: 2**20].nanquantile(scores.new_tensor([0.001, 0.999]), dim=0)
        if pool.hints.prior is None:  # one wild score must not set the scale
            reach = torch.where(high > low, 3 * (high - low), torch.inf)
            scores = scores.clamp(low - reach, high + reach)
        centre, n_hints = scores.nanmean(0).nan_to_num(0.0), scores.shape[2]
        if pool.hints.prior is None:
            spread = (scores - centre).square().nanmean((0, 1)).sqrt()
            scale = torch.where(spread > 1e-12, 1 / spread, 0)
            prior = torch.tensor([PRIOR_WEIGHT / n_hints, PRIOR_DEVIATION]).expand(n_hints, 2)
        else:
            scale, prior = torch.ones(n_hints), torch.tensor(pool.hints.prior)
        self.store(centre=centre, scale=scale, prior=prior)

        logits, level = self._scaled(scores) @ self.prior[:, 0], self.centre.new_zeros(())
        wanted = level.new_tensor(min(LABELS_PER_ROW / n_labels, MOST_RATE)).logit()
        for _ in range(20):
            level = level + wanted - (logits + level).sigmoid().mean().logit()
        self.store(level=level)
        return self

    def forward(self, rows: Rows) -> Tensor:
        """(M, L, H)."""
        found = None if rows.hints is None else tuple(rows.hints.scores.shape[1:])
        if found != (expected := tuple(self.centre.shape) if len(self.scale) else None):
            wanted, given = (
                "no hints" if shape is None else f"hints {('rows', *shape)}" for shape in (expected, found)
            )
            raise InputError(f"Expected {wanted}, but these rows have {given}.".replace("'", ""))
        if rows.hints is None:
            return self.centre.new_empty(len(rows), len(self.centre), 0)
        return self._scaled(torch.tensor(np.ascontiguousarray(rows.hints.scores)))

    def first_guess(self, rows: Rows) -> Tensor:
        """Probabilities (M, L) from the hints at their prior weights."""
        return torch.cat([(self(chunk) @ self.prior[:, 0] + self.level).sigmoid() for chunk in rows.chunks()])

    def _scaled(self, scores: Tensor) -> Tensor:
        return ((scores.to(self.centre) - self.centre) * self.scale).nan_to_num(0.0).clamp(-LARGEST, LARGEST)
