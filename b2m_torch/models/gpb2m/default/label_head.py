"""What one Gaussian process for each label adds to the mixtures."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from b2m_torch._utils.linalg import take_columns
from b2m_torch.data.labels import label_rates
from b2m_torch.features.covariance import Points
from b2m_torch.features.evidence import standardised
from b2m_torch.features.relevance import keywords
from b2m_torch.models.gpb2m.default.one_vs_rest import OneVsRest
from b2m_torch.models.gpb2m.head import MixtureHead
from b2m_torch.models.gpb2m.inference import Inference
from b2m_torch.prediction import Prediction

N_KEYWORDS = 3


@dataclass(frozen=True)
class HeadHyperparameters:
    """Only a fit reads them. They may improve between releases, so what a prediction needs is stored in buffers."""

    label_variance: float = 16.0
    label_share: float = 0.5  # of each logit; the mixtures have the rest
    coupling: float = 0.3  # how much a label borrows from those it is correlated with
    keyword_weight: float = 0.35
    independent_weight: float = 0.1


class LabelHead(MixtureHead):
    """logit p_l = mixture_weight · logit(mixtures' p_l) + k(x, Z) coefficients_l + keyword_l(x) + intercept_l.

    keyword_l is the largest effect among the label's keywords that the row has. It catches a word that gives a label
    away, which a kernel shared by all labels dilutes.
    """

    hyperparameters = HeadHyperparameters()
    mixture_weight: Tensor
    coefficients: Tensor  # (Z, L)
    intercepts: Tensor  # (L,)
    keyword_columns: Tensor  # (3, L); empty unless the features are counts
    keyword_effects: Tensor  # (3, L)
    independent_weight: Tensor  # of the component with independent labels, which covers sets that no profile does

    def __init__(self) -> None:
        buffers = "mixture_weight", "coefficients", "intercepts", "keyword_effects", "independent_weight"
        super().__init__(*buffers, integers=("keyword_columns",))

    def fit(self, factors: Inference, x: Points, y: Tensor, n_steps: int) -> None:
        numbers, offset = self.hyperparameters, label_rates(y).logit()
        labels, sites = factors.gate.sibling(offset, torch.full_like(offset, numbers.label_variance)), OneVsRest()
        for _ in range(n_steps):
            sites.update(*labels.marginals)
            labels.update(*sites.sites(y), sites.max_step)

        z = standardised(y)
        correlation = (z.T @ z / len(y)).fill_diagonal_(0)
        correlation = torch.nn.functional.softshrink(correlation, 1 / math.sqrt(len(y)))  # less one standard error
        coupling = numbers.coupling * correlation / (1 + correlation.abs().sum(0)).sqrt()
        own, share = labels.solver.coefficients, numbers.label_share
        self.store(mixture_weight=torch.tensor(1 - share), coefficients=share * (own + own @ coupling))
        self.store(intercepts=share * offset, independent_weight=torch.tensor(numbers.independent_weight))
        if x.rows.is_sparse:
            columns, effects = keywords(x.rows, y, N_KEYWORDS)
            self.store(keyword_columns=columns, keyword_effects=numbers.keyword_weight * effects)
            self.store(intercepts=self.intercepts - self._keyword_effect(x.rows).mean(0))

    def probabilities(self, of_mixture: Tensor, x: Points, cross: Tensor) -> Tensor:
        return self.blend(of_mixture, x, cross @ self.coefficients)

    def blend(self, of_mixture: Tensor, x: Points, of_labels: Tensor) -> Tensor:
        logit = self.mixture_weight * of_mixture.logit(1e-7) + of_labels + self.intercepts
        return (logit + self._keyword_effect(x.rows) if x.rows.is_sparse else logit).sigmoid()

    def forward(self, of_mixture: Prediction, x: Points, cross: Tensor) -> Prediction:
        """The mixtures and one component with independent labels, moved to these marginals."""
        p, rest = of_mixture.probabilities, 1 - self.independent_weight
        return Prediction(
            torch.cat([rest * of_mixture.weights, self.independent_weight.expand(len(p), 1)], dim=1),
            of_mixture.components,
            row_components=p[:, None],
            weight_variance=pad(rest**2 * of_mixture.weight_variance, (0, 1)),
        ).with_probabilities(self.probabilities(p, x, cross))

    def _keyword_effect(self, x: Tensor) -> Tensor:
        columns, places = self.keyword_columns.unique(return_inverse=True)
        return ((take_columns(x, columns) != 0)[:, places] * self.keyword_effects).amax(1)
