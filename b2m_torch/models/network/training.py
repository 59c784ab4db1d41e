"""The default way to train a classifier on few labelled rows."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.optim.lr_scheduler import LambdaLR
from torch.utils.data import DataLoader

from b2m_torch.errors import InputError
from b2m_torch.models.network.classifier import Classifier

FEWEST_STEPS = 400
FEWEST_EPOCHS = 20
FASTEST_RATE = 0.01
SMALL_NETWORK = 20_000  # parameters; up to here a network gets the fastest rate
WEIGHT_DECAY = 0.05
WARM_UP = 0.05  # of the steps
COOL_DOWN = 0.3

MakeOptimiser = Callable[[list[nn.Parameter]], torch.optim.Optimizer]


class ShuffledBatches:
    """Each pass gives all N positions in a new order, in batches of nearly one size."""

    def __init__(self, n_rows: int, batch_size: int, seed: int) -> None:
        self.n_rows = n_rows
        self.n_batches = min(math.ceil(n_rows / batch_size), max(n_rows // 2, 1))  # a batch norm needs two rows
        self.generator = np.random.default_rng(seed)

    def __len__(self) -> int:
        return self.n_batches

    def __iter__(self) -> Iterator[np.ndarray]:
        order = self.generator.permutation(max(self.n_rows, 2)) % self.n_rows
        return iter(np.array_split(order, self.n_batches))


def trainable(module: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


def rate_for(network: nn.Module) -> float:
    """0.01 for a small CNN, 1e-3 for a wide MLP, 1e-4 for a ResNet and 2e-5 for BERT, as is usual for each."""
    n_parameters = sum(parameter.numel() for parameter in trainable(network))
    return FASTEST_RATE * (SMALL_NETWORK / max(n_parameters, SMALL_NETWORK)) ** (2 / 3)


@dataclass(frozen=True)
class Training:
    """AdamW, or the user's optimiser, with a rate that rises, stays and falls to 0."""

    n_steps: int | None = None
    learning_rate: float | None = None
    optimiser: MakeOptimiser | None = None

    def __call__(self, classifier: Classifier, loader: DataLoader) -> None:
        n_steps = self.n_steps or max(FEWEST_STEPS, FEWEST_EPOCHS * len(loader))
        optimiser = self._optimiser(classifier)
        schedule = LambdaLR(optimiser, lambda step: _share_of_rate((step + 0.5) / n_steps))
        batches = itertools.chain.from_iterable(itertools.repeat(loader))
        for inputs, labels in itertools.islice(batches, n_steps):
            optimiser.zero_grad()
            classifier.loss(inputs, labels).backward()
            optimiser.step()
            schedule.step()

    def _optimiser(self, classifier: Classifier) -> torch.optim.Optimizer:
        if self.optimiser is not None:
            optimiser = self.optimiser(trainable(classifier))
            if not isinstance(optimiser, torch.optim.Optimizer):
                raise InputError(f"optimiser must return a torch optimiser, not {optimiser!r}.")
            return optimiser
        rate = self.learning_rate or rate_for(classifier.network)
        layer_rate = math.sqrt(rate * max(rate, FASTEST_RATE))  # a new layer has further to go than a large network
        parts = [
            {"params": trainable(classifier.network), "lr": rate},
            {"params": trainable(classifier.layer), "lr": layer_rate},
        ]
        return torch.optim.AdamW(parts, weight_decay=WEIGHT_DECAY, foreach=True)


def _share_of_rate(progress: float) -> float:
    return max(min(progress / WARM_UP, 1.0, (1 - progress) / COOL_DOWN), 0.0)
