"""What one Gaussian process for each label adds to the mixtures."""

import math

import torch
from torch import Tensor

from b2m_torch._utils.linalg import take_columns
from b2m_torch._utils.stateful import Stateful
from b2m_torch.features.evidence import standardised
from b2m_torch.features.hyperparameters import Recipe
from b2m_torch.features.relevance import keywords

N_KEYWORDS = 3


class LabelWise(Stateful):
    """logit p_l = (1 − share) logit(mixture's p_l) + share (f_l + Σ_j (f_j − offset_j) coupling_jl) + keyword_l(x).

    keyword_l is the largest effect among the label's keywords that the row has. It catches a word that gives a label
    away, which a kernel shared by all labels dilutes.
    """

    share: Tensor
    offset: Tensor  # logit r, (L,)
    coupling: Tensor  # (L, L)
    keyword_columns: Tensor  # (3, L); empty unless the features are counts
    keyword_effects: Tensor  # (3, L)
    mean_effect: Tensor  # over the labelled rows, (L,)

    def __init__(self) -> None:
        super().__init__("share", "offset", "coupling", "keyword_effects", "mean_effect", integers=("keyword_columns",))

    def fit(self, x: Tensor, y: Tensor, offset: Tensor, recipe: Recipe) -> None:
        """For prepared features (N, D) and labels (N, L)."""
        z = standardised(y)
        correlation = (z.T @ z / len(y)).fill_diagonal_(0)
        correlation = torch.nn.functional.softshrink(correlation, 1 / math.sqrt(len(y)))  # less one standard error
        coupling = recipe.coupling * correlation / (1 + correlation.abs().sum(0)).sqrt()
        self.store(share=torch.tensor(recipe.label_share), offset=offset, coupling=coupling)
        if x.is_sparse:
            columns, effects = keywords(x, y, N_KEYWORDS)
            self.store(keyword_columns=columns, keyword_effects=recipe.keyword_weight * effects)
            self.store(mean_effect=self._keyword_effect(x).mean(0))

    def forward(self, x: Tensor, f: Tensor, mixture_probabilities: Tensor) -> Tensor:
        """p, (M, L), from prepared features (M, D), and the label-wise means and the mixtures' p, each (M, L)."""
        logit = torch.lerp(mixture_probabilities.logit(1e-7), f + (f - self.offset) @ self.coupling, self.share)
        if x.is_sparse:
            logit += self._keyword_effect(x) - self.mean_effect
        return logit.sigmoid()

    def _keyword_effect(self, x: Tensor) -> Tensor:
        columns, places = self.keyword_columns.unique(return_inverse=True)
        return ((take_columns(x, columns) != 0)[:, places] * self.keyword_effects).amax(1)
