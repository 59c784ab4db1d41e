"""Logistic regressions for L labels that share their weights."""

import torch
from torch import Tensor

STEPS = 5
LARGEST_STEP = 1.5  # in any weight; a full Newton step overshoots where the sigmoid is flat


def fit_shared_logistic(inputs: Tensor, y: Tensor, offset: Tensor, prior: Tensor) -> Tensor:
    """Each label's weights w + u_l, (L, H), at the mode, for logit p_nl = offset_l + inputs_nl · (w + u_l).

    `inputs` is (N, L, H), and y (N, L). A row of `prior`, (H, 3), has the mean and the deviation of the shared w, and
    the deviation of a label's own u. Newton's step eliminates each u_l, which leaves one H × H system for w.
    """
    x, (mean, shared_precision, own_precision) = (
        inputs.permute(1, 2, 0).contiguous(),
        (prior[:, 0], *prior[:, 1:].T ** -2),
    )
    known, y = ~y.T.isnan(), y.T.nan_to_num(0.0).contiguous()
    w, u = mean, torch.zeros_like(x[..., 0])
    for _ in range(STEPS):
        p = (offset[:, None] + ((w + u)[:, None] @ x)[:, 0]).sigmoid()  # (L, N)
        gradient = x @ ((y - p) * known)[..., None]  # (L, H, 1)
        curvature = (x * (p * (1 - p) * known)[:, None]) @ x.mT  # (L, H, H)
        own_gradient = gradient - (own_precision * u)[..., None]
        own_step, coupling = _solve(curvature + own_precision.diag(), own_gradient, curvature)
        shared_gradient = (gradient - curvature @ own_step).sum(0) - (shared_precision * (w - mean))[:, None]
        (step,) = _solve((own_precision[:, None] * coupling).sum(0) + shared_precision.diag(), shared_gradient)
        step, own_step = step[:, 0], (own_step - coupling @ step)[..., 0]
        share = LARGEST_STEP / (step + own_step).abs().max().clamp(min=LARGEST_STEP)
        w, u = w + share * step, u + share * own_step
    return w + u


def _solve(matrix: Tensor, *right_sides: Tensor) -> list[Tensor]:
    factor = torch.linalg.cholesky_ex(matrix.double()).L  # the priors make it safe, and a check would wait for the GPU
    return [torch.cholesky_solve(side.double(), factor).to(side) for side in right_sides]
