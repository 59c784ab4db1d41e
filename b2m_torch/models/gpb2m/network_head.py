"""GP-B²M as the last layer of a network."""

from typing import Any, Self

import torch
from gpytorch.kernels import Kernel
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from b2m_torch._utils.limits import check_memory
from b2m_torch._utils.options import Count, Seed, checked
from b2m_torch._utils.precision import full_precision
from b2m_torch._utils.stateful import Stateful
from b2m_torch.data.labels import as_labels, label_rates
from b2m_torch.data.rows import refuse_tracing
from b2m_torch.errors import InputError
from b2m_torch.features.covariance import Points, rbf
from b2m_torch.models.default.one_vs_rest import OneVsRest
from b2m_torch.models.gpb2m.mixture import BernoulliMixture
from b2m_torch.models.gpb2m.model import GPB2M
from b2m_torch.models.gpb2m.weighting import logistic_softmax
from b2m_torch.prediction import Prediction

LOSS_COMPONENTS = 16
GATE_VARIANCE, LABEL_VARIANCE = 50.0, 16.0  # of the small model in the loss
NEWTON_STEPS = 4


class B2MHead(Stateful):
    """Train a network with `loss`, then `fit` to its features of the labelled rows, and call the head to predict.

    Features (M, D) are centred and divided by their root mean squared length, so the network's scale does not matter.

    Args:
        n_labels: L.
        kernel: any GPyTorch kernel, which is copied to `kernel`. By default RBF. Its parameters are the head's.
        seed: fixes the mixtures' starts.
    """

    centre: Tensor  # of the fitted features, (D,)
    radius: Tensor

    @checked
    def __init__(self, n_labels: Count, *, kernel: Kernel | None = None, seed: Seed = 0) -> None:
        super().__init__("centre", "radius")
        self.n_labels = n_labels
        self.model = GPB2M(kernel=rbf(1.0) if kernel is None else kernel, features="raw", seed=seed)

    @property
    def kernel(self) -> Kernel:
        return self.model.kernel.function

    @full_precision()
    def loss(self, features: Tensor, y: Any) -> Tensor:
        """The log loss per row of a batch, when its even rows predict its odd ones, and the reverse.

        Labels are (B, L), with NaN for unknown. The fit to each half is differentiated too, so gradients are exact.
        """
        x = self._checked(features).double()
        y = as_labels(y, len(x), self.n_labels).to(x)
        n_values = (LOSS_COMPONENTS + self.n_labels) * len(x) ** 2 / 4
        check_memory(80 * NEWTON_STEPS * n_values, f"A loss on {len(x):,} rows", "Use smaller batches")
        centre, radius = _centre_and_radius(x)
        gram = self.model.kernel.gram(Points.of((x - centre) / radius))

        halves, total = (slice(0, None, 2), slice(1, None, 2)), 0 * gram.sum()  # one row alone teaches nothing
        for seen, scored in (halves, halves[::-1]) if len(x) > 1 else ():
            logits = self._logits(gram[seen, seen], gram[scored, seen], y[seen])
            losses = binary_cross_entropy_with_logits(logits, y[scored].nan_to_num(0.0), reduction="none")
            total = total + (losses * ~y[scored].isnan()).sum()
        return (total / len(x)).to(torch.promote_types(features.dtype, torch.float32))

    @full_precision()
    def fit(self, features: Tensor, y: Any) -> Self:
        """Condition on all labelled rows. Do it again whenever the network or the kernel has changed."""
        x = self._checked(features).detach().to(self.centre)
        centre, radius = _centre_and_radius(x)
        self.model.fit((x - centre) / radius, as_labels(y, len(x), self.n_labels))
        self.store(centre=centre, radius=radius)
        return self

    @full_precision()
    def forward(self, features: Tensor) -> Prediction:
        """It is differentiable in the features."""
        if not self.model.is_fitted:
            raise InputError("This head is not fitted yet. Call fit(features, y) with the labelled rows first.")
        x = self._checked(features, width=self.centre.shape[0]).to(self.centre.dtype)
        return self.model.predict_points(Points.of((x - self.centre) / self.radius))

    def _logits(self, gram: Tensor, cross: Tensor, y: Tensor) -> Tensor:
        """(M, L) from a small GP-B²M on labels (N, L): the mean of one mixture's logit and the label-wise one."""
        rates, generator = label_rates(y), torch.Generator().manual_seed(self.model.settings.seed)
        n_components = min(LOSS_COMPONENTS, max(len(y) // 2, 1))
        mixture = BernoulliMixture().start(y, n_components, prior=(rates, 1 - rates), generator=generator)
        gate = _posterior_mean(gram, cross, mixture.responsibilities, mixture.shares.logit(1e-6), GATE_VARIANCE)
        own = _posterior_mean(gram, cross, y, rates.logit(), LABEL_VARIANCE)
        return ((logistic_softmax(gate, 1) @ mixture.mean).logit(1e-7) + own) / 2

    def _checked(self, features: Tensor, width: int | None = None) -> Tensor:
        refuse_tracing()
        if not isinstance(features, Tensor) or features.ndim != 2 or not features.is_floating_point():
            raise InputError("A head takes a floating-point tensor of the shape (rows, features).")
        if width is not None and features.shape[1] != width:
            raise InputError(f"Expected rows of {width} features, but these have {features.shape[1]}.")
        return features


def _centre_and_radius(x: Tensor) -> tuple[Tensor, Tensor]:
    return x.mean(0), ((x - x.mean(0)).square().sum(1).mean() + 1e-12).sqrt()


def _posterior_mean(gram: Tensor, cross: Tensor, targets: Tensor, offset: Tensor, variance: float) -> Tensor:
    """(M, C) after Newton steps of one-vs-rest Gaussian processes on targets (N, C), with gradients through them all.

    A step solves (variance · Gram + diag 1/h) a = κ/h − offset, for the sites h and κ of `OneVsRest`.
    """
    gram, sites = variance * gram, OneVsRest()
    a = torch.zeros_like(targets)
    for _ in range(NEWTON_STEPS):
        m = offset + gram @ a
        precision, shift = sites.sites_at(m, targets)
        noise = 1 / (precision + 1e-9)  # an unknown label has h = 0
        factor = torch.linalg.cholesky(gram + torch.diag_embed(noise.T))
        step = torch.cholesky_solve((noise * shift - offset).T[..., None], factor)[..., 0].T - a
        a = a + step * sites.max_step / (gram @ step).abs().amax(0).clamp(min=sites.max_step)
    return offset + variance * cross @ a
