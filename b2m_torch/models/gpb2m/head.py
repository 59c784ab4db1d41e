"""From the mixture to the labels."""

from torch import Tensor

from b2m_torch._utils.stateful import Stateful
from b2m_torch.features.covariance import Points
from b2m_torch.models.gpb2m.inference import Inference
from b2m_torch.prediction import Prediction


class MixtureHead(Stateful):
    """The paper's: the mixture's prediction stands. Other heads also see the rows x and k(x, Z), (M, Z)."""

    def fit(self, factors: Inference, x: Points, y: Tensor, n_steps: int) -> None:
        pass

    def probabilities(self, of_mixture: Tensor, x: Points, cross: Tensor) -> Tensor:
        """p, (M, L)."""
        return of_mixture

    def forward(self, of_mixture: Prediction, x: Points, cross: Tensor) -> Prediction:
        return of_mixture
