"""What a model believes about the labels of M rows: a mixture of K products of Bernoulli distributions."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.special import entr

from b2m_torch._utils.limits import check_memory
from b2m_torch._utils.options import Count, check, checked
from b2m_torch._utils.precision import full_precision
from b2m_torch.data.labels import as_labels
from b2m_torch.data.rows import CHUNK_VALUES
from b2m_torch.errors import InputError

SURE = 1e-7  # no component is surer than this where a logarithm is taken
_PER_ROW = ("weights", "weight_variance", "_own", "_floor", "_span")


class Prediction:
    """p(y | x) = Σ_k π_k Π_l Bernoulli(y_l; t_kl).

    Args:
        weights: π, (M, K).
        components: t for the components that all rows share, (K₁, L).
        row_components: t for the remaining components, which depend on the row, (M, K − K₁, L).
        weight_variance: Var[π], (M, K). Zero if left out.

    The attributes of the same names always recombine to `probabilities`.
    """

    def __init__(
        self,
        weights: Tensor,
        components: Tensor | None = None,
        *,
        row_components: Tensor | None = None,
        weight_variance: Tensor | None = None,
    ) -> None:
        if components is None:
            if row_components is None:
                raise InputError("A Prediction needs components, row_components or both.")
            components = weights.new_empty(0, row_components.shape[-1])
        if row_components is None:
            row_components = weights.new_empty(len(weights), 0, components.shape[-1])
        if (
            (weights.ndim, components.ndim) != (2, 2)
            or row_components.shape != (len(weights), weights.shape[1] - len(components), components.shape[1])
            or (weight_variance is not None and weight_variance.shape != weights.shape)
        ):
            raise InputError(
                "A Prediction takes weights and their variance (M, K), components (K₁, L) and row_components "
                f"(M, K − K₁, L), not {tuple(weights.shape)}, {tuple(components.shape)} and "
                f"{tuple(row_components.shape)}."
            )
        self.weights = weights
        self._shared, self._own = components, row_components
        self.weight_variance = torch.zeros_like(weights) if weight_variance is None else weight_variance
        # `given` and `with_probabilities` turn every t into floor + span · t, without making all (M, K, L) of them.
        self._is_mapped = False
        self._floor = weights.new_zeros(()).expand(len(weights), components.shape[1])
        self._span = weights.new_ones(()).expand_as(self._floor)

    @classmethod
    def independent(cls, probabilities: Any) -> Self:
        """Independent labels with the given probabilities (M, L): the case K = 1."""
        p = torch.as_tensor(probabilities)
        if p.ndim != 2 or not ((p >= 0) & (p <= 1)).all():
            raise InputError("Probabilities must have the shape (rows, labels) and lie between 0 and 1.")
        p = p if p.is_floating_point() else p.float()
        return cls(p.new_ones(len(p), 1), row_components=p[:, None])

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: Any) -> "Prediction":
        """The prediction for some of the rows."""
        if not isinstance(rows, slice):
            rows = torch.arange(len(self), device=self.weights.device)[rows].reshape(-1)
        part = copy.copy(self)
        for name in _PER_ROW:
            setattr(part, name, getattr(self, name)[rows])
        return part

    def __repr__(self) -> str:
        return f"Prediction(rows={len(self)}, components={self.weights.shape[1]}, labels={self._n_labels})"

    @property
    def components(self) -> Tensor:
        """t for the components that all rows share, (K₁, L). After `given` or `with_probabilities` there are none."""
        return self._shared[:0] if self._is_mapped else self._shared

    @property
    def row_components(self) -> Tensor:
        """t for the other components, (M, K − K₁, L)."""
        return self.all_components() if self._is_mapped else self._own

    @property
    @full_precision()
    def probabilities(self) -> Tensor:
        """p = Σ_k π_k t_k, (M, L)."""
        shared, own = self.weights.tensor_split([len(self._shared)], dim=1)
        p = shared @ self._shared + torch.einsum("mk,mkl->ml", own, self._own)
        return (self._floor + self._span * p).clamp(0, 1)

    def given(self, known: Any) -> "Prediction":
        """The prediction once some labels are known: (M, L), or (L,) for all rows alike, with NaN for the others.

        Components that explain the known labels gain weight, which moves the other labels. `weight_variance` is zero.
        """
        if np.ndim(known) == 1:
            known = torch.as_tensor(known).expand(len(self), -1)
        y = self._checked(known)
        result = self._mapped(y.nan_to_num(0.0), y.isnan().to(y))
        result.weights, result.weight_variance = self._log_joint(y).softmax(1), torch.zeros_like(self.weights)
        return result

    def with_probabilities(self, probabilities: Tensor) -> "Prediction":
        """The same mixture with other marginals (M, L). A label's t is scaled toward 0 or 1 in all components alike."""
        old = self.probabilities.clamp(SURE, 1 - SURE)
        span = torch.minimum(probabilities / old, (1 - probabilities) / (1 - old))
        return self._mapped(probabilities - span * old, span)

    def of_labels(self, labels: Any) -> "Prediction":
        """The prediction for the labels at these positions, with the others summed out."""
        part = copy.copy(self)
        for name in ("_shared", "_own", "_floor", "_span"):
            setattr(part, name, getattr(self, name)[..., labels])
        return part

    def to(self, *arguments: Any, **options: Any) -> "Prediction":
        """On another device or in another dtype, as `Tensor.to`."""
        return self._converted(lambda tensor: tensor.to(*arguments, **options))

    def _converted(self, function: Callable[[Tensor], Tensor]) -> "Prediction":
        other = copy.copy(self)
        for name in ("_shared", *_PER_ROW):
            setattr(other, name, function(getattr(self, name)))
        return other

    def distribution(self) -> torch.distributions.Distribution:
        """With the batch shape (M,) and the event shape (L,). Pyro can sample and observe it."""
        from pyro import distributions

        components = distributions.Bernoulli(self.all_components().clamp(SURE, 1 - SURE)).to_event(1)
        return distributions.MixtureSameFamily(distributions.Categorical(self.weights), components)

    def covariance(self) -> Tensor:
        """Cov[y | x] = diag(d) + BᵀB, (M, L, L)."""
        size = len(self) * self._n_labels**2 * self.weights.element_size()
        check_memory(2 * size, "The label covariance of these rows", "Take fewer rows, or use log_det_covariance()")
        return torch.cat([(torch.diag_embed(d) + b.mT @ b).to(self.weights) for d, b in self._covariance_parts()])

    def log_det_covariance(self) -> Tensor:
        """ln det Cov = Σ_l ln d_l + ln det(I + B diag(1/d) Bᵀ), on the smaller of the sides K and L, (M,)."""
        results = []
        for d, b in self._covariance_parts():
            scaled = b / d.sqrt()[:, None]
            inner = scaled @ scaled.mT if b.shape[1] < b.shape[2] else scaled.mT @ scaled
            inner.diagonal(dim1=1, dim2=2).add_(1)
            results.append(d.log().sum(1) + 2 * torch.linalg.cholesky(inner).diagonal(dim1=1, dim2=2).log().sum(1))
        return torch.cat(results).to(self.weights)

    def log_prob(self, y: Any) -> Tensor:
        """ln p(y | x) of whole label sets y (..., M, L), as (..., M). Unknown labels (NaN) are summed out."""
        if getattr(y, "ndim", 2) > 2:
            return torch.stack([self.log_prob(part) for part in y])
        return self._log_joint(self._checked(y)).logsumexp(1)

    def sample(self, n: int | Sequence[int] = 1, *, generator: torch.Generator | None = None) -> Tensor:
        """n label sets for each row, (n, M, L). In place of n, a shape such as (3,) or () gives the leading axes."""
        shape = [check("n", size, Count) for size in (n if isinstance(n, Sequence) else [n])]
        n, n_labels = math.prod(shape), self._n_labels
        samples = []
        for part in self._chunks():
            z = torch.multinomial(part.weights, n, replacement=True, generator=generator)  # (m, n)
            t = part.all_components().gather(1, z[..., None].expand(-1, -1, n_labels))
            samples.append(torch.bernoulli(t, generator=generator))
        return torch.cat(samples).transpose(0, 1).reshape(*shape, len(self), n_labels).detach()

    @checked
    @full_precision()
    def entropy(self, n_samples: Count = 32, *, generator: torch.Generator | None = None) -> Tensor:
        """H[y | x] = H[y | z] + H[z] − H[z | y], (M,). The last term is sampled, and is 0 for independent labels."""
        results = []
        for part in self._chunks():
            pi, t = part.weights, part.all_components().clamp_(SURE, 1 - SURE)
            entropy = (pi * bernoulli_entropy(t).sum(2) + entr(pi)).sum(1)
            if pi.shape[1] > 1:
                y = part.sample(n_samples, generator=generator).permute(1, 2, 0)  # (m, L, S)
                log_joint = t.logit() @ y + (pi.log() + (-t).log1p().sum(2))[..., None]
                entropy -= entr(log_joint.softmax(1)).sum(1).mean(1)
            results.append(entropy)
        return torch.cat(results)

    def _checked(self, y: Any) -> Tensor:
        return as_labels(y, len(self), self._n_labels).to(self.weights)

    def _mapped(self, floor: Tensor, span: Tensor) -> "Prediction":
        result = copy.copy(self)
        result._floor, result._span, result._is_mapped = floor + span * self._floor, span * self._span, True
        return result

    def _log_joint(self, y: Tensor) -> Tensor:
        """ln p(z = k, known labels | x), (M, K)."""
        terms = []
        for part, labels in zip(self._chunks(), y[:, None].split(self._chunk_size), strict=True):
            chance = (1 - labels.nan_to_num(0.0) - part.all_components()).abs()  # t where y = 1, and else 1 − t
            terms.append((chance.clamp(min=SURE).log() * ~labels.isnan()).sum(2))
        return self.weights.clamp(min=torch.finfo(self.weights.dtype).tiny).log() + torch.cat(terms)

    def _covariance_parts(self) -> Iterator[tuple[Tensor, Tensor]]:
        """d = Σ_k π_k t_k (1 − t_k), (m, L), and B_k = √π_k (t_k − p), (m, K, L), for each chunk of m rows."""
        for part in self._chunks():
            pi, t = part.weights.double()[..., None], part.all_components().double().clamp(SURE, 1 - SURE)
            yield (pi * t * (1 - t)).sum(1), pi.sqrt() * (t - (pi * t).sum(1, keepdim=True))

    def all_components(self) -> Tensor:
        """t, (M, K, L)."""
        size = self.weights.numel() * self._n_labels * self.weights.element_size()
        check_memory(size, "Every component of these rows", "Take fewer rows")
        t = torch.cat([self._shared.expand(len(self), -1, -1), self._own], dim=1)
        return t.mul_(self._span[:, None]).add_(self._floor[:, None]).clamp_(0, 1)

    @property
    def _n_labels(self) -> int:
        return self._shared.shape[1]

    @property
    def _chunk_size(self) -> int:
        return max(1, CHUNK_VALUES // (self.weights.shape[1] * self._n_labels))

    def _chunks(self) -> Iterator["Prediction"]:
        return (self[start : start + self._chunk_size] for start in range(0, max(len(self), 1), self._chunk_size))


def bernoulli_entropy(p: Tensor) -> Tensor:
    return entr(p) + entr(1 - p)


def concatenate(parts: Sequence[Prediction]) -> Prediction:
    """One model's predictions for consecutive chunks, as one."""
    whole = copy.copy(parts[0])
    for name in _PER_ROW:
        setattr(whole, name, torch.cat([getattr(part, name) for part in parts]))
    return whole


def prediction_of(model: Any, x: Any) -> Prediction:
    """With no gradient, which a user's network would leave on it."""
    prediction = model(x)
    if not isinstance(prediction, Prediction):
        raise InputError("A model must return a Prediction when called; see Prediction.independent.")
    return prediction._converted(Tensor.detach)


def probabilities_of(model: Any, x: Any) -> Tensor:
    """(M, L) from a built-in model, or from a user's, which need only return a Prediction."""
    is_built_in = getattr(model, "takes_checked_rows", False)
    return model.predict_proba(x) if is_built_in else prediction_of(model, x).probabilities
