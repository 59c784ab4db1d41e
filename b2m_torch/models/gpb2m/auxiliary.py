"""The auxiliary variables that make the gate's likelihood Gaussian in f (Theorem 1 of the GP-B²M paper)."""

import math

import torch
from torch import Tensor
from torch.distributions import Gamma

from b2m_torch._utils.stateful import Stateful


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
        """Of each f_k, (K,), whatever the components' shares of the rows."""
        return torch.zeros_like(shares)

    def update(self, m: Tensor, v: Tensor) -> None:
        """c = √(m² + v), γ = exp(ψ(α) − m/2 − g) / K and α = 1 + Σ_k γ, eqs. 26, 27 and 36."""
        self.to(m).store(tilt=(m.square() + v).sqrt())
        unit_rate = self._log_sigmoid(-m.double(), v).exp() / m.shape[1]  # γ / exp ψ(α)
        alpha = _solve_gamma_shape(unit_rate.sum(1))
        self.store(gamma_shape=alpha, poisson_rate=alpha.digamma().exp()[:, None] * unit_rate)

    def log_gate(self, m: Tensor, v: Tensor) -> Tensor:
        """The gate's part of ln φ, (N, K)."""
        return self._log_sigmoid(m, v)

    def sites(self, phi: Tensor) -> tuple[Tensor, Tensor]:
        """Precision h = (φ + γ) tanh(c/2) / (2c) and shift κ = (φ − γ) / 2, each (N, K)."""
        return (phi + self.poisson_rate) * self._unit_precision(), (phi - self.poisson_rate) / 2

    def bound(self, phi: Tensor, m: Tensor, v: Tensor) -> Tensor:
        """A lower bound on E ln p(z | f), constants included."""
        alpha, gamma, n_components = self.gamma_shape, self.poisson_rate, m.shape[1]
        sigmoids = phi * self._log_sigmoid(m, v) + gamma * self._log_sigmoid(-m, v)
        poissons = gamma * (alpha.digamma()[:, None] - math.log(n_components) + 1) - torch.xlogy(gamma, gamma)
        gammas = Gamma(alpha, n_components, validate_args=False).entropy() - alpha
        return (sigmoids + poissons).sum() + gammas.sum()

    def _log_sigmoid(self, m: Tensor, v: Tensor) -> Tensor:
        """The Pólya-Gamma bound on E ln σ(f). It is m/2 − g while c is up to date, with g = ln(2 cosh(c/2))."""
        c = self.tilt
        return m / 2 - torch.logaddexp(c / 2, -c / 2) + (c.square() - m.square() - v) * self._unit_precision() / 2

    def _unit_precision(self) -> Tensor:
        """The mean of PG(1, c)."""
        c = self.tilt.clamp(min=1e-6)
        return (c / 2).tanh() / (2 * c)


def _solve_gamma_shape(r: Tensor) -> Tensor:
    """The root of α = 1 + r exp ψ(α), by Newton's method. Alternating α and γ would take about 1 / (1 − r) steps."""
    r = r.clamp(max=1 - 1e-9)
    alpha = (1 - r / 2) / (1 - r)  # from exp ψ(α) ≈ α − ½
    for _ in range(3):
        total = r * alpha.digamma().exp()
        alpha = alpha - (1 + total - alpha) / (total * alpha.polygamma(1) - 1)
    return alpha
