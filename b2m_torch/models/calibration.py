"""Probabilities for models that only give scores."""

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit
from torch import Tensor

from b2m_torch._utils.stateful import Stateful
from b2m_torch.data.labels import label_rates

START = np.array([1.0, 1.0, 0.0])  # also where a weak prior pulls, so that a few rows give a sane map
LEAST_SLOPE = 0.01  # above 0, so that the map keeps each label's ranking


class Platt(Stateful):
    """logit p_l = a (score_l − mean score_l) / spread + b logit r_l + c, where r_l is the label's rate.

    All labels share a, b and c: most have too few positives for a fit of their own.
    """

    slope: Tensor
    intercepts: Tensor  # (L,)

    def __init__(self) -> None:
        super().__init__("slope", "intercepts")

    def fit(self, held_out_scores: Tensor, y: Tensor) -> None:
        """Both (N, L). The scores come from fits that did not see the row; NaN in either leaves the cell out."""
        scores, y = held_out_scores.double(), y.double()
        centre = scores.nanmean(0).nan_to_num(0.0)
        spread = (scores - centre).square().nanmean().nan_to_num(0.0).sqrt()
        spread = torch.where(spread > 1e-9, spread, 1.0)

        # A row's own label is taken out of the rate, as it was out of the score.
        rates, counts = label_rates(y), (~y.isnan()).sum(0)
        left_out_rates = (rates - (y - rates) / (counts + 1)).clamp(min=rates / 2, max=(1 + rates) / 2)
        inputs = torch.stack([(scores - centre) / spread, left_out_rates.logit(), torch.ones_like(y)], dim=-1)
        usable = inputs.isfinite().all(-1)
        a, b, c = _logistic_regression(inputs[usable].cpu().numpy(), y[usable].cpu().numpy())
        self.store(slope=a / spread, intercepts=b * rates.logit() + c - a * centre / spread)

    def forward(self, scores: Tensor) -> Tensor:
        """(M, L)."""
        return (self.slope * scores + self.intercepts).sigmoid()


def _logistic_regression(inputs: np.ndarray, y: np.ndarray) -> list[float]:
    def loss_and_gradient(w: np.ndarray) -> tuple[float, np.ndarray]:
        f = inputs @ w
        loss = (np.logaddexp(0, f) - y * f).sum() + np.square(w - START).sum() / 2
        return loss, (expit(f) - y) @ inputs + w - START

    bounds = [(LEAST_SLOPE, None), (None, None), (None, None)]
    return minimize(loss_and_gradient, START, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12).x.tolist()
