"""A group of labels as one choice inside each of a mixture's K components, with a categorical distribution."""

from typing import NamedTuple

import torch
from torch import Tensor


class Choice(NamedTuple):
    """G labels of which at most one applies. Its outcomes are those labels and, unless it is whole, none of them."""

    labels: list[int]
    is_whole: bool = True  # False once some of the group's labels have been summed out

    def among(self, kept: list[int]) -> "Choice":
        """Its labels among these, by their places there."""
        places = [kept.index(label) for label in self.labels if label in kept]
        return Choice(places, self.is_whole and len(places) == len(self.labels))

    def outcomes(self, t: Tensor) -> Tensor:
        """Each outcome's chance or indicator, (..., O), from those of all labels, (..., L)."""
        own = t[..., self.labels]
        return own if self.is_whole else torch.cat([own, (1 - own.sum(-1, keepdim=True)).clamp(min=0)], dim=-1)

    def allowed(self, y: Tensor) -> Tensor:
        """Which outcomes agree with labels y (M, L) that may be unknown, (M, O)."""
        is_present = self.outcomes(y.nan_to_num(0.0)) == 1
        is_refused = torch.zeros_like(is_present)
        is_refused[:, : len(self.labels)] = y[:, self.labels] == 0
        n_present = (y[:, self.labels] == 1).sum(1, keepdim=True)
        return torch.where(n_present == 0, ~is_refused, is_present & (n_present == 1))

    def balanced(self, weights: Tensor, t: Tensor) -> Tensor:
        """Its labels' chances, (M, K, G), which sum to at most 1 in each component and keep their mean Σ_k π_k t_k.

        A component whose sum is above 1 is scaled down. What each label loses there goes to the components whose sum is
        below 1, in proportion to the room that they have. If the means sum to 1, that fills all of the room.
        """
        own, pi = t[..., self.labels], weights[..., None]
        total = own.sum(2, keepdim=True)
        kept = own / total.clamp(min=1)
        room = (1 - total).clamp(min=0)
        lost = (pi * (own - kept)).sum(1, keepdim=True)  # (M, 1, G)
        if self.is_whole:  # where nothing is lost, only rounding or a component with no weight has room
            lost = lost + torch.finfo(t.dtype).eps * (pi * own).sum(1, keepdim=True)
            return kept + room * lost / lost.sum(2, keepdim=True)
        all_room = (pi * room).sum(1, keepdim=True).maximum(lost.sum(2, keepdim=True))
        return kept + room * lost / all_room.clamp(min=torch.finfo(t.dtype).tiny)
