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
LEVEL_SHARE, LEVEL_DEVIATION = 0.2, 1.0  # the terms have seen most of a label's rate already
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
        """From the other terms, held out, (N, L, 4), and their pool means, (L, 4). Gives held-out p, (N, L)."""
        coefficients, left_out = cross.new_zeros(len(gram), y.shape[1]), torch.zeros_like(y)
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
    r = (y.nan_to_num(0.0) - (y.nan_to_num(0.0) * is_known).sum(0) / is_known.sum().clamp(min=1)).double() * is_known
    b = k.T @ k + NOISE * gram.double()
    factor = torch.linalg.cholesky(b.diagonal_scatter(b.diagonal() * (1 + 1e-9) + 1e-7))
    c = torch.cholesky_solve(k.T @ r, factor)
    leverage = torch.linalg.solve_triangular(factor, k.T, upper=False).square().sum(0)[:, None]
    return c.to(y), (r - (r - cross.double() @ c) / (1 - leverage).clamp(min=1e-6)).to(y)


def softmax_mode(terms: Tensor, y: Tensor, prior_levels: Tensor, groups: Groups) -> tuple[Tensor, Tensor]:
    """The likeliest weights, (T,), and levels, (L,), for terms (N, L, T).

    A row's likelihood is the summed probability of the group's labels that it does not refuse.
    """
    parts = [(group, terms[:, group].double().cpu(), (y[:, group] == 0).cpu()) for group in groups]
    weight_mean, weight_deviation = torch.tensor(PRIOR, dtype=torch.float64).T
    mean = torch.cat([weight_mean, prior_levels.double().cpu()])
    deviation = torch.cat([weight_deviation, torch.full_like(mean[len(PRIOR) :], LEVEL_DEVIATION)])

    def values(z: np.ndarray) -> tuple[Tensor, Tensor]:
        return (mean + deviation * torch.from_numpy(z)).tensor_split([len(PRIOR)])  # type: ignore[return-value]

    def loss_and_gradient(z: np.ndarray) -> tuple[float, np.ndarray]:
        (weights, levels), loss, gradient = values(z), z @ z / 2, torch.zeros_like(mean)
        for group, x, is_refused in parts:
            f = levels[group] + x @ weights
            allowed = f.masked_fill(is_refused, -torch.inf)
            loss += float((f.logsumexp(1) - allowed.logsumexp(1)).sum())
            excess = f.softmax(1) - allowed.softmax(1)
            gradient[: len(PRIOR)] += excess.flatten() @ x.flatten(0, 1)
            gradient[len(PRIOR) :][group] = excess.sum(0)
        return loss, z + (deviation * gradient).numpy()

    return values(minimize(loss_and_gradient, np.zeros(len(mean)), jac=True, method="L-BFGS-B", tol=1e-9).x)
