"""The numbers behind the pictures of a fitted model."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch

from b2m_torch.data.loaders import as_rows
from b2m_torch.data.rows import Rows
from b2m_torch.errors import InputError
from b2m_torch.learner import ActiveLearner
from b2m_torch.prediction import Prediction

MAX_ROWS = 500
MAX_COMPONENTS = 9
MAX_LABELS = 30
GRID_SIDE = 80
SCORED_ROWS = 2000


@dataclass(frozen=True)
class ModelSummary:
    """For the L' likeliest labels and the K' heaviest components, averaged over rows."""

    labels: np.ndarray  # their positions, (L',)
    shares: np.ndarray  # mean π, (K',)
    profiles: np.ndarray  # (K', L')
    correlation: np.ndarray  # of two labels over all rows, (L', L')
    residual_correlation: np.ndarray  # the same, given a row's features
    # For two features only:
    corners: np.ndarray | None = None  # lower left and upper right, (2, 2)
    gate: np.ndarray | None = None  # the heaviest component on a grid, and −1 if it is none of the K'
    labelled: np.ndarray | None = None  # (N, 2)
    scored: np.ndarray | None = None  # candidates' two features and their acquisition score, (M, 3)

    def plain(self) -> dict[str, Any]:
        return {name: value.round(5).tolist() for name, value in asdict(self).items() if value is not None}

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> "ModelSummary":
        return cls(**{name: np.array(value) for name, value in values.items()})


def summarise(source: Any, x: Any = None) -> ModelSummary:
    """Of a learner over its pool, or of a model over the rows x."""
    if not isinstance(source, ActiveLearner):
        if x is None:
            raise InputError("A model is drawn over some rows. Pass them as x.")
        return _of_model(source, as_rows(x))
    state = source._state(source.labelled)
    if state.model is None:
        raise InputError("There are no labels to draw a model from yet. Call teach first.")
    summary = _of_model(state.model, state.rows if x is None else as_rows(x))
    if summary.gate is None:
        return summary
    summary = replace(summary, labelled=state.rows[state.labelled].dense())
    if hasattr(source.strategy, "scores") and len(state.candidates):
        state = state.sampled(SCORED_ROWS)
        scores = source.strategy.scores(state).cpu().numpy()
        summary = replace(summary, scored=np.column_stack([state.rows[state.candidates].dense(), scores]))
    return summary


def _of_model(model: Any, rows: Rows) -> ModelSummary:
    prediction: Prediction = model(rows.sample(MAX_ROWS).unchecked())
    p = prediction.probabilities
    labels = p.mean(0).argsort(descending=True, stable=True)[:MAX_LABELS].sort().values
    prediction, p = prediction._of_labels(labels), p[:, labels]

    # Of several mixtures side by side, the first stands for all.
    n_mixtures = getattr(getattr(model, "mixture", None), "n_mixtures", 1)
    shown = slice(len(prediction.components) // n_mixtures or None)
    weights = prediction.weights[:, shown]
    own = prediction.weights[:, len(prediction.components) :, None].clamp(min=1e-30)
    profiles = torch.cat([prediction.components, (own * prediction.row_components).sum(0) / own.sum(0)])
    shares = weights.sum(0) / weights.sum()
    heaviest = shares.argsort(descending=True, stable=True)[:MAX_COMPONENTS]

    within = prediction.covariance().mean(0)
    between = (p - p.mean(0)).T @ (p - p.mean(0)) / len(p)
    parts = labels, shares[heaviest], profiles[heaviest], _correlation(within + between), _correlation(within)
    summary = ModelSummary(*(part.cpu().numpy() for part in parts))
    if rows.width != 2:
        return summary

    points = rows.sample(SCORED_ROWS).dense()
    corners = np.stack([points.min(0), points.max(0)])
    grid = np.stack(np.meshgrid(*np.linspace(corners[0], corners[1], GRID_SIDE).T), axis=-1).reshape(-1, 2)
    winners = model(Rows(grid, rows.columns).unchecked()).weights[:, shown].argmax(1)
    place = torch.full_like(shares, -1, dtype=torch.int64)
    place[heaviest] = torch.arange(len(heaviest), device=place.device)
    return replace(summary, corners=corners, gate=place[winners].view(GRID_SIDE, GRID_SIDE).cpu().numpy())


def _correlation(covariance: torch.Tensor) -> torch.Tensor:
    deviation = covariance.diagonal().sqrt()
    return covariance / deviation / deviation[:, None]
