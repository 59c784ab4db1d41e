"""The baseline that every strategy has to beat."""

import numpy as np

from b2m_torch.strategies.base import State, Strategy


class RandomRows(Strategy):
    name = "random"
    reads_the_pool = False

    def select(self, state: State, n: int) -> np.ndarray:
        return state.random(n)
