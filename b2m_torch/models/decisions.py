"""From probabilities to tags."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from b2m_torch.errors import listed, note

# The weight of macro F1 in each goal. Micro F1 has the rest.
GOALS = {"f1": 0.5, "micro_f1": 0.0, "macro_f1": 1.0}
STEPS = 8
FEW_UNLABELLED = 100
GAP = 1e-4  # from any row's probability, so that rounding cannot put copies of a row on either side
LEAST_FROM_HINTS = 0.25  # above any label's probability where its hints say nothing


def f1_thresholds(p: Tensor, macro_weight: float) -> Tensor:
    """(L,) thresholds for the highest expected F1, if labels come up with the probabilities p, (M, L).

    F1 = 2 · hits / size, where size = tags given + true positives. Each label tags its k likeliest rows. Micro F1 ties
    the labels together, so each step takes it as linear in a label's hits and size, and lets all labels choose k again.
    """
    ranked = p.sort(0, descending=True).values
    hits = pad(ranked.cumsum(0), (0, 0, 1, 0))  # (M + 1, L), for k = 0 to M
    size = (torch.arange(len(hits), device=p.device)[:, None] + hits[-1]).clamp(min=1e-6)
    label_f1 = 2 * hits / size
    micro_weight, macro_weight = 1 - macro_weight, macro_weight / p.shape[1]

    k = label_f1.argmax(0, keepdim=True)
    for _ in range(STEPS):
        total_size = size.gather(0, k).sum()
        micro_f1 = 2 * hits.gather(0, k).sum() / total_size
        gain = macro_weight * label_f1 + micro_weight * (2 * hits - micro_f1 * size) / total_size
        k = gain.argmax(0, keepdim=True)

    # Any value between the last tagged row and the next will do. One more tag pays if its p is above half the F1.
    micro, macro = micro_weight / total_size, macro_weight / size.gather(0, k)
    break_even = (micro * micro_f1 + macro * label_f1.gather(0, k)) / (micro + macro) / 2
    edges = pad(pad(ranked, (0, 0, 1, 0), value=1), (0, 0, 0, 1))
    return (
        torch.minimum(break_even, edges.gather(0, k) * (1 - GAP))
        .maximum(edges.gather(0, k + 1) * (1 + GAP))[0]
        .clamp(max=1 - 1e-6)
    )


def threshold_rows(is_labelled: np.ndarray, *, is_steered: bool) -> np.ndarray | None:
    """The positions in a sample of the pool, (M,), that are like new rows. None says that they are too few."""
    if np.count_nonzero(~is_labelled) < FEW_UNLABELLED:
        return None
    # Where labelled rows were sought out, the others lack a label's clearest cases, and would set a low bar.
    return np.flatnonzero(~is_labelled | is_steered)


def goal_thresholds(p: Tensor, y: Tensor, *, has_hints: bool) -> Tensor:
    """(goals, L), from the probabilities of rows like new ones, (M, L), and the answers, (N, L)."""
    return with_evidence(torch.stack([f1_thresholds(p, weight) for weight in GOALS.values()]), y, has_hints=has_hints)


def with_evidence(thresholds: Tensor, y: Tensor, *, has_hints: bool) -> Tensor:
    """Thresholds (..., L) that do not spread a label which the answers y, (N, L), have not shown both ways.

    F1 would give such a label to many rows, on no grounds. It goes to nobody, or only where its hints are strong.
    """
    has_examples, has_counter_examples = (y == 1).any(0), (y == 0).any(0)
    least = torch.where(has_examples, 0.5, LEAST_FROM_HINTS) if has_hints else torch.ones_like(thresholds)
    return torch.where(has_examples & has_counter_examples, thresholds, thresholds.maximum(least))


def note_missing_evidence(y: np.ndarray, names: Sequence[str] | None = None) -> None:
    for what, value in (("an example", 1), ("a counter-example", 0)):
        if lacking := [
            str(names[label] if names else label) for label in np.flatnonzero(~(y == value).any(0)).tolist()
        ]:
            note(f"No answer is {what} of {listed(lacking)}, so only a strong hint gives such a tag.")
