"""The blend for labels of which exactly one applies: a softmax over each group. docs/default.md has the reasons."""

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from b2m_torch._utils.stateful import Stateful
from b2m_torch.data.groups import Groups, link

# The mean and the deviation of the weights of the hints, the label's own Gaussian process, the mixtures, the keywords
# and the regression. The softmax takes the place of crowding.
PRIOR = ((0.85, 0.1), (0.5, 0.1), (0.3, 0.1), (0.3, 0.1), (2.2, 0.7))
LEVEL_SHARE = 0.2  # of a label's offset in its level's prior mean; the terms have seen most of its rate already
LEVEL_DEVIATION = 1.0
NOISE = 0.03  # of the regression


class GroupBlend(Stateful):
    """logit_l = level_l + Σ weight · term, where the last term is a Gaussian-process regression on the 0s and 1s."""

    coefficients: Tensor  # of the regression, (Z, L); 0 outside the groups
    weights: Tensor  # one for each term
    intercepts: Tensor  # (L,)

    def __init__(self) -> None:
        super().__init__("coefficients", "weights", "intercepts")

    def fit(
        self, held_out: Tensor, centre: Tensor, offsets: Tensor, y: Tensor, groups: Groups, cross: Tensor, gram: Tensor
    ) -> Tensor:
        """Fit the regression and the weights, and give the labelled rows' held-out probabilities, (N, L).

        Args:
            held_out: the other terms, held out and centred, (N, L, 4).
            centre: their means on the pool, (L, 4).
            offsets: the logits of the labels' rates, (L,).
            y: the labels, (N, L).
            cross, gram: k(X, Z), (N, Z), and k(Z, Z).
        """
        coefficients = cross.new_zeros(len(gram), y.shape[1])
        left_out = torch.zeros_like(y)
        for group in groups:
            coefficients[:, group], left_out[:, group] = regression(cross, gram, y[:, group])
        terms = torch.cat([held_out, left_out[..., None]], dim=2)
        weights, levels = (part.to(y) for part in softmax_mode(terms, y, LEVEL_SHARE * offsets, groups))
        self.store(coefficients=coefficients, weights=weights, intercepts=levels - centre @ weights[:-1])
        return link(levels + terms @ weights, groups)

    def forward(self, terms: Tensor, cross: Tensor) -> Tensor:
        """Logits, (M, L), from the other terms, (M, L, 4), and k(x, Z), (M, Z)."""
        return terms @ self.weights[:-1] + self.weights[-1] * cross @ self.coefficients + self.intercepts


def regression(cross: Tensor, gram: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Coefficients c, (Z, G), for one group's centred labels r, and each row's value without its own label, (N, G).

    c = B⁻¹ Kᵀ r, with K = k(X, Z) and B = KᵀK + noise · Gram. Left out, a row has r − (r − K c) / (1 − k B⁻¹ kᵀ).
    """
    is_known = (y == 1).any(1, keepdim=True)
    k = cross.double() * is_known
    present = y.nan_to_num(0.0)
    rates = (present * is_known).sum(0) / is_known.sum().clamp(min=1)
    r = (present - rates).double() * is_known
    b = k.T @ k + NOISE * gram.double()
    factor = torch.linalg.cholesky(b.diagonal_scatter(b.diagonal() * (1 + 1e-9) + 1e-7))
    c = torch.cholesky_solve(k.T @ r, factor)
    leverage = torch.linalg.solve_triangular(factor, k.T, upper=False).square().sum(0)[:, None]
    left_out = r - (r - cross.double() @ c) / (1 - leverage).clamp(min=1e-6)
    return c.to(y), left_out.to(y)


def softmax_mode(terms: Tensor, y: Tensor, prior_levels: Tensor, groups: Groups) -> tuple[Tensor, Tensor]:
    """The likeliest weights, (T,), and levels, (L,), for terms (N, L, T).

    A row's likelihood is the summed probability of the group's labels that it does not refuse.
    """
    parts = [(group, terms[:, group].double().cpu(), (y[:, group] == 0).cpu()) for group in groups]
    weight_mean, weight_deviation = torch.tensor(PRIOR, dtype=torch.float64, device="cpu").T
    mean = torch.cat([weight_mean, prior_levels.double().cpu()])
    deviation = torch.cat([weight_deviation, torch.full_like(mean[len(PRIOR) :], LEVEL_DEVIATION)])

    def values(z: np.ndarray) -> tuple[Tensor, Tensor]:
        """The weights and the levels that lie z deviations from their prior means."""
        both = mean + deviation * torch.from_numpy(z)
        return both[: len(PRIOR)], both[len(PRIOR) :]

    def loss_and_gradient(z: np.ndarray) -> tuple[float, np.ndarray]:
        weights, levels = values(z)
        loss = z @ z / 2
        gradient = torch.zeros_like(mean)
        for group, x, is_refused in parts:
            f = levels[group] + x @ weights
            allowed = f.masked_fill(is_refused, -torch.inf)
            loss += float((f.logsumexp(1) - allowed.logsumexp(1)).sum())
            excess = f.softmax(1) - allowed.softmax(1)
            gradient[: len(PRIOR)] += excess.flatten() @ x.flatten(0, 1)
            gradient[len(PRIOR) :][group] = excess.sum(0)
        return loss, z + (deviation * gradient).numpy()

    mode = minimize(loss_and_gradient, np.zeros(len(mean)), jac=True, method="L-BFGS-B", tol=1e-9)
    return values(mode.x)
