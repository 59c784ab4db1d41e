"""The size of a natural-gradient step. docs/model.md has the derivation."""

from typing import NamedTuple

from b2m_torch._utils.options import Count, Probability, check
from b2m_torch.errors import InputError


class Step(NamedTuple):
    """In natural parameters: new − prior = keep · (old − prior) + weight · the batch's statistics."""

    keep: float = 0.0
    weight: float = 1.0

    @classmethod
    def of(cls, batch_rows: int, n_rows: int | None, step_size: float) -> "Step":
        """1 − ρ and ρ N / B (Hoffman et al., 2013)."""
        rho = check("step_size", step_size, Probability)
        return cls(1 - rho, rho * times_in_the_set(batch_rows, n_rows))


def times_in_the_set(batch_rows: int, n_rows: int | None) -> float:
    """N / B. With no N, the batch is the whole set."""
    if not batch_rows:
        raise InputError("A batch needs at least one row.")
    if n_rows is not None and check("n_rows", n_rows, Count) < batch_rows:
        raise InputError(f"n_rows is the size of the whole set, so it cannot be {n_rows} for a batch of {batch_rows}.")
    return (n_rows or batch_rows) / batch_rows
