"""A check of the variational fit against Pyro's NUTS sampler, on the same generative model."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import pyro
import torch
from pydantic import Field
from pyro.distributions import Beta, Normal
from pyro.infer import MCMC, NUTS
from torch import Tensor
from torch.nn.functional import logsigmoid

from b2m_torch._utils.options import Count, Seed, checked
from b2m_torch.data.labels import present_and_absent
from b2m_torch.data.loaders import as_rows
from b2m_torch.errors import InputError
from b2m_torch.features.covariance import Points
from b2m_torch.models.gpb2m.default.label_head import LabelHead
from b2m_torch.models.gpb2m.head import Inputs
from b2m_torch.models.gpb2m.model import GPB2M
from b2m_torch.models.gpb2m.weighting import logistic_softmax

MAX_UNKNOWNS = 2000


@dataclass(frozen=True)
class PosteriorCheck:
    variational: Tensor  # predictive probabilities, (M, L)
    sampled: Tensor  # the same by NUTS

    @property
    def mean_difference(self) -> float:
        return float((self.variational - self.sampled).abs().mean())

    @property
    def max_difference(self) -> float:
        return float((self.variational - self.sampled).abs().max())


@checked
def check_posterior(
    model: GPB2M, x: Any, *, n_samples: Annotated[Count, Field(ge=10)] = 300, seed: Seed = 0
) -> PosteriorCheck:
    """Predict the rows x with a fitted model, and by sampling the exact posterior of its labelled rows.

    The sampler takes the model's kernel, priors and number of components. Probabilities are compared, not parameters,
    since components can swap names. Each mixture and the label-wise outputs are sampled, and then joined by the model's
    own blend. Twenty rows and two components take some seconds.
    """
    if not isinstance(model, GPB2M) or not model.is_fitted:
        raise InputError("check_posterior needs a fitted GPB2M.")
    if len(model.kernel.anchor_rows) < len(model.labels):
        raise InputError("check_posterior needs a model without inducing rows. Raise n_inducing.")
    if (unknowns := len(model.mixture.a) * sum(model.labels.shape)) > MAX_UNKNOWNS:
        raise InputError(
            f"Sampling is for small problems: components × (rows + labels) is {unknowns:,}, and the limit is "
            f"{MAX_UNKNOWNS:,}. Use fewer rows or components."
        )
    if isinstance(model.head, LabelHead) and not model.head.prior_means.numel():
        raise InputError("This model was fitted by an earlier release, with other priors. Fit it again to check it.")
    variational = model.predict_proba(x).cpu().double()
    model = copy.deepcopy(model).to("cpu", torch.float64)
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(seed)
        new = model.inputs(as_rows(x).matched(int(model.n_features), model.columns))
        sampler = _Sampler(model, new.points, n_samples)
        sampled = sampler.mixtures()
        if isinstance(model.head, LabelHead):
            sampled = model.head.probabilities(sampled, new, model.groups, sampler.label_coefficients(model.head, new))
    return PosteriorCheck(variational, sampled)


class _Sampler:
    """Each Gaussian process is f = offset + √s · factor · white, with standard normal white noise."""

    def __init__(self, model: GPB2M, new: Points, n_samples: int) -> None:
        self.model, self.n_samples = model, n_samples
        gram, self.cross = model.kernel.gram(), model.kernel(new)
        self.factor = torch.linalg.cholesky(gram + 1e-5 * torch.eye(len(gram)))
        # f at the new rows, given f at the labelled ones.
        self.projection = torch.linalg.solve_triangular(self.factor, self.cross.T, upper=False).T  # (M, N)
        self.spread = (model.kernel.diagonal(new) - self.projection.square().sum(1)).clamp(min=0).sqrt()[:, None]

    def mixtures(self) -> Tensor:
        """Their mean predictive probabilities, (M, L). z is summed out."""
        mixture, solver, y = self.model.mixture, self.model.gate.solver, self.model.labels
        present, absent = present_and_absent(y)
        by_mixture = mixture.n_mixtures, -1

        def generative_model() -> None:
            white = pyro.sample("white", Normal(torch.zeros_like(solver.mean), 1).to_event(2))
            theta = pyro.sample("theta", Beta(mixture.prior_a, mixture.prior_b).expand(mixture.a.shape).to_event(2))
            log_sigmoid = logsigmoid(solver.offset + solver.scale.sqrt() * (self.factor @ white))
            log_pi = log_sigmoid.unflatten(1, by_mixture).log_softmax(-1)
            log_chance = present @ theta.log().T + absent @ (-theta).log1p().T
            pyro.factor("y", (log_pi + log_chance.unflatten(1, by_mixture)).logsumexp(-1).sum())

        samples, total = self._run(generative_model), y.new_zeros(len(self.cross), y.shape[1])
        for white, theta in zip(samples["white"], samples["theta"], strict=True):
            noise = self.projection @ white + self.spread * torch.randn(len(theta))
            total += logistic_softmax(solver.offset + solver.scale.sqrt() * noise, mixture.n_mixtures) @ theta
        return total / self.n_samples

    def label_coefficients(self, head: LabelHead, new: Inputs) -> Tensor:
        """What stands in for `head.coefficients`, from the posterior mean of the label-wise outputs, (N, L)."""
        y = self.model.labels
        (present, absent), offset = present_and_absent(y), head.prior_means
        deviation = head.label_variance(new) ** 0.5

        def generative_model() -> None:
            f = offset + deviation * (self.factor @ pyro.sample("white", Normal(torch.zeros_like(y), 1).to_event(2)))
            pyro.factor("y", (present * logsigmoid(f) + absent * logsigmoid(-f)).sum())

        white = self._run(generative_model)["white"].mean(0)
        return deviation * torch.linalg.solve_triangular(self.factor.T, white, upper=True)

    @torch.enable_grad()
    def _run(self, generative_model: Callable[[], None]) -> dict[str, Tensor]:
        sampler = NUTS(generative_model, max_tree_depth=7)
        chain = MCMC(sampler, self.n_samples, warmup_steps=self.n_samples // 2, disable_progbar=True)
        chain.run()
        return chain.get_samples()
