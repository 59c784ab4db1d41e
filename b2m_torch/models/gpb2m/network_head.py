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
from b2m_torch.data.loaders import as_rows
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
    Once a gradient has passed through `loss`, the head refuses to predict until it is fitted again.

    Args:
        n_labels: L.
        kernel: any GPyTorch kernel, which is copied to `kernel`. By default RBF. Its parameters are the head's.
        seed: fixes the mixtures' starts.
    """

    centre: Tensor  # of the fitted features, (D,)
    radius: Tensor
    is_stale: Tensor  # whether training has gone on since the fit

    @checked
    def __init__(self, n_labels: Count, *, kernel: Kernel | None = None, seed: Seed = 0) -> None:
        super().__init__("centre", "radius", integers=("is_stale",))
        self.store(is_stale=torch.tensor(False))
        self.n_labels = n_labels
        self.model = GPB2M(kernel=rbf(1.0) if kernel is None else kernel, features="raw", seed=seed)

    @property
    def kernel(self) -> Kernel:
        return self.model.kernel.function

    @property
    def is_fitted(self) -> bool:
        """Whether it can predict: it was fitted, and has not been trained since."""
        return self.model.is_fitted and not self.is_stale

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
        if total.requires_grad:  # a loss that is only looked at, as in validation, changes nothing
            total.register_hook(self._mark_as_stale)
        return (total / len(x)).to(torch.promote_types(features.dtype, torch.float32))

    @full_precision()
    def fit(self, features: Any, y: Any, *, unlabeled: Any = None) -> Self:
        """Condition on all labelled rows. Do it again whenever the network or the kernel has changed.

        Args:
            unlabeled: not used, as the head scales its features just as `loss` does. An `ActiveLearner` passes it.
        """
        x = self._checked(self._as_tensor(features)).detach().to(self.centre)
        centre, radius = _centre_and_radius(x)
        self.model.fit((x - centre) / radius, as_labels(y, len(x), self.n_labels))
        self.store(centre=centre, radius=radius, is_stale=torch.tensor(False))
        return self

    @full_precision()
    def forward(self, features: Any) -> Prediction:
        """The prediction for features (M, D). It is differentiable in a tensor of them."""
        if not self.model.is_fitted:
            raise InputError("This head is not fitted yet. Call fit(features, y) with the labelled rows first.")
        if self.is_stale:
            raise InputError(
                "Training has gone on since this head was fitted, so its predictions would be wrong. "
                "Call fit(features, y) again, with the network's present features of the labelled rows."
            )
        x = self._checked(self._as_tensor(features), width=self.centre.shape[0]).to(self.centre)
        return self.model.predict_points(Points.of((x - self.centre) / self.radius))

    def prepare_for(self, state: dict[str, Any], prefix: str) -> None:
        if f"{prefix}centre" in state:
            state.setdefault(f"{prefix}is_stale", torch.tensor(0))  # earlier releases did not record it

    def _mark_as_stale(self, _gradient: Tensor) -> None:
        self.store(is_stale=torch.tensor(True))

    def _as_tensor(self, features: Any) -> Tensor:
        """A dense tensor of floats as it is, and any other features as one."""
        if isinstance(features, Tensor) and features.is_floating_point() and features.layout == torch.strided:
            return features
        rows = as_rows(features)
        check_memory(16 * len(rows) * rows.width, "A head, on dense rows,", "Use GPB2M")
        return torch.from_numpy(rows.dense())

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
