"""Models and strategies as a user writes them. Other processes import them from here."""

import os
import random
import signal
import time
from pathlib import Path

import numpy as np
import torch

from b2m_torch import Prediction


class MeanLabels:
    def __init__(self, smoothing=1.0):
        self.smoothing = smoothing

    def fit(self, x, y, *, unlabeled=None):
        self.rates = (y.sum(0) + self.smoothing) / (len(y) + 2 * self.smoothing)

    def __call__(self, x):
        return Prediction.independent(self.rates.expand(x.shape[0], -1))


class Diverges(MeanLabels):
    def fit(self, x, y, *, unlabeled=None):
        torch.linalg.cholesky(-torch.eye(2))


class Network(torch.nn.Module):
    """It draws from every global generator, and its output has gradients."""

    def __init__(self, n_features, n_labels, hidden=8):
        super().__init__()
        layers = torch.nn.Linear(n_features, hidden), torch.nn.Dropout(0.1), torch.nn.Linear(hidden, n_labels)
        self.layers = torch.nn.Sequential(*layers)

    def fit(self, x, y, *, unlabeled=None):
        optimizer = torch.optim.SGD(self.parameters(), lr=random.uniform(0.05, 0.1))
        for rows in np.random.randint(len(y), size=(10, 8)):
            optimizer.zero_grad()
            self(x[rows]).log_prob(y[rows]).mean().neg().backward()
            optimizer.step()

    def forward(self, x):
        x = torch.as_tensor(x.toarray() if hasattr(x, "toarray") else x, dtype=torch.float32)
        return Prediction.independent(self.layers(x).sigmoid())


def brier(y, p):
    return np.square(y - p).mean()


class FirstRows:
    def select(self, state, n):
        return sorted(state.candidates)[:n]


class KillsItsProcess(FirstRows):
    """Every time, or only if it is the first to make the file `once`."""

    def __init__(self, once=None):
        self.once = once

    def select(self, state, n):
        if self.once is None or not Path(self.once).exists():
            if self.once is not None:
                Path(self.once).touch()
            os.kill(os.getpid(), signal.SIGKILL)
            time.sleep(10)
        return super().select(state, n)
