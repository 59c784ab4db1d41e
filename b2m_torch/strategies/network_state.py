"""What a strategy sees of a learner whose model is a network."""

import copy
from functools import cached_property

import numpy as np
import pandas as pd
from torch import Tensor

from b2m_torch.data.rows import Rows
from b2m_torch.features.kernel import RowKernel
from b2m_torch.prediction import Prediction
from b2m_torch.strategies.base import State


class NetworkState(State):
    """The rows are the network's features, and predictions come from those, so the pool is read once a round."""

    @cached_property
    def rows(self) -> Rows:
        return self._fitted_model().pool_rows(self._pool.examples)

    @property
    def kernel(self) -> RowKernel:
        return self._fitted_model().head.strategy_kernel()

    def predict(self, rows: np.ndarray) -> Prediction:
        return self.model.head(self.rows[rows])

    def probabilities(self, rows: np.ndarray) -> Tensor:
        return self.model.head.predict_proba(self.rows[rows])

    def without_copies(self) -> State:
        """Copies among items show only in their features."""
        keys = pd.Index(self.rows.keys[self.candidates])
        is_partly_labelled = np.isin(self.candidates, self.labelled)
        is_new = ~keys.duplicated() & ~keys.isin(self.rows.keys[self.labelled]) | is_partly_labelled
        is_new &= ~keys.isin(self.rows.keys[self.taken])
        state = copy.copy(self)
        state.candidates = self.candidates[is_new]
        return state
