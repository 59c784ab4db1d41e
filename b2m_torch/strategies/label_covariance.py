"""The criterion of the GP-B²M paper."""

from dataclasses import dataclass

from torch import Tensor

from b2m_torch._utils.options import NonNegative
from b2m_torch.prediction import Prediction
from b2m_torch.strategies.base import State, TopScores


@dataclass(kw_only=True)
class LabelCovariance(TopScores):
    """Picks the rows with the highest ln det Cov[y | x] + η Σ_k Var[π_k] / K, and random rows before any labels.

    Var[π] is orders of magnitude below the spread of the first term, so an η that matters is large.
    """

    name = "label_covariance"
    eta: NonNegative = 0.0

    def scores(self, state: State) -> Tensor:
        return state.score(self.score)

    def score(self, prediction: Prediction) -> Tensor:
        """(M,)."""
        return prediction.log_det_covariance() + self.eta * prediction.weight_variance.mean(1)
