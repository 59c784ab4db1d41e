"""What the searches for kernel parameters have in common."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

Objective: TypeAlias = Callable[[np.ndarray], float]  # of a point (P,); to be maximised, and −∞ where undefined


class Box(NamedTuple):
    """Where a search starts, and its bounds. Each (P,)."""

    start: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    def holds(self, point: np.ndarray) -> bool:
        return bool(((self.lower <= point) & (point <= self.upper)).all())
