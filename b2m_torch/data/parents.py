"""Tags that imply others."""

import numpy as np


def with_parents(values: np.ndarray, parents: dict[int, int]) -> np.ndarray:
    """Probabilities or decisions, (M, L), in which no tag is above its parent."""
    values = values.copy()
    for _ in parents:  # each pass climbs a generation
        for tag, parent in parents.items():
            values[:, parent] = np.maximum(values[:, parent], values[:, tag])
    return values


def implied_labels(y: np.ndarray, parents: dict[int, int]) -> np.ndarray:
    """Labels in which a tag that is present makes its parent present, whatever was said of that."""
    return np.where(with_parents(y == 1, parents), 1, y)
