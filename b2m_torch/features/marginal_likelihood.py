"""Choosing among kernels by how well they explain the labels."""

from collections.abc import Iterable

import torch
from torch import Tensor

MAX_ROWS = 300  # each candidate costs an eigendecomposition


def spread_rows(y: Tensor) -> Tensor:
    """The positions of the labelled rows that the choice is made on."""
    return torch.linspace(0, len(y) - 1, min(len(y), MAX_ROWS), device=y.device).round().long()


def standardised(y: Tensor) -> Tensor:
    """Columns with mean 0 and mean square 1. Unknown values and constant columns are 0."""
    centred = (y - y.nanmean(0)).nan_to_num(0.0)
    return centred / centred.square().mean(0).sqrt().clamp(min=1e-6)


def log_evidence(gram: Tensor, targets: Tensor) -> Tensor:
    """max over the amplitude A and the noise ν of ln N(targets; 0, A (Gram + ν I)), per column and up to a constant."""
    eigenvalues, vectors = torch.linalg.eigh(gram)  # the least noise is far above the rounding errors
    energy = (vectors.T @ targets).double().square().mean(1)  # (N,)
    spectrum = eigenvalues.double().clamp(min=0) + torch.logspace(-2, 1.5, 15, device=gram.device)[:, None]  # (ν, N)
    amplitude = (energy / spectrum).mean(1).clamp(min=1e-30)
    return -(len(gram) * amplitude.log() + spectrum.log().sum(1)).min() / 2


def best_gram(grams: Iterable[Tensor], y: Tensor) -> Tensor:
    """The position of the Gram matrix under which the standardised labels, taken as Gaussian, are likeliest."""
    targets = standardised(y)
    return torch.stack([log_evidence(gram, targets) for gram in grams]).argmax()
