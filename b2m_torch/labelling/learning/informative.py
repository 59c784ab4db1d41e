"""The items whose answers, or guesses, would teach most, and how alike items are."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from b2m_torch.data.pool import Pool
from b2m_torch.features.kernel import RowKernel
from b2m_torch.labelling.learning.fits import QUICK_ROWS
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.predictor.cases import Cases
from b2m_torch.predictor.predictor import Predictor
from b2m_torch.strategies.base import State, pick
from b2m_torch.strategies.variance_reduction import VarianceReduction


class ProjectState(State):
    """A project as its strategy sees it. Its model is the predictor."""

    cases: Cases  # of the pool

    def probabilities(self, rows: np.ndarray) -> Tensor:
        return torch.from_numpy(self.model.unguessed(self.cases[rows]))

    def doubt(self, rows: np.ndarray, p: Tensor, usual: Tensor) -> Tensor:
        if self.model is None:
            return usual
        doubt = self.model.doubt(self.cases.keys[rows], p.cpu().numpy(), usual.cpu().numpy())
        return torch.from_numpy(doubt).to(usual)


def most_informative(snapshot: Snapshot, n: int, taken: np.ndarray, pending: np.ndarray) -> np.ndarray:
    """n items that are not `taken`, given that the `pending` ones will be answered too, or guessed."""
    evidence, features, seed = snapshot.evidence, snapshot.features, snapshot.settings["seed"]
    latest = evidence.answered.only(slice(-QUICK_ROWS if snapshot.is_quick else None, None))
    state = ProjectState.of(
        Pool(features.pool, seed),
        lambda: _for_picking(snapshot),
        latest.places,
        torch.from_numpy(latest.y),
        taken=features.places(taken),
        seed=seed,
        device=snapshot.device,
        groups=evidence.rules.members,
        pending=features.places(pending),
        n_labelled=len(snapshot.labelled),
    )
    state.cases = evidence.pool
    state.has_model = state.has_model or evidence.has_teacher
    return features.present[pick(VarianceReduction(), state, n)]


def _for_picking(snapshot: Snapshot) -> Predictor:
    """Where texts have only a few passages, picks by the model of whole texts measure better."""
    return snapshot.predictor if snapshot.features.has_long_texts else replace(snapshot.predictor, passages=None)


@torch.no_grad()
def likeness(snapshot: Snapshot, item: int, others: np.ndarray) -> np.ndarray:
    """The kernel between one item and the others, (M,)."""
    features = snapshot.features
    kernel = RowKernel().of_pool(features.pool, snapshot.device)
    own = kernel.embed(features.rows([item]))
    chunks = features.rows(others).chunks(values_per_row=256)
    return torch.cat([kernel(kernel.embed(chunk), own)[:, 0] for chunk in chunks]).cpu().numpy()
