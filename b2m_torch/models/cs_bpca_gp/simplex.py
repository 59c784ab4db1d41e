"""S-OPT: the simplex search of the CS-BPCA-GP supplement. Unlike Nelder and Mead's, it never shrinks all vertices."""

import math
from dataclasses import dataclass

import numpy as np

from b2m_torch.models.cs_bpca_gp.objective import Box, Objective

MAX_STEPS = 300
TOLERANCE = 1e-6  # on the difference between the best and the worst vertex


@dataclass(frozen=True)
class Simplex:
    reflection: float = 1.0  # β
    expansion: float = 1.0  # γ
    contraction: float = 0.5  # λ

    def maximise(self, objective: Objective, box: Box) -> np.ndarray:
        """The best vertex, from a simplex with unit edges at the start. Points outside the box are rejected."""

        def inside(point: np.ndarray) -> float:
            return objective(point) if box.holds(point) else -math.inf

        vertices = np.vstack([box.start, box.start + np.eye(len(box.start))])
        values = np.array([inside(vertex) for vertex in vertices])
        for _ in range(MAX_STEPS):
            if values.min() >= values.max() - TOLERANCE:
                break
            worst = values.argmin()
            vertices[worst], values[worst] = self.replacement(inside, vertices, values)
        return vertices[values.argmax()]

    def replacement(self, objective: Objective, vertices: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, float]:
        """The point that replaces the worst of the vertices (P + 1, P), and its value."""
        order = values.argsort(kind="stable")
        worst, centroid = vertices[order[0]], vertices[order[1:]].mean(0)
        reflected = centroid + self.reflection * (centroid - worst)
        value = objective(reflected)
        if value > values[order[-1]]:
            expanded = reflected + self.expansion * (reflected - centroid)
            expanded_value = objective(expanded)
            return (expanded, expanded_value) if expanded_value > value else (reflected, value)
        if value > values[order[1]]:
            return reflected, value
        better = reflected if value > values[order[0]] else worst
        contracted = self.contraction * better + (1 - self.contraction) * centroid
        return contracted, objective(contracted)
