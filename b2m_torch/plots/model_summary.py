"""The numbers behind the pictures of a fitted model."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch
from torch.nn.functional import pad

from b2m_torch._utils.linalg import unit_length
from b2m_torch.data.loaders import as_rows
from b2m_torch.data.rows import Rows
from b2m_torch.errors import InputError
from b2m_torch.learner import ActiveLearner
from b2m_torch.models.gpb2m.model import GPB2M
from b2m_torch.models.network.model import NetworkModel
from b2m_torch.prediction import prediction_of

MAX_ROWS = 500
MAX_COMPONENTS = 9  # the last of them stands for all that remain
MAX_LABELS = 30
GRID_SIDE = 80
SCORED_ROWS = 2000


@dataclass(frozen=True)
class ModelSummary:
    """For the L' likeliest labels and the K' heaviest components, averaged over rows.

    shares @ profiles is the mean probability. For that, the last of the K' may stand for all the lighter ones.
    """

    labels: np.ndarray  # their positions, (L',)
    shares: np.ndarray  # mean π, (K',)
    profiles: np.ndarray  # (K', L')
    correlation: np.ndarray  # of two labels over all rows, (L', L')
    residual_correlation: np.ndarray  # the same, given a row's features
    has_others: np.ndarray | None = None  # true if the last does
    # For two features only:
    corners: np.ndarray | None = None  # lower left and upper right, (2, 2)
    gate: np.ndarray | None = None  # the heaviest component on a grid, and −1 if it is none of the K'
    labelled: np.ndarray | None = None  # (N, 2)
    scored: np.ndarray | None = None  # candidates' two features and their acquisition score, (M, 3)

    def plain(self) -> dict[str, Any]:
        return {
            name: (value if value.dtype == bool else value.round(5)).tolist()
            for name, value in asdict(self).items()
            if value is not None
        }

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> "ModelSummary":
        return cls(**{name: np.array(value) for name, value in values.items()})


def summarise(source: Any, x: Any = None) -> ModelSummary:
    """Of a learner over its pool, or of a model over the rows x."""
    if not isinstance(source, ActiveLearner):
        if x is None:
            raise InputError("A model is drawn over some rows. Pass them as x.")
        return _of_model(source, x)
    state = source.state()
    if state.model is None:
        raise InputError("There are no labels to draw a model from yet. Call teach first.")
    if x is None:  # a network's rows are its features, which its head reads
        summary = _of_model(state.model.head if isinstance(state.model, NetworkModel) else state.model, state.rows)
    else:
        summary = _of_model(state.model, x)
    if summary.gate is None:
        return summary
    summary = replace(summary, labelled=state.rows[state.labelled].dense())
    if hasattr(source.strategy, "scores") and len(state.candidates):
        state = state.sampled(SCORED_ROWS)
        scores = source.strategy.scores(state).cpu().numpy()
        summary = replace(summary, scored=np.column_stack([state.rows[state.candidates].dense(), scores]))
    return summary


def _of_model(model: Any, x: Any) -> ModelSummary:
    if isinstance(model, NetworkModel):
        return _of_model(model.head, model.features(x))
    rows = as_rows(x)
    prediction = prediction_of(model, rows.sample(MAX_ROWS).unchecked())
    p = prediction.probabilities
    labels = p.mean(0).argsort(descending=True, stable=True)[:MAX_LABELS].sort().values
    prediction, p = prediction.of_labels(labels), p[:, labels]

    weights, t = prediction.weights, prediction.all_components()
    masses = torch.einsum("mk,mkl->kl", weights, t) / len(p)  # they sum to the mean of p
    # The default's component with independent labels has one weight everywhere, and no profile of its own.
    n_gated, n_mixtures = (
        (len(model.mixture.a), model.mixture.n_mixtures) if isinstance(model, GPB2M) else (len(masses), 1)
    )
    groups = _groups(weights, n_gated, n_mixtures)
    shares = weights.mean(0) @ groups
    profiles = groups.T @ masses / shares[:, None].clamp(min=1e-30)

    within = prediction.covariance().mean(0)
    between = (p - p.mean(0)).T @ (p - p.mean(0)) / len(p)
    parts = labels, shares, profiles, _correlation(within + between), _correlation(within)
    has_others = len(shares) == MAX_COMPONENTS or n_gated < len(masses)
    summary = ModelSummary(*(part.detach().cpu().numpy() for part in parts))
    summary = replace(summary, has_others=np.array(has_others))
    if rows.width != 2:
        return summary

    points = rows.sample(SCORED_ROWS).dense()
    corners = np.stack([points.min(0), points.max(0)])
    grid = np.stack(np.meshgrid(*np.linspace(corners[0], corners[1], GRID_SIDE).T), axis=-1).reshape(-1, 2)
    on_grid = prediction_of(model, Rows(grid, rows.columns).unchecked()).weights[:, :n_gated]
    winners = groups[on_grid.argmax(1)].argmax(1).view(GRID_SIDE, GRID_SIDE).cpu().numpy()
    return replace(summary, corners=corners, gate=np.where(has_others & (winners == len(shares) - 1), -1, winners))


def _groups(weights: torch.Tensor, n_gated: int, n_mixtures: int) -> torch.Tensor:
    """One-hot (K, K'), heaviest first, and last what is not gated. Several mixtures find the same components, so each
    of the others' joins the first mixture's component whose rows it shares most.
    """
    size, gated = n_gated // n_mixtures, weights[:, :n_gated]
    columns = unit_length(gated.T)
    members = torch.cat([torch.arange(size, device=weights.device), (columns[size:] @ columns[:size].T).argmax(1)])
    shares = weights.new_zeros(size).index_add_(0, members, gated.sum(0))
    places = pad(
        shares.argsort(descending=True, stable=True).argsort()[members], (0, weights.shape[1] - n_gated), value=size
    )
    return torch.nn.functional.one_hot(places.clamp(max=MAX_COMPONENTS - 1)).to(weights)


def _correlation(covariance: torch.Tensor) -> torch.Tensor:
    deviation = covariance.diagonal().sqrt()
    return covariance / deviation / deviation[:, None]
