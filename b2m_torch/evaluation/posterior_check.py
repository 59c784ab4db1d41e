"""A check of the variational fit against Pyro's NUTS sampler, on the same generative model."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from pydantic import Field
from pyro.infer import MCMC, NUTS
from pyro.ops.stats import effective_sample_size, split_gelman_rubin
from torch import Tensor
from torch.nn.functional import logsigmoid

from b2m_torch._utils.options import Count, Seed, checked
from b2m_torch.data.groups import normalised
from b2m_torch.data.labels import present_and_absent
from b2m_torch.data.loaders import as_rows, as_training_data
from b2m_torch.errors import InputError, note
from b2m_torch.features.covariance import Points
from b2m_torch.models.default.label_head import LabelHead
from b2m_torch.models.gpb2m.head import Inputs
from b2m_torch.models.gpb2m.model import GPB2M
from b2m_torch.models.gpb2m.weighting import logistic_softmax

MAX_UNKNOWNS = 2000
MOST_R_HAT, FEWEST_SAMPLES = 1.05, 100


@dataclass(frozen=True)
class PosteriorCheck:
    """Each is (M, L)."""

    variational: Tensor  # predictive probabilities
    sampled: Tensor  # the same by NUTS
    r_hat: Tensor  # of each probability, over the halves of all chains
    effective_samples: Tensor
    sampling_error: Tensor  # the standard error of `sampled`

    @property
    def mean_difference(self) -> float:
        return float((self.variational - self.sampled).abs().mean())

    @property
    def max_difference(self) -> float:
        return float((self.variational - self.sampled).abs().max())

    @property
    def has_converged(self) -> bool:
        return bool(self.r_hat.max() < MOST_R_HAT and self.effective_samples.min() >= FEWEST_SAMPLES)

    def __str__(self) -> str:
        verdict = (
            "The sampler has converged" if self.has_converged else "The sampler has not converged, so raise n_samples"
        )
        return (
            f"{verdict}: R-hat is at most {self.r_hat.max():.3f}, with at least {self.effective_samples.min():.0f} "
            f"effective samples. The fit differs from it by {self.mean_difference:.3f} on average, and by at most "
            f"{self.max_difference:.3f}, where the sampler's own error is up to {self.sampling_error.max():.3f}."
        )


@checked
def check_posterior(
    model: GPB2M,
    x: Any,
    *,
    labelled: tuple[Any, Any] | None = None,
    n_samples: Annotated[Count, Field(ge=10)] = 300,
    n_chains: Annotated[Count, Field(ge=2)] = 4,
    seed: Seed = 0,
) -> PosteriorCheck:
    """Predict the rows x with a fitted model, and by sampling the exact posterior of its labelled rows.

    The sampler takes the model's kernel, priors and number of components. Probabilities are compared, not parameters,
    since components can swap names. Each draw of the mixtures and the label-wise outputs goes through the model's own
    blend. Twenty rows and two components take some seconds. It warns if the sampler has not converged.

    Args:
        labelled: the features and labels that it learned from, if it has inducing rows or came from a stream.
        n_samples: in each chain.
    """
    if not isinstance(model, GPB2M) or not model.is_fitted:
        raise InputError("check_posterior needs a fitted GPB2M.")
    if labelled is None and (len(model.kernel.anchor_rows) < len(model.labels) or model.stream.has_begun):
        raise InputError("This model has inducing rows, and has not kept the others. Pass labelled=(x, y).")
    variational = model.predict_proba(x).cpu().double()
    model = copy.deepcopy(model).to("cpu", torch.float64)
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(seed)
        new = model.inputs(as_rows(x).matched(int(model.n_features), model.columns))
        sampler = _Sampler(model, new, labelled, n_chains, n_samples)
        draws = sampler.mixtures()  # (chains, samples, M, L)
        if isinstance(head := model.head, LabelHead):
            pairs = zip(draws.flatten(0, 1), sampler.own_outputs(head).flatten(0, 1), strict=True)
            draws = torch.stack([head.probabilities(p, new, model.groups, own) for p, own in pairs]).view_as(draws)
        draws = normalised(draws.flatten(0, 2), model.groups).view_as(draws)
    n_effective = effective_sample_size(draws).nan_to_num(n_chains * n_samples).abs()  # NaN where all draws agree
    error = draws.std((0, 1)) / n_effective.sqrt()
    check = PosteriorCheck(
        variational, draws.mean((0, 1)), split_gelman_rubin(draws).nan_to_num(1.0), n_effective, error
    )
    if not check.has_converged:
        note(str(check))
    return check


class _Sampler:
    """Each Gaussian process is f = offset + √s · factor · white, with standard normal white noise.

    The chains start apart and run side by side, as one state of independent parts, which costs as much as one chain.
    """

    def __init__(
        self, model: GPB2M, new: Inputs, labelled: tuple[Any, Any] | None, n_chains: int, n_samples: int
    ) -> None:
        self.model, self.new, self.n_chains, self.n_samples = model, new, n_chains, n_samples
        rows, y = (None, model.labels) if labelled is None else as_training_data(*labelled)
        self.y = y.double()
        if (unknowns := len(model.mixture.a) * sum(y.shape)) > MAX_UNKNOWNS:
            raise InputError(
                f"Sampling is for small problems: components × (rows + labels) is {unknowns:,}, and the limit is "
                f"{MAX_UNKNOWNS:,}. Use fewer rows or components."
            )
        self.labelled = None if rows is None else model.inputs(rows.matched(int(model.n_features), model.columns))
        points: Points = model.kernel.anchors if self.labelled is None else self.labelled.points
        self.factor = torch.linalg.cholesky(model.kernel.gram(points) + 1e-5 * torch.eye(len(y)))
        # f at the new rows, given f at the labelled ones.
        self.projection = torch.linalg.solve_triangular(self.factor, model.kernel(new.points, points).T, upper=False).T
        self.spread = (model.kernel.diagonal(new.points) - self.projection.square().sum(1)).clamp(min=0).sqrt()[:, None]

    def mixtures(self) -> Tensor:
        """Draws of their predictive probabilities, (chains, samples, M, L). z is summed out, and θ is σ(logits)."""
        mixture, solver = self.model.mixture, self.model.gate.solver
        (present, absent), by_mixture = present_and_absent(self.y), (mixture.n_mixtures, -1)

        def log_density(white: Tensor, logits: Tensor) -> Tensor:
            log_theta, log_rest = logsigmoid(logits), logsigmoid(-logits)
            f = solver.offset + solver.scale.sqrt() * (self.factor @ white)
            log_pi = logsigmoid(f).unflatten(-1, by_mixture).log_softmax(-1)
            log_chance = (present @ log_theta.mT + absent @ log_rest.mT).unflatten(-1, by_mixture)
            log_prior = (mixture.prior_a * log_theta + mixture.prior_b * log_rest).sum() - white.square().sum() / 2
            return log_prior + (log_pi + log_chance).logsumexp(-1).sum()

        samples = self._run(log_density, white=(len(self.y), len(mixture.a)), logits=tuple(mixture.a.shape))
        f = solver.offset + solver.scale.sqrt() * self._at_new_rows(samples["white"])
        return logistic_softmax(f, mixture.n_mixtures) @ samples["logits"].sigmoid()

    def own_outputs(self, head: LabelHead) -> Tensor:
        """Draws of the labels' own outputs at the new rows, (chains, samples, M, L)."""
        offset = head.prior_means if self.labelled is None else head.prior_mean(self.labelled)
        if not offset.numel():
            raise InputError(
                "This model was fitted by an earlier release, with other priors. Fit it again to check it."
            )
        (present, absent), deviation = present_and_absent(self.y), head.label_variance(self.new) ** 0.5

        def log_density(white: Tensor) -> Tensor:
            f = offset + deviation * (self.factor @ white)
            return (present * logsigmoid(f) + absent * logsigmoid(-f)).sum() - white.square().sum() / 2

        return deviation * self._at_new_rows(self._run(log_density, white=tuple(self.y.shape))["white"])

    def _at_new_rows(self, white: Tensor) -> Tensor:
        mean = self.projection @ white
        return mean + self.spread * torch.randn_like(mean)

    @torch.enable_grad()
    def _run(self, log_density: Callable[..., Tensor], **shapes: tuple[int, ...]) -> dict[str, Tensor]:
        starts = {name: torch.randn(self.n_chains, *shape, dtype=torch.float64) for name, shape in shapes.items()}
        sampler = NUTS(potential_fn=lambda values: -log_density(**values), max_tree_depth=7)
        run = MCMC(sampler, self.n_samples, self.n_samples // 2, starts, disable_progbar=True)
        run.run()
        return {name: samples.transpose(0, 1) for name, samples in run.get_samples().items()}
