"""The Bernoulli mixture: q(θ_kl) = Beta(a_kl, b_kl) and q(z_n) = Categorical(φ_n)."""

from typing import Self

import torch
from torch import Tensor
from torch.distributions import Beta, kl_divergence

from b2m_torch._utils.options import Count, checked
from b2m_torch._utils.shapes import check_shape
from b2m_torch._utils.stateful import Stateful
from b2m_torch.data.labels import label_rates, present_and_absent
from b2m_torch.errors import InputError
from b2m_torch.models.gpb2m.start import cluster_label_sets
from b2m_torch.models.gpb2m.steps import Step, times_in_the_set


class BernoulliMixture(Stateful):
    """R mixtures side by side, so K counts the components of all.

    Labels y are (N, L): 0 and 1 in any dtype, with NaN for unknown. They may be a minibatch.
    """

    prior_a: Tensor  # (L,)
    prior_b: Tensor  # (L,)
    a: Tensor  # (K, L)
    b: Tensor  # (K, L)
    responsibilities: Tensor  # φ of the last labels, (N, K)
    mixture_weights: Tensor  # 1/R each, (R,)

    def __init__(self) -> None:
        super().__init__("prior_a", "prior_b", "a", "b", "responsibilities", "mixture_weights")

    @checked
    def start(
        self,
        y: Tensor,
        n_components: Count,
        *,
        prior: tuple[Tensor | float, Tensor | float] = (1.0, 1.0),
        n_mixtures: Count = 1,
        generator: torch.Generator | None = None,
    ) -> Self:
        """Begin from k-means++ on the label sets, with `n_components` in each mixture and the prior Beta(a0, b0)."""
        y = self._labels(y, is_first=True)
        phi = cluster_label_sets(y, label_rates(y), n_mixtures, n_components, generator)
        return self.start_from(y, phi, prior=prior, n_mixtures=n_mixtures)

    def start_from(
        self, y: Tensor, phi: Tensor, *, prior: tuple[Tensor | float, Tensor | float] = (1.0, 1.0), n_mixtures: int = 1
    ) -> Self:
        """Begin from responsibilities (N, K). The state takes the device of y, and its dtype if it has floats."""
        y = self._labels(y, is_first=True)
        prior_a, prior_b = (y.new_zeros(y.shape[1]) + value for value in prior)
        self.to(y).store(responsibilities=phi, prior_a=prior_a, prior_b=prior_b)
        self.store(mixture_weights=y.new_full((n_mixtures,), 1 / n_mixtures))
        self.update_components(y)
        return self

    def forward(self, y: Tensor, log_gate: Tensor) -> Tensor:
        """φ_nk ∝ exp(ℓ_nk + log_gate_nk) within each mixture, eq. 45. `log_gate` is the gate's part of ln φ, (N, K)."""
        y = self._labels(y)
        check_shape("log_gate", log_gate, rows=len(y), components=len(self.a))
        scores = self.expected_log_likelihood(y) + log_gate.to(y)
        return scores.unflatten(1, (self.n_mixtures, -1)).softmax(-1).flatten(1)

    def update(self, y: Tensor, log_gate: Tensor, *, n_rows: int | None = None, step_size: float = 1.0) -> None:
        """Both q(z) and q(θ). For a minibatch of a set of `n_rows`, q(θ) takes a natural-gradient step."""
        step = Step.of(len(self._labels(y)), n_rows, step_size)
        self.update_responsibilities(y, log_gate)
        self.update_components(y, step=step)

    @torch.no_grad()
    def update_responsibilities(self, y: Tensor, log_gate: Tensor) -> None:
        self.store(responsibilities=self(y, log_gate))

    @torch.no_grad()
    def update_components(self, y: Tensor, phi: Tensor | None = None, step: Step | None = None) -> None:
        """a = a0 + Σ_n φ_nk y_nl and b = b0 + Σ_n φ_nk (1 − y_nl), eqs. 32 and 33, or a step toward them."""
        present, absent = present_and_absent(y.to(self.prior_a))
        phi, (keep, weight) = self.responsibilities if phi is None else phi, step or Step()
        kept_a, kept_b = (keep * (self.a - self.prior_a), keep * (self.b - self.prior_b)) if keep else (0, 0)
        self.store(
            a=self.prior_a + kept_a + weight * phi.T @ present, b=self.prior_b + kept_b + weight * phi.T @ absent
        )

    def expected_log_likelihood(self, y: Tensor) -> Tensor:
        """ℓ_nk = E ln p(y_n | θ_k), (N, K)."""
        present, absent = present_and_absent(y)
        total = (self.a + self.b).digamma()
        return present @ (self.a.digamma() - total).T + absent @ (self.b.digamma() - total).T

    def bound(self, y: Tensor, *, n_rows: int | None = None) -> Tensor:
        """Σ_nk φ (ℓ − ln φ) − KL(q(θ) ‖ p(θ)), for the labels of the last update. A minibatch stands for `n_rows`."""
        y, phi = self._labels(y), self.responsibilities
        check_shape("y", y, **{"rows of the last update": len(phi), "labels": None})
        posterior = Beta(self.a.double(), self.b.double(), validate_args=False)
        prior = Beta(self.prior_a.double(), self.prior_b.double(), validate_args=False)
        fit = phi * self.expected_log_likelihood(y) - torch.xlogy(phi, phi)
        return times_in_the_set(len(y), n_rows) * fit.sum() - kl_divergence(posterior, prior).sum()

    @property
    def n_mixtures(self) -> int:
        return len(self.mixture_weights)

    @property
    def mean(self) -> Tensor:
        """t = E θ, (K, L)."""
        self._require_start()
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

    def _labels(self, y: Tensor, *, is_first: bool = False) -> Tensor:
        """Checked, and as floats."""
        if not is_first:
            self._require_start()
        check_shape("y", y, rows=None, labels=None if is_first else len(self.prior_a))
        # On a GPU, each sweep would wait for this.
        if y.device.type == "cpu" and not ((y == 0) | (y == 1) | y.isnan()).all():
            raise InputError("Labels must be 0, 1 or NaN (unknown).")
        return y.detach().to(y.dtype if is_first and y.is_floating_point() else self.a.dtype)

    def _require_start(self) -> None:
        if not self.a.numel():
            raise InputError("This mixture is not started yet. Call start(y, n_components) first.")
