"""A network under a linear layer, which is what a round trains."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from b2m_torch.data.groups import Groups, is_grouped
from b2m_torch.models.network.calling import as_arguments, checked_features, moved

Augment = Callable[[Any], Any]


def features_of(network: nn.Module, inputs: Any, like: Tensor, augment: Augment | None = None) -> Tensor:
    """(B, D), computed on the device and in the dtype of `like`."""
    arguments, are_keywords = as_arguments(network, inputs)
    arguments = moved(arguments, like)
    if augment is not None and are_keywords and len(arguments) == 1:
        arguments = {name: augment(value) for name, value in arguments.items()}
    elif augment is not None:
        arguments = augment(arguments)
    output = network(**arguments) if are_keywords and isinstance(arguments, Mapping) else network(arguments)
    return checked_features(output)


class Classifier(nn.Module):
    """A batch's inputs give logits, (B, L). In training mode the inputs are augmented first."""

    def __init__(self, network: nn.Module, layer: nn.Linear, groups: Groups, augment: Augment | None = None) -> None:
        super().__init__()
        self.network = network
        self.layer = layer
        self.groups = groups
        self.augment = augment

    def forward(self, inputs: Any) -> Tensor:
        augment = self.augment if self.training else None
        return self.layer(features_of(self.network, inputs, self.layer.weight, augment))

    def loss(self, inputs: Any, labels: Tensor) -> Tensor:
        """The log loss per label, for labels (B, L). Unknown ones (NaN) are left out, and a group is one choice."""
        logits = self(inputs).float()
        labels = labels.to(logits)
        losses = binary_cross_entropy_with_logits(logits, labels.nan_to_num(0.0), reduction="none")
        counts = ~labels.isnan()
        if self.groups:
            counts &= ~is_grouped(self.groups, labels)
        total = (losses * counts).sum()
        for group in self.groups:  # −ln of the chance that it is one of the labels that have not been ruled out
            log_p = logits[:, group].log_softmax(1)
            total = total - log_p.masked_fill(labels[:, group] == 0, -torch.inf).logsumexp(1).sum()
        return total / labels.numel()

    def train(self, mode: bool = True) -> Self:
        """A frozen part stays in evaluation mode, or its batch norms would go on changing."""
        super().train(mode)
        for module in self.network.modules():
            frozen = [not parameter.requires_grad for parameter in module.parameters()]
            if frozen and all(frozen):
                module.eval()
        return self
