"""The auxiliary variables that make the gate's likelihood Gaussian in f (Theorem 1 of the GP-B²M paper)."""

import math

import torch
from torch import Tensor
from torch.distributions import Gamma

from b2m_torch._utils.shapes import check_shape
from b2m_torch._utils.stateful import Stateful
from b2m_torch.errors import InputError
from b2m_torch.models.gpb2m.steps import times_in_the_set


class AuxiliaryVariables(Stateful):
    """q(λ_n) = Gamma(α_n, K), q(υ_nk) = Poisson(γ_nk) and q(ω_nk | z, υ) = PG(z_nk + υ_nk, c_nk).

    Methods take the mean m and variance v of q(f_k(x_n)) and the responsibilities φ, each (N, K).
    """

    max_step = math.inf  # the gate may go all the way: these sites come from a bound
    never_lowers_the_bound = True
    tilt: Tensor  # c, (N, K)
    poisson_rate: Tensor  # γ, (N, K)
    gamma_shape: Tensor  # α, (N,)

    def __init__(self) -> None:
        super().__init__("tilt", "poisson_rate", "gamma_shape")

    def prior_mean(self, shares: Tensor) -> Tensor:
        """The prior mean of each f_k, (K,). It is 0, whatever the components' shares of the rows."""
        return torch.zeros_like(shares)

    def forward(self, m: Tensor, v: Tensor) -> Tensor:
        """`log_gate` as it would be after `update(m, v)`: m/2 − g, (N, K)."""
        _check(m, v)
        half = (m.square() + v).sqrt() / 2
        return m / 2 - torch.logaddexp(half, -half)

    @torch.no_grad()
    def update(self, m: Tensor, v: Tensor) -> None:
        """c = √(m² + v), γ = exp(ψ(α) − m/2 − g) / K and α = 1 + Σ_k γ, eqs. 26, 27 and 36.

        They belong to their rows, so a minibatch gets its best values at once, with no step size.
        """
        _check(m, v)
        self.to(m).store(tilt=(m.square() + v).sqrt())
        unit_rate = self._log_sigmoid(-m.double(), v).exp() / m.shape[1]  # γ / exp ψ(α)
        alpha = _solve_gamma_shape(unit_rate.sum(1))
        self.store(gamma_shape=alpha, poisson_rate=alpha.digamma().exp()[:, None] * unit_rate)

    def log_gate(self, m: Tensor, v: Tensor) -> Tensor:
        """The gate's part of ln φ, (N, K)."""
        self._check_like_the_update(m=m, v=v)
        return self._log_sigmoid(m, v)

    def sites(self, phi: Tensor) -> tuple[Tensor, Tensor]:
        """Precision h = (φ + γ) tanh(c/2) / (2c) and shift κ = (φ − γ) / 2, each (N, K)."""
        self._check_like_the_update(phi=phi)
        return (phi + self.poisson_rate) * self._unit_precision(), (phi - self.poisson_rate) / 2

    def bound(self, phi: Tensor, m: Tensor, v: Tensor, *, n_rows: int | None = None) -> Tensor:
        """A lower bound on E ln p(z | f), constants included. It is differentiable in m and v.

        A minibatch stands for `n_rows`.
        """
        self._check_like_the_update(phi=phi, m=m, v=v)
        alpha, gamma, n_components = self.gamma_shape, self.poisson_rate, m.shape[1]
        sigmoids = phi * self._log_sigmoid(m, v) + gamma * self._log_sigmoid(-m, v)
        poissons = gamma * (alpha.digamma()[:, None] - math.log(n_components) + 1) - torch.xlogy(gamma, gamma)
        gammas = Gamma(alpha, n_components, validate_args=False).entropy() - alpha
        return times_in_the_set(len(m), n_rows) * ((sigmoids + poissons).sum() + gammas.sum())

    def _check_like_the_update(self, **tensors: Tensor) -> None:
        if self.tilt.ndim < 2:
            raise InputError("These auxiliary variables have no rows yet. Call update(m, v) first.")
        for name, tensor in tensors.items():
            check_shape(name, tensor, **{"rows of the last update": len(self.tilt), "components": self.tilt.shape[1]})

    def _log_sigmoid(self, m: Tensor, v: Tensor) -> Tensor:
        """The Pólya-Gamma bound on E ln σ(f). It is m/2 − g while c is up to date, with g = ln(2 cosh(c/2))."""
        c = self.tilt
        return m / 2 - torch.logaddexp(c / 2, -c / 2) + (c.square() - m.square() - v) * self._unit_precision() / 2

    def _unit_precision(self) -> Tensor:
        """The mean of PG(1, c)."""
        c = self.tilt.clamp(min=1e-6)
        return (c / 2).tanh() / (2 * c)


def _check(m: Tensor, v: Tensor) -> None:
    check_shape("m", m, rows=None, components=None)
    check_shape("v", v, rows=len(m), components=m.shape[1])


def _solve_gamma_shape(r: Tensor) -> Tensor:
    """The root of α = 1 + r exp ψ(α), by Newton's method. Alternating α and γ would take about 1 / (1 − r) steps."""
    r = r.clamp(max=1 - 1e-9)
    alpha = (1 - r / 2) / (1 - r)  # from exp ψ(α) ≈ α − ½
    for _ in range(3):
        total = r * alpha.digamma().exp()
        alpha = alpha - (1 + total - alpha) / (total * alpha.polygamma(1) - 1)
    return alpha
