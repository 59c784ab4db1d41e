"""A kernel's parameters by variational EM: with the sites fixed, the bound is a Gaussian integral in the kernel."""

import torch
from torch import Tensor

from b2m_torch.features.covariance import Points
from b2m_torch.features.kernel import RowKernel
from b2m_torch.models.gpb2m.inference import Inference

ROUNDS = 6  # each is followed by a fresh fit
STEPS = 10  # of Adam in a round
LEARNING_RATE = 0.15
MAX_ROWS = 250  # each step takes a sample of the rows and of the outputs, and costs O(outputs · rows³)
MAX_OUTPUTS = 24


def log_evidence(gram: Tensor, precision: Tensor, shift: Tensor, offset: Tensor, scale: Tensor) -> Tensor:
    """Σ_c ln ∫ N(f; offset_c, s_c Gram) exp(κ_c f − h_c f² / 2) df, less what the Gram matrix has no part in.

    With b = κ − h · offset and B = I + √h s Gram √h, a term is (bᵀ s Gram b − |B^−½ √h s Gram b|² − ln det B) / 2.
    Sites are (N, C). The Cholesky factor keeps gradients finite where eigenvalues repeat.
    """
    root, b = precision.sqrt().T[..., None], (shift - precision * offset).T[..., None]  # (C, N, 1)
    covariance = scale[:, None, None] * gram
    factor = torch.linalg.cholesky(root * covariance * root.mT + torch.eye(len(gram)).to(gram))
    pulled = covariance @ b
    explained = torch.linalg.solve_triangular(factor, root * pulled, upper=False)
    return ((b * pulled).sum() - explained.square().sum()) / 2 - factor.diagonal(dim1=1, dim2=2).log().sum()


@torch.enable_grad()
def improve_kernel(kernel: RowKernel, x: Points, factors: Inference, generator: torch.Generator) -> None:
    """One round of steps on the parameters that require a gradient, under any priors that the kernel has."""
    parameters = [parameter for parameter in kernel.parameters() if parameter.requires_grad]
    if not parameters:
        return
    precision, shift = factors.likelihood.sites(factors.mixture.responsibilities)
    solver, optimiser = factors.gate.solver, torch.optim.Adam(parameters, LEARNING_RATE)
    for _ in range(STEPS):
        rows, outputs = (
            torch.randperm(size, generator=generator, device=generator.device)[:most].to(precision.device)
            for size, most in zip(precision.shape, (MAX_ROWS, MAX_OUTPUTS), strict=True)
        )
        h, kappa = precision[rows][:, outputs], shift[rows][:, outputs]
        terms = kernel.gram(x.take(rows)), h, kappa, solver.offset[outputs], solver.scale[outputs]
        sampled_share = h.numel() * factors.mixture.n_mixtures / precision.numel()
        objective = log_evidence(*(term.double() for term in terms)) / sampled_share
        for _, module, prior, value_of, _ in kernel.function.named_priors():
            objective = objective + prior.log_prob(value_of(module)).sum()
        (-objective).backward()
        optimiser.step()
        optimiser.zero_grad()
