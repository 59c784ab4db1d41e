"""Further outputs on the gate's factorisation: a few Newton steps cost far less than a fit."""

from collections.abc import Callable

import torch
from torch import Tensor

from b2m_torch.data.labels import present_and_absent
from b2m_torch.models.default.one_vs_rest import OneVsRest
from b2m_torch.models.gpb2m.gate import GPGate
from b2m_torch.models.gpb2m.inference import Inference
from b2m_torch.models.gpb2m.weighting import logistic_softmax

MIXTURE_STEPS = 3


def newton_coefficients(gate: GPGate, targets: Tensor, prior_mean: Tensor, variance: Tensor, n_steps: int) -> Tensor:
    """(Z, C) such that logit p = prior mean + k(x, Z) coefficients, for targets (N, C) and a prior mean like them."""

    def sites_at(mean: Tensor) -> tuple[Tensor, Tensor]:
        precision, shift = OneVsRest.sites_at(prior_mean + mean, targets)
        return precision, shift - precision * prior_mean

    return gate.solver.sibling(torch.zeros_like(variance), variance).mode(sites_at, n_steps, OneVsRest.max_step)


def mixtures_without(factors: Inference, y: Tensor, folds: Tensor) -> list[Callable[[Tensor], Tensor]]:
    """For each fold, a mask (N,), one of the mixtures with its gate and profiles fitted to the other rows.

    Each is a function from k(x, Z), (M, Z), to probabilities (M, L).
    """
    mixture = factors.mixture
    present, absent = present_and_absent(y)
    by_mixture = mixture.responsibilities.chunk(mixture.n_mixtures, dim=1)
    phis = [torch.where(fold[:, None], torch.nan, by_mixture[n % len(by_mixture)]) for n, fold in enumerate(folds)]
    counts = [phi.nansum(0) + 1 / phi.shape[1] for phi in phis]
    offsets = torch.cat([(count / count.sum()).logit(1e-6) for count in counts])
    variance = factors.gate.solver.scale[:1].expand_as(offsets)
    coefficients = newton_coefficients(factors.gate, torch.cat(phis, dim=1), offsets, variance, MIXTURE_STEPS)

    def predictor(phi: Tensor, offset: Tensor, fold_coefficients: Tensor) -> Callable[[Tensor], Tensor]:
        a = mixture.prior_a + phi.nan_to_num(0.0).T @ present
        b = mixture.prior_b + phi.nan_to_num(0.0).T @ absent
        profiles = a / (a + b)
        return lambda cross: logistic_softmax(offset + cross @ fold_coefficients, 1) @ profiles

    return list(map(predictor, phis, offsets.chunk(len(folds)), coefficients.chunk(len(folds), dim=1)))
