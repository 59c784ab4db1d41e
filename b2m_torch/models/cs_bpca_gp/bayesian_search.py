"""B-OPT: Bayesian optimisation on a grid that follows the best point."""

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from b2m_torch.models.cs_bpca_gp.objective import Box, Objective

GRID = np.linspace(-0.6, 0.6, 20)  # offsets from the best point, on every axis
RANDOM_POINTS = 5
PROBES = 8
CANDIDATES = 500  # grid points at which the surrogate is asked, of the 20^P
CONFIDENCE = 1.96
TOLERANCE = 1e-4
PATIENCE = 3  # rounds: a single one can gain nothing by bad luck
MAX_ROUNDS = 20


def maximise(objective: Objective, box: Box, generator: np.random.Generator) -> np.ndarray:
    """The best point seen. The search ends when the last few rounds have gained less than the tolerance.

    A round evaluates a few random grid points, and then probes where a surrogate GP's upper bound is highest.
    """
    points, values = [box.start], [objective(box.start)]

    def evaluate(point: np.ndarray) -> None:
        if np.isfinite(value := objective(point)):
            points.append(point)
            values.append(value)

    def grid_points(n: int) -> np.ndarray:
        offsets = generator.choice(GRID, (n, len(box.start)))
        return (points[np.argmax(values)] + offsets).clip(box.lower, box.upper)

    best_before = []
    for _ in range(MAX_ROUNDS):
        best_before.append(max(values))
        for point in grid_points(RANDOM_POINTS):
            evaluate(point)
        for _ in range(PROBES):
            candidates = grid_points(CANDIDATES)
            evaluate(candidates[_upper_bounds(np.array(points), np.array(values), candidates).argmax()])
        if len(best_before) >= PATIENCE and max(values) - best_before[-PATIENCE] < TOLERANCE:
            break
    return points[np.argmax(values)]


def _upper_bounds(points: np.ndarray, values: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    # Only the last two rounds count: earlier values are far lower, and would set the surrogate's scale.
    recent = np.flatnonzero(np.isfinite(values))[-2 * (RANDOM_POINTS + PROBES) :]
    surrogate = GaussianProcessRegressor(RBF(np.ptp(GRID)), alpha=1e-4, optimizer=None, normalize_y=True)
    if len(recent):
        surrogate.fit(points[recent], values[recent])
    mean, deviation = surrogate.predict(candidates, return_std=True)
    return mean + CONFIDENCE * deviation
