"""The conditional Bernoulli mixture."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from b2m_torch._utils.limits import check_memory
from b2m_torch._utils.options import Count, Positive, Seed, checked
from b2m_torch.data.labels import label_rates, present_and_absent
from b2m_torch.data.rows import Rows
from b2m_torch.features.scaling import Features
from b2m_torch.models.base import Model
from b2m_torch.models.baselines.span import Span
from b2m_torch.models.descent import descend
from b2m_torch.models.gpb2m.start import cluster_label_sets
from b2m_torch.prediction import Prediction

INTERCEPT_VARIANCE = 10.0  # weak, but a label that a component never saw keeps a finite logit
LABEL_ONLY_ROUNDS = 10


class ConditionalBernoulliMixture(Model):
    """p(y | x) = Σ_k π_k(x) Π_l Bernoulli(y_l; μ_kl(x)), with a softmax-linear gate π and logistic experts μ.

    Fitted by EM from a mixture of the labels alone. An unknown label is summed out.

    Args:
        n_components: K, or the number of labelled rows if that is smaller.
        prior_variance: of every feature's weight, in the gate and the experts.
        rounds: of EM.
        steps: of L-BFGS in each M-step.
        features: the kind of features; see `Features`.
    """

    name = "cbm"
    # The first row of each is the intercept.
    gate: Tensor  # (1 + R, K)
    experts: Tensor  # (1 + R, K, L)

    @checked
    def __init__(
        self,
        *,
        n_components: Count = 10,
        prior_variance: Positive = 10.0,
        rounds: Count = 4,
        steps: Count = 10,
        features: str = "auto",
        seed: Seed = 0,
    ) -> None:
        super().__init__("gate", "experts")
        self.n_components, self.prior_variance = n_components, prior_variance
        self.rounds, self.steps, self.seed = rounds, steps, seed
        self.features, self.span = Features(features), Span()

    def options(self) -> dict[str, Any]:
        plain = ("n_components", "prior_variance", "rounds", "steps", "seed")
        return {name: getattr(self, name) for name in plain} | {"features": self.features.requested_kind}

    def _fit(self, rows: Rows, y: Tensor, pool: Rows) -> None:
        n_components = min(self.n_components, len(y))
        n_bytes = 32 * y.numel() * n_components * y.element_size()
        check_memory(n_bytes, "Fitting the experts", "Use fewer components, or fewer labels")
        self.features.fit(pool)
        z = _with_intercept(self.span.fit(self.features(rows)[0]).to(y))
        phi = _label_only_mixture(y, n_components, torch.Generator().manual_seed(self.seed))
        for gate, experts in self._rounds(z, y, phi):
            self.store(gate=gate, experts=experts)

    def _rounds(self, z: Tensor, y: Tensor, phi: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """The gate and the experts after each round of EM, from inputs z (N, 1 + R) and responsibilities φ (N, K)."""
        precision = z.new_full((z.shape[1], 1), 1 / self.prior_variance)
        precision[0] = 1 / INTERCEPT_VARIANCE
        base = label_rates(y).logit()  # the prior mean of the experts' intercepts
        known, targets = (~y.isnan()).to(y)[:, None], y.nan_to_num(0.0)[:, None].expand(-1, phi.shape[1], -1)

        def expert_losses(f: Tensor) -> Tensor:
            """−ln p(known labels | x, k), (N, K), for logits less their base, (N, K·L)."""
            logits = f.view(targets.shape) + base
            return (binary_cross_entropy_with_logits(logits, targets, reduction="none") * known).sum(2)

        def m_step(gate: Tensor, experts: Tensor, phi: Tensor) -> tuple[Tensor, Tensor]:
            pi, mu = (z @ gate).softmax(1), ((z @ experts).view(targets.shape) + base).sigmoid()
            curvature = (phi[..., None] * known * mu * (1 - mu)).flatten(1)
            return (
                _improve(gate, z, lambda f: -phi * f.log_softmax(1), pi * (1 - pi), precision, self.steps),
                _improve(experts, z, lambda f: phi * expert_losses(f), curvature, precision, self.steps),
            )

        gate, experts = z.new_zeros(z.shape[1], phi.shape[1]), z.new_zeros(z.shape[1], targets[0].numel())
        for _ in range(self.rounds):
            gate, experts = m_step(gate, experts, phi)
            phi = (z @ gate - expert_losses(z @ experts)).softmax(1)
            with_base = experts.view(-1, *targets.shape[1:]).clone()
            with_base[0] += base
            yield gate, with_base

    def _predict(self, rows: Rows) -> Prediction:
        z = _with_intercept(self.span(self.features(rows)[0]).to(self.gate))
        mu = torch.tensordot(z, self.experts, dims=1).sigmoid_()
        return Prediction((z @ self.gate).softmax(1), row_components=mu)

    def _values_per_row(self) -> int:
        return max(len(self.labels), self.experts[0].numel(), self.features.values_per_row())


def _with_intercept(z: Tensor) -> Tensor:
    return pad(z, (1, 0), value=1.0)


def _label_only_mixture(y: Tensor, n_components: int, generator: torch.Generator) -> Tensor:
    """The responsibilities (N, K) of a Bernoulli mixture. Each component has one made-up row at the labels' rates."""
    rates, (present, absent) = label_rates(y), present_and_absent(y)
    phi = cluster_label_sets(y, rates, 1, n_components, generator)
    for _ in range(LABEL_ONLY_ROUNDS):
        ones, zeros = phi.T @ present + rates, phi.T @ absent + (1 - rates)  # (K, L)
        log_likelihood = present @ (ones / (ones + zeros)).log().T + absent @ (zeros / (ones + zeros)).log().T
        phi = ((phi.sum(0) + 1).log() + log_likelihood).softmax(1)
    return phi


def _improve(
    weights: Tensor, z: Tensor, losses: Callable[[Tensor], Tensor], curvature: Tensor, precision: Tensor, steps: int
) -> Tensor:
    """Weights w (1 + R, P) with a lower Σ losses(z w) + Σ precision · w² / 2.

    `curvature` (N, P) is the losses' second derivative. Measuring each weight by it lets P problems of very different
    sizes share one line search.
    """
    unit = (z.square().T @ curvature + precision).rsqrt()
    move = torch.zeros_like(weights, requires_grad=True)

    def objective() -> Tensor:
        w = weights + unit * move
        return losses(z @ w).sum() + (precision * w.square()).sum() / 2

    descend(objective, [move], steps)
    return weights + unit * move.detach()
