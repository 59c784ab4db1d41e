"""What a model believes about the labels of M rows: a mixture of K products of Bernoulli distributions."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.special import entr

from b2m_torch._utils.limits import check_memory
from b2m_torch._utils.options import Count, check, checked
from b2m_torch._utils.precision import full_precision
from b2m_torch.data.choices import Choice
from b2m_torch.data.groups import checked_groups, normalised, with_rivals_absent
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

    The attributes of the same names always recombine to `probabilities`. After `with_groups`, the labels of a group
    share one factor Categorical(y_g; t_kg) in place of their Bernoulli ones.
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
        self._choices: list[Choice] = []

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
        y = with_rivals_absent(y, self._whole_groups)
        result = self._given_choices(y) if self._choices else self._mapped(y.nan_to_num(0.0), y.isnan().to(y))
        result.weights, result.weight_variance = self._log_joint(y).softmax(1), torch.zeros_like(self.weights)
        return result

    def with_groups(self, groups: Iterable[Iterable[int]]) -> "Prediction":
        """The prediction in which exactly one label of each list applies. Their probabilities then sum to 1."""
        result = copy.copy(self)
        result._choices = [Choice(group) for group in checked_groups(groups, self._n_labels)]
        return result.with_probabilities(self.probabilities) if result._choices else self

    def with_probabilities(self, probabilities: Tensor) -> "Prediction":
        """The same mixture with other marginals (M, L). A label's t is scaled toward 0 or 1 in all components alike."""
        probabilities = normalised(probabilities, self._whole_groups)
        old = self.probabilities.clamp(SURE, 1 - SURE)
        span = torch.minimum(probabilities / old, (1 - probabilities) / (1 - old))
        return self._mapped(probabilities - span * old, span)

    def of_labels(self, labels: Any) -> "Prediction":
        """The prediction for the labels at these positions, with the others summed out."""
        if self._choices:
            kept = torch.arange(self._n_labels, device=self.weights.device)[labels].tolist()
            t = torch.cat([part.all_components()[..., kept] for part in self._chunks()])
            choices = [choice.among(kept) for choice in self._choices]
            return self._with_components(t, [choice for choice in choices if len(choice.labels) > 1])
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

        from b2m_torch.data.label_set_distribution import LabelSets

        if self._choices:
            return LabelSets(self)
        components = distributions.Bernoulli(self.all_components().clamp(SURE, 1 - SURE)).to_event(1)
        return distributions.MixtureSameFamily(distributions.Categorical(self.weights), components)

    def covariance(self) -> Tensor:
        """Cov[y | x] = W + BᵀB, (M, L, L). W is diag(d), but for a block for each group."""
        size = len(self) * self._n_labels**2 * self.weights.element_size()
        check_memory(2 * size, "The label covariance of these rows", "Take fewer rows, or use log_det_covariance()")
        results = []
        for d, b, blocks in self._covariance_parts():
            within = torch.diag_embed(d)
            for choice, block in zip(self._choices, blocks, strict=True):
                labels = torch.tensor(choice.labels, device=d.device)
                within[:, labels[:, None], labels] = block[:, : len(labels), : len(labels)]
            results.append((within + b.mT @ b).to(self.weights))
        return torch.cat(results)

    def log_det_covariance(self) -> Tensor:
        """ln det Cov = ln det W + ln det(I + B W⁻¹ Bᵀ), on the smaller of the sides K and L, (M,).

        One label of each group is left out, as the others fix it. Which one makes no difference.
        """
        results = []
        for d, b, blocks in self._covariance_parts():
            d = self._free(d)
            log_det = d.log().sum(1)
            scaled = self._free(b) / d.sqrt()[:, None]
            for choice, block in zip(self._choices, blocks, strict=True):
                factor = torch.linalg.cholesky(block[:, :-1, :-1])
                own = b[..., choice.labels[: factor.shape[1]]]
                log_det = log_det + _log_det_from(factor)
                scaled = torch.cat([scaled, torch.linalg.solve_triangular(factor, own.mT, upper=False).mT], dim=2)
            inner = scaled @ scaled.mT if scaled.shape[1] < scaled.shape[2] else scaled.mT @ scaled
            inner.diagonal(dim1=1, dim2=2).add_(1)
            results.append(log_det + _log_det_from(torch.linalg.cholesky(inner)))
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
            y = torch.bernoulli(t, generator=generator)
            for choice in self._choices:
                drawn = torch.multinomial(choice.outcomes(t).flatten(0, 1), 1, generator=generator).view(len(t), n, 1)
                y[..., choice.labels] = (drawn == torch.arange(len(choice.labels), device=t.device)).to(y)
            samples.append(y)
        return torch.cat(samples).transpose(0, 1).reshape(*shape, len(self), n_labels).detach()

    @checked
    @full_precision()
    def entropy(self, n_samples: Count = 32, *, generator: torch.Generator | None = None) -> Tensor:
        """H[y | x] = H[y | z] + H[z] − H[z | y], (M,). The last term is sampled, and is 0 for independent labels."""
        results = []
        for part in self._chunks():
            pi, t = part.weights, part.all_components()
            free = self._free(t).clamp(SURE, 1 - SURE)
            chances = [choice.outcomes(t).clamp(min=SURE) for choice in self._choices]
            within = bernoulli_entropy(free).sum(2) + sum(entr(own).sum(2) for own in chances)
            entropy = (pi * within + entr(pi)).sum(1)
            if pi.shape[1] > 1:
                y = part.sample(n_samples, generator=generator).transpose(0, 1)  # (m, S, L)
                log_joint = free.logit() @ self._free(y).mT + (pi.log() + (-free).log1p().sum(2))[..., None]
                for choice, own in zip(self._choices, chances, strict=True):
                    log_joint = log_joint + own.log() @ choice.outcomes(y).mT
                entropy -= entr(log_joint.softmax(1)).sum(1).mean(1)
            results.append(entropy)
        return torch.cat(results)

    def _checked(self, y: Any) -> Tensor:
        return as_labels(y, len(self), self._n_labels).to(self.weights)

    def _mapped(self, floor: Tensor, span: Tensor) -> "Prediction":
        result = copy.copy(self)
        result._floor, result._span, result._is_mapped = floor + span * self._floor, span * self._span, True
        return result

    def _given_choices(self, y: Tensor) -> "Prediction":
        """With each component given the labels y, (M, L). A group's chance goes to the outcomes that remain."""
        t = self.all_components()
        for choice in self._choices:
            chances = choice.outcomes(t).clamp(min=SURE) * choice.allowed(y)[:, None]
            total = chances.sum(2, keepdim=True).clamp(min=SURE)
            t[..., choice.labels] = chances[..., : len(choice.labels)] / total
        return self._with_components(torch.where(y.isnan()[:, None], t, y[:, None]), self._choices)

    def _with_components(self, t: Tensor, choices: list[Choice]) -> "Prediction":
        result = Prediction(self.weights, row_components=t, weight_variance=self.weight_variance)
        result._choices = choices
        return result

    def _log_joint(self, y: Tensor) -> Tensor:
        """ln p(z = k, known labels | x), (M, K)."""
        terms = []
        for part, labels in zip(self._chunks(), y.split(self._chunk_size), strict=True):
            t = part.all_components()
            free = self._free(labels)[:, None]
            chance = (1 - free.nan_to_num(0.0) - self._free(t)).abs()  # t where y = 1, and else 1 − t
            term = (chance.clamp(min=SURE).log() * ~free.isnan()).sum(2)
            for choice in self._choices:
                term = term + (choice.outcomes(t) * choice.allowed(labels)[:, None]).sum(2).clamp(min=SURE).log()
            terms.append(term)
        return self.weights.clamp(min=torch.finfo(self.weights.dtype).tiny).log() + torch.cat(terms)

    def _covariance_parts(self) -> Iterator[tuple[Tensor, Tensor, list[Tensor]]]:
        """For each chunk of m rows: d = Σ_k π_k t_k (1 − t_k), (m, L), B_k = √π_k (t_k − p), (m, K, L), and the blocks.

        A group's block is Σ_k π_k (diag(c_k) − c_k c_kᵀ) over the chances c of its outcomes, (m, O, O).
        """
        for part in self._chunks():
            pi, t = part.weights.double()[..., None], part.all_components().double().clamp(SURE, 1 - SURE)
            blocks = []
            for choice in self._choices:
                c = choice.outcomes(t).clamp(min=SURE)
                c = c / c.sum(2, keepdim=True)
                blocks.append(torch.diag_embed((pi * c).sum(1)) - (pi * c).mT @ c)
            yield (pi * t * (1 - t)).sum(1), pi.sqrt() * (t - (pi * t).sum(1, keepdim=True)), blocks

    def all_components(self) -> Tensor:
        """t, (M, K, L)."""
        size = self.weights.numel() * self._n_labels * self.weights.element_size()
        check_memory(size, "Every component of these rows", "Take fewer rows")
        t = torch.cat([self._shared.expand(len(self), -1, -1), self._own], dim=1)
        t = t.mul_(self._span[:, None]).add_(self._floor[:, None]).clamp_(0, 1)
        for choice in self._choices:
            t[..., choice.labels] = choice.balanced(self.weights, t).clamp(max=1)
        return t

    def _free(self, values: Tensor) -> Tensor:
        """Of values (..., L), those of the labels that are in no group."""
        grouped = {label for choice in self._choices for label in choice.labels}
        return values[..., [label for label in range(self._n_labels) if label not in grouped]] if grouped else values

    @property
    def _whole_groups(self) -> list[list[int]]:
        return [choice.labels for choice in self._choices if choice.is_whole]

    @property
    def _n_labels(self) -> int:
        return self._shared.shape[1]

    @property
    def _chunk_size(self) -> int:
        return max(1, CHUNK_VALUES // (self.weights.shape[1] * self._n_labels))

    def _chunks(self) -> Iterator["Prediction"]:
        return (self[start : start + self._chunk_size] for start in range(0, max(len(self), 1), self._chunk_size))


def _log_det_from(factor: Tensor) -> Tensor:
    """(M,), of the matrices with these Cholesky factors."""
    return 2 * factor.diagonal(dim1=1, dim2=2).log().sum(1)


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
