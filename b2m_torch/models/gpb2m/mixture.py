"""The Bernoulli mixture: q(θ_kl) = Beta(a_kl, b_kl) and q(z_n) = Categorical(φ_n)."""

from typing import Self

import torch
from torch import Tensor
from torch.distributions import Beta, kl_divergence

from b2m_torch._utils.stateful import Stateful
from b2m_torch.data.labels import label_rates, present_and_absent
from b2m_torch.models.gpb2m.start import cluster_label_sets


class BernoulliMixture(Stateful):
    """R mixtures side by side, so K counts the components of all. Labels y are (N, L), with NaN for unknown."""

    prior_a: Tensor  # (L,)
    prior_b: Tensor  # (L,)
    a: Tensor  # (K, L)
    b: Tensor  # (K, L)
    responsibilities: Tensor  # φ, (N, K)
    mixture_weights: Tensor  # 1/R each, (R,)

    def __init__(self) -> None:
        super().__init__("prior_a", "prior_b", "a", "b", "responsibilities", "mixture_weights")

    def start(
        self,
        y: Tensor,
        n_components: int,
        *,
        prior: tuple[Tensor | float, Tensor | float] = (1.0, 1.0),
        n_mixtures: int = 1,
        generator: torch.Generator | None = None,
    ) -> Self:
        """Begin from k-means++ on the label sets, with `n_components` in each mixture and the prior Beta(a0, b0)."""
        phi = cluster_label_sets(y, label_rates(y), n_mixtures, n_components, generator)
        return self.start_from(y, phi, prior=prior, n_mixtures=n_mixtures)

    def start_from(
        self, y: Tensor, phi: Tensor, *, prior: tuple[Tensor | float, Tensor | float] = (1.0, 1.0), n_mixtures: int = 1
    ) -> Self:
        """Begin from responsibilities (N, K). The state takes the device and the dtype of y."""
        prior_a, prior_b = (y.new_zeros(y.shape[1]) + value for value in prior)
        self.to(y).store(responsibilities=phi, prior_a=prior_a, prior_b=prior_b)
        self.store(mixture_weights=y.new_full((n_mixtures,), 1 / n_mixtures))
        self.update_components(y)
        return self

    def update(self, y: Tensor, log_gate: Tensor) -> None:
        """Both q(z) and q(θ), given the gate's part of ln φ, (N, K)."""
        self.update_responsibilities(y, log_gate)
        self.update_components(y)

    def update_responsibilities(self, y: Tensor, log_gate: Tensor) -> None:
        self.store(responsibilities=self.assign(y, log_gate))

    def assign(self, y: Tensor, log_gate: Tensor) -> Tensor:
        """φ_nk ∝ exp(ℓ_nk + log_gate_nk) within each mixture, eq. 45."""
        scores = self.expected_log_likelihood(y) + log_gate
        return scores.unflatten(1, (self.n_mixtures, -1)).softmax(-1).flatten(1)

    def update_components(self, y: Tensor) -> None:
        """a = a0 + Σ_n φ_nk y_nl and b = b0 + Σ_n φ_nk (1 − y_nl), eqs. 32 and 33."""
        present, absent = present_and_absent(y)
        phi = self.responsibilities
        self.store(a=self.prior_a + phi.T @ present, b=self.prior_b + phi.T @ absent)

    def expected_log_likelihood(self, y: Tensor) -> Tensor:
        """ℓ_nk = E ln p(y_n | θ_k), (N, K)."""
        present, absent = present_and_absent(y)
        total = (self.a + self.b).digamma()
        return present @ (self.a.digamma() - total).T + absent @ (self.b.digamma() - total).T

    def bound(self, y: Tensor) -> Tensor:
        """Σ_nk φ (ℓ − ln φ) − KL(q(θ) ‖ p(θ))."""
        phi = self.responsibilities
        posterior = Beta(self.a.double(), self.b.double(), validate_args=False)
        prior = Beta(self.prior_a.double(), self.prior_b.double(), validate_args=False)
        fit = phi * self.expected_log_likelihood(y) - torch.xlogy(phi, phi)
        return fit.sum() - kl_divergence(posterior, prior).sum()

    @property
    def n_mixtures(self) -> int:
        return len(self.mixture_weights)

    @property
    def mean(self) -> Tensor:
        """t = E θ, (K, L)."""
        return self.a / (self.a + self.b)

    @property
    def shares(self) -> Tensor:
        """(K,) the part of the rows that each component holds, smoothed so that none is 0."""
        counts = self.responsibilities.sum(0) + self.n_mixtures / len(self.a)
        return self.n_mixtures * counts / counts.sum()

    def large_components(self, rho: float) -> Tensor:
        """(K,) whether Σ_l (a_kl + b_kl) is at least ρ times its mean over k. The largest always counts."""
        size = (self.a + self.b).sum(1)
        return size >= torch.minimum(rho * size.mean(), size.max())

    def keep(self, components: Tensor) -> None:
        self.store(a=self.a[components], b=self.b[components], responsibilities=self.responsibilities[:, components])
