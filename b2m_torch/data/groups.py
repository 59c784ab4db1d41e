"""Groups of labels of which exactly one applies, as lists of the labels' positions."""

from collections.abc import Iterable
from typing import TypeAlias

import torch
from torch import Tensor

from b2m_torch.errors import InputError

Groups: TypeAlias = list[list[int]]


def checked_groups(groups: Iterable[Iterable[int]], n_labels: int) -> Groups:
    try:
        found = [sorted(range(n_labels).index(label) for label in group) for group in groups]
    except (TypeError, ValueError):
        raise InputError(f"groups must be lists of labels' positions, from 0 to {n_labels - 1}.") from None
    if len({label for group in found for label in group}) < sum(map(len, found)) or any(
        len(group) < 2 for group in found
    ):
        raise InputError("A group needs at least two labels, and no label can be in two groups.")
    return found


def with_rivals_absent(y: Tensor, groups: Groups) -> Tensor:
    """Labels (N, L) in which a group's one label says that its others are absent."""
    y = y.clone()
    for group in groups:
        n_present, is_refused = (y[:, group] == 1).sum(1), (y[:, group] == 0).all(1)
        if len(rows := ((n_present > 1) | is_refused).nonzero()):
            raise InputError(f"Row {int(rows[0])} has {int(n_present[rows[0]])} labels of the group {group}, not one.")
        y[:, group] = torch.where(n_present[:, None] == 1, y[:, group].nan_to_num(0.0), y[:, group])
    return y


def is_grouped(groups: Groups, like: Tensor) -> Tensor:
    """(L,), for a tensor (..., L)."""
    members = torch.tensor([label for group in groups for label in group], device=like.device)
    return torch.isin(torch.arange(like.shape[-1], device=like.device), members)


def link(logits: Tensor, groups: Groups) -> Tensor:
    """Probabilities (..., L): a softmax within each group, and elsewhere a sigmoid."""
    p = logits.sigmoid()
    for group in groups:
        p[..., group] = logits[..., group].softmax(-1)
    return p


def normalised(p: Tensor, groups: Groups) -> Tensor:
    """Probabilities (M, L) that sum to 1 in each group."""
    p = p.clone() if groups else p
    for group in groups:
        part = p[:, group].clamp(min=1e-12)
        p[:, group] = part / part.sum(1, keepdim=True)
    return p


def with_one_of_each(is_given: Tensor, p: Tensor, groups: Groups) -> Tensor:
    """Decisions (M, L) in which each group has its likeliest label alone."""
    is_given = is_given.clone()
    for group in groups:
        is_given[:, group] = p[:, group].argmax(1, keepdim=True) == torch.arange(len(group), device=p.device)
    return is_given
