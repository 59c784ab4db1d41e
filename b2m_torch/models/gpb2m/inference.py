"""Coordinate ascent over the three factors (Theorem 1 of the GP-B²M paper)."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from b2m_torch.models.gpb2m.gate import GPGate
from b2m_torch.models.gpb2m.mixture import BernoulliMixture


class Likelihood(Protocol):
    """What turns p(z | f) into Gaussian sites for the gate. The paper's is `AuxiliaryVariables`."""

    max_step: float
    never_lowers_the_bound: bool

    def prior_mean(self, shares: Tensor) -> Tensor: ...
    def update(self, m: Tensor, v: Tensor) -> None: ...
    def log_gate(self, m: Tensor, v: Tensor) -> Tensor: ...
    def sites(self, phi: Tensor, /) -> tuple[Tensor, Tensor]: ...
    def bound(self, phi: Tensor, m: Tensor, v: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class FitReport:
    converged: bool
    changes: list[float]  # the summed squared change of φ and m in each sweep
    bounds: list[float]  # the evidence lower bound after each sweep of the augmented inference
    n_components: int  # in each mixture, after pruning

    @property
    def sweeps(self) -> int:
        return len(self.changes)


class Inference(NamedTuple):
    """The factors, once the mixture and the gate are started. Labels y are (N, L)."""

    mixture: BernoulliMixture
    gate: GPGate
    likelihood: Likelihood

    def run(self, y: Tensor, *, max_sweeps: int, tolerance: float, rho: float) -> FitReport:
        self.likelihood.update(*self.gate.marginals)
        changes, bounds = [], []
        for _ in range(max_sweeps):
            changes.append(self.sweep(y))
            if self.likelihood.never_lowers_the_bound:
                bounds.append(self.bound(y))
            if tolerance and changes[-1] <= tolerance:  # with none, no sweep waits for a GPU
                break
        if rho > 0:
            self.prune(y, rho)
        return FitReport(
            bool(changes[-1] <= tolerance),
            torch.stack(changes).tolist(),
            torch.stack(bounds).tolist() if bounds else [],
            len(self.mixture.a) // self.mixture.n_mixtures,
        )

    def sweep(self, y: Tensor) -> Tensor:
        """Update each factor once, and give the summed squared change of φ and m."""
        mixture, gate, likelihood = self
        phi, m = mixture.responsibilities, gate.marginals[0]
        gate.update(*likelihood.sites(phi), likelihood.max_step)
        likelihood.update(*gate.marginals)
        mixture.update(y, likelihood.log_gate(*gate.marginals))
        return (mixture.responsibilities - phi).square().sum() + (gate.marginals[0] - m).square().sum()

    def bound(self, y: Tensor) -> Tensor:
        """The evidence lower bound, constants included. Of several mixtures, the mean bound."""
        mixture, gate, likelihood = self
        total = mixture.bound(y) + likelihood.bound(mixture.responsibilities, *gate.marginals) + gate.bound()
        return total / mixture.n_mixtures

    def prune(self, y: Tensor, rho: float) -> None:
        mixture, gate, likelihood = self
        kept = mixture.large_components(rho)
        mixture.keep(kept)
        gate.solver.keep(kept)
        # The rows of dropped components go to the others, so that q is a distribution again.
        likelihood.update(*gate.marginals)
        mixture.update_responsibilities(y, likelihood.log_gate(*gate.marginals))
