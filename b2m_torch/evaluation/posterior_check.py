"""A check of the variational fit against Pyro's NUTS sampler, on the same generative model."""

from dataclasses import dataclass
from typing import Any

import pyro
import torch
from pyro.distributions import Beta, Normal
from pyro.infer import MCMC, NUTS
from torch import Tensor
from torch.nn.functional import logsigmoid

from b2m_torch._utils.options import random_seed, whole_number
from b2m_torch.data.labels import present_and_absent
from b2m_torch.data.loaders import as_rows
from b2m_torch.errors import InputError
from b2m_torch.features.kernel import covariance, prior_variance
from b2m_torch.models.gpb2m.model import GPB2M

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


def check_posterior(model: GPB2M, x: Any, *, n_samples: int = 300, seed: int = 0) -> PosteriorCheck:
    """Predict the rows x with a fitted model, and by sampling the exact posterior of its labelled rows.

    The sampler takes the model's kernel, priors and number of components. Probabilities are compared, not parameters,
    since components can swap names. Twenty rows and two components take some seconds.
    """
    if not isinstance(model, GPB2M) or not model.is_fitted:
        raise InputError("check_posterior needs a fitted GPB2M.")
    if model.settings.n_mixtures > 1 or model.settings.label_wise:
        raise InputError("check_posterior samples one mixture. Use GPB2M.paper(), or n_mixtures=1, label_wise=False.")
    if len(model.gate.rows) < len(model.labels):
        raise InputError("check_posterior needs a model without inducing rows. Raise n_inducing.")
    n_samples, seed = whole_number("n_samples", n_samples, minimum=10), random_seed(seed)
    if (unknowns := len(model.mixture.a) * sum(model.labels.shape)) > MAX_UNKNOWNS:
        raise InputError(
            f"Sampling is for small problems: components × (rows + labels) is {unknowns:,}, and the limit is "
            f"{MAX_UNKNOWNS:,}. Use fewer rows or components."
        )
    rows = as_rows(x).matched(int(model.n_features), model.columns)
    gate, new = model.gate, model.embedding(rows)
    gram, cross, prior, offset, scale, a, b, y = (
        tensor.cpu().double()
        for tensor in (
            gate.gram(),
            covariance(gate.kernel, new, gate.points),
            prior_variance(gate.kernel, new),
            gate.solver.offset,
            gate.solver.scale,
            model.mixture.prior_a,
            model.mixture.prior_b,
            model.labels,
        )
    )
    factor = torch.linalg.cholesky(gram + 1e-5 * torch.eye(len(gram)))
    present, absent = present_and_absent(y)

    def generative_model() -> None:
        """f = offset + √s · factor · white, and z is summed out."""
        white = pyro.sample("white", Normal(y.new_zeros(len(y), len(offset)), 1).to_event(2))
        theta = pyro.sample("theta", Beta(a, b).expand([len(offset), len(a)]).to_event(2))
        log_pi = logsigmoid(offset + scale.sqrt() * (factor @ white)).log_softmax(-1)
        pyro.factor("y", (log_pi + present @ theta.log().T + absent @ (-theta).log1p().T).logsumexp(-1).sum())

    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        chain = MCMC(NUTS(generative_model), n_samples, warmup_steps=n_samples // 2, disable_progbar=True)
        chain.run()
        samples = chain.get_samples()
        # f at the new rows, given each sample of f at the labelled ones.
        projection = torch.linalg.solve_triangular(factor, cross.T, upper=False).T  # (M, N)
        spread = (prior - projection.square().sum(1)).clamp(min=0).sqrt()[:, None]
        sampled = y.new_zeros(len(cross), len(a))
        for white, theta in zip(samples["white"], samples["theta"], strict=True):
            f = offset + scale.sqrt() * (projection @ white + spread * torch.randn(len(offset)))
            sampled += logsigmoid(f).softmax(-1) @ theta / n_samples
    return PosteriorCheck(model.predict_proba(rows).cpu().double(), sampled)
