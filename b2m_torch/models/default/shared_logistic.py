"""Logistic regressions for L labels that share their weights."""

import torch
from torch import Tensor

STEPS = 5
INTERCEPT_DEVIATION = 2.0  # of the part of the intercept that all labels share
LARGEST_STEP = 1.5  # in any weight; a full Newton step overshoots where the sigmoid is flat


def fit_shared_logistic(inputs: Tensor, y: Tensor, offset: Tensor, prior: Tensor) -> Tensor:
    """Each label's weights w + u_l, (L, H), at the mode, for logit p_nl = offset_l + inputs_nl · (w + u_l).

    `inputs` is (N, L, H), and y (N, L). A row of `prior`, (H, 3), has the mean and the deviation of the shared w, and
    the deviation of a label's own u. Newton's step eliminates each u_l, which leaves one H × H system for w.
    """
    x = inputs.permute(1, 2, 0).contiguous()  # (L, H, N)
    mean = prior[:, 0]
    shared_precision, own_precision = prior[:, 1:].T ** -2
    is_known = ~y.T.isnan()
    targets = y.T.nan_to_num(0.0).contiguous()
    w = mean
    u = torch.zeros_like(x[..., 0])
    for _ in range(STEPS):
        p = (offset[:, None] + ((w + u)[:, None] @ x)[:, 0]).sigmoid()  # (L, N)
        gradient = x @ ((targets - p) * is_known)[..., None]  # (L, H, 1)
        curvature = (x * (p * (1 - p) * is_known)[:, None]) @ x.mT  # (L, H, H)

        own_gradient = gradient - (own_precision * u)[..., None]
        own_step, coupling = _solve(curvature + own_precision.diag(), own_gradient, curvature)
        shared_gradient = (gradient - curvature @ own_step).sum(0) - (shared_precision * (w - mean))[:, None]
        shared_curvature = (own_precision[:, None] * coupling).sum(0) + shared_precision.diag()
        (shared_step,) = _solve(shared_curvature, shared_gradient)

        w_step = shared_step[:, 0]
        u_step = (own_step - coupling @ shared_step)[..., 0]
        share = LARGEST_STEP / (w_step + u_step).abs().max().clamp(min=LARGEST_STEP)
        w = w + share * w_step
        u = u + share * u_step
    return w + u


def with_intercept(prior: Tensor, own_deviation: float) -> Tensor:
    """A prior for `fit_shared_logistic`, (H, 3), with one more row for a last input that is always 1."""
    return torch.cat([prior, prior.new_tensor([[0.0, INTERCEPT_DEVIATION, own_deviation]])])


def _solve(matrix: Tensor, *right_sides: Tensor) -> list[Tensor]:
    """matrix⁻¹ side for each of the right sides, worked out in float64, for a positive definite matrix."""
    factor = torch.linalg.cholesky_ex(matrix.double()).L  # the priors make it safe, and a check would wait for the GPU
    return [torch.cholesky_solve(side.double(), factor).to(side) for side in right_sides]
