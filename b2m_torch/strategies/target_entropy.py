"""The criterion of the CS-BPCA-GP paper."""

from dataclasses import dataclass

from torch import Tensor

from b2m_torch.strategies.base import State, TopScores


@dataclass(kw_only=True)
class TargetEntropy(TopScores):
    """Picks the rows with the highest Σ_g ln v_g, and random rows before any labels.

    v_g is the predictive variance of the model's Gaussian-process target g, from its method `target_variances`. Up to
    constants, the sum is the joint entropy of independent targets.
    """

    name = "target_entropy"

    def scores(self, state: State) -> Tensor:
        return state.over_candidates(
            lambda rows: state.model.target_variances(state.features(rows)).detach().double().log().sum(1)
        )
