"""The blend of each label's terms, logit p_l = intercept_l + Σ weight · term, and how its weights are learned.

`fit_blend` learns them from all labelled rows, and `blend_step` moves them by one batch of a stream. Labels of which
exactly one applies have a softmax in the place of the sigmoid, in `group_blend.py`. docs/default.md has the reasons.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from b2m_torch.models.default.shared_logistic import fit_shared_logistic, with_intercept

FIXED = 1e-3  # a deviation that keeps a label's weight at the shared one
STEP_PRECISION = 30.0  # with which the weights stay put in a stream's step


class Terms(NamedTuple):
    """The T = 5 things that the blend adds up: each (M, L), or for a prior the mean and deviation of its weight."""

    hints: Any
    own: Any  # the label's Gaussian process
    mixtures: Any  # their logit
    keywords: Any  # the largest effect among the label's keywords that the row has
    crowding: Any  # ln of the row's expected number of labels, by which labels compete


BLEND_PRIOR = Terms(hints=(1.0, 0.3), own=(0.7, 0.4), mixtures=(0.5, 0.15), keywords=(0.3, 0.2), crowding=(-0.3, 0.3))


class BlendStep(NamedTuple):
    """What one batch of a stream changes."""

    weights: Tensor  # to add to the blend's, (T,)
    intercepts: Tensor  # to add to the blend's, (L,)
    curvature: Tensor  # for the next step, (L, T + 1, T + 1)


def fit_blend(terms: Tensor, y: Tensor, offsets: Tensor, prior: Terms, level_deviation: float) -> tuple[Tensor, Tensor]:
    """The weights, (T,), that all labels share, and each label's level, (L,), for held-out terms (N, L, T).

    Labels y are (N, L). A level has the prior mean `offsets`, (L,), and the deviation `level_deviation`.
    """
    weight_prior = y.new_tensor([(mean, deviation, FIXED) for mean, deviation in prior])
    inputs = pad(terms, (0, 1), value=1)
    fitted = fit_shared_logistic(inputs, y, offsets, with_intercept(weight_prior, level_deviation))
    weights = fitted[:, :-1].mean(0)
    levels = offsets + fitted[:, -1]
    return weights, levels


def blend_step(terms: Tensor, p: Tensor, y: Tensor, curvature: Tensor, memory: float) -> BlendStep:
    """One Newton step on a batch, in which each label's intercept is eliminated.

    Args:
        terms: from parts that have not seen the batch's labels, (B, L, T).
        p: the blend's present probabilities for those terms, (B, L).
        y: the batch's labels, (B, L).
        curvature: of an earlier row's log loss in the weights and the intercept, (L, T + 1, T + 1); empty at first.
        memory: how many rows the step goes by, these included.
    """
    inputs = pad(terms, (0, 1), value=1).permute(1, 2, 0).double()  # (L, T + 1, B)
    errors = (y - p).nan_to_num(0.0).T.double()
    gradient = (inputs @ errors[..., None])[..., 0]  # (L, T + 1)

    precision = p * (1 - p) * ~y.isnan()
    row_curvature = (inputs * precision.T[:, None]) @ inputs.mT / len(y)
    if len(curvature):
        row_curvature = curvature.double().lerp(row_curvature, len(y) / memory)
    row_curvature = row_curvature.to(curvature)  # as it is stored

    total = memory * row_curvature.double()
    in_weights = total[:, :-1, :-1].sum(0)  # (T, T)
    across = total[:, :-1, -1]  # (L, T)
    in_intercept = total[:, -1, -1:] + 1  # (L, 1)
    coupling = (across / in_intercept).T  # (T, L)
    system = in_weights - coupling @ across + STEP_PRECISION * torch.eye(len(in_weights)).to(total)
    weight_step = torch.linalg.solve(system, gradient[:, :-1].sum(0) - coupling @ gradient[:, -1])
    intercept_step = (gradient[:, -1] - across @ weight_step) / in_intercept[:, 0]
    return BlendStep(weight_step, intercept_step, row_curvature)
