"""The default strategy: the rows whose labels would say most about the rest of the pool."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from b2m_torch._utils.limits import check_memory
from b2m_torch.data.groups import normalised
from b2m_torch.data.labels import label_rates
from b2m_torch.features.hints import HintScale
from b2m_torch.strategies.base import State, Strategy
from b2m_torch.strategies.pool_covariance import NOISE, of_rows, of_whole_pool

MAX_WHOLE_POOL = 4000
N_SCANNED = 6000  # of a larger pool, afresh each round, so that a round's cost does not grow with the pool
N_TARGETS = 1000  # of those, also afresh: picks would come to fit a fixed sample
N_NEEDIEST = 1000
N_BEST = 256  # rows on the shortlist of a greedy batch, beside as many others
PICKS_AT_ONCE = 25  # from one shortlist


class VarianceReduction(Strategy):
    """Greedily takes the row x with the largest need(x) · Σ_{t ≠ x} S(x, t)² / (S(x, x) + noise).

    S is the covariance of a Gaussian process on the model's kernel, given the rows labelled or picked so far, and
    the targets t are the candidates, or a sample of them. need(x) = Σ_l p_l (1 − p_l) / r_l^¾ is the model's doubt,
    with rare labels counting more. Hints find those already, so beside them the power is ¼. Before any labels the need
    comes from the hints, or is 1. A group's labels share 1 − (p₁ − p₂) of its two likeliest, in place of their
    p (1 − p). Only probabilities are asked of the model, so any will do.
    """

    name = "variance_reduction"

    def select(self, state: State, n: int) -> np.ndarray:
        if len(state.rows) <= MAX_WHOLE_POOL:
            covariance, slots = of_whole_pool(state)
            places = torch.from_numpy(slots[state.candidates]).to(state.device)
            rows = np.zeros(len(covariance), np.int64)
            rows[slots[state.candidates]] = state.candidates
            need = covariance.new_zeros(len(rows)).index_copy_(0, places, _need(state))
            is_target = need > 0
        else:
            check_memory(16 * (N_TARGETS + 2 * n) ** 2, f"Picking {n:,} rows", "Use the strategy 'random'")
            rows, need = _scan(state, max(N_NEEDIEST, 2 * n))
            covariance, is_target = of_rows(state, rows), torch.arange(len(rows), device=state.device) < N_TARGETS
        return rows[greedy_batch(covariance, need, is_target, n).cpu().numpy()]

    def scores(self, state: State) -> Tensor:
        """The criterion for a batch's first pick, on each of a few thousand candidates."""
        covariance, need = of_rows(state, state.candidates), _need(state)
        weights = torch.ones_like(need)
        return _criterion(_sums_of_squares(covariance, weights), covariance.diagonal(), need, weights)


def greedy_batch(covariance: Tensor, need: Tensor, is_target: Tensor, n: int) -> Tensor:
    """n positions, for S (M, M) and the rest (M,). A row whose need is 0 is never picked."""
    weights, batches = is_target.to(covariance), []
    for done in range(0, n, PICKS_AT_ONCE):
        picks, updates = _greedy_picks(covariance, need, weights, min(PICKS_AT_ONCE, n - done))
        batches.append(picks)
        if done + PICKS_AT_ONCE < n:
            covariance, need = covariance.addmm(updates.T, updates, alpha=-1), need.index_fill(0, picks, 0)
    return torch.cat(batches)


def _greedy_picks(covariance: Tensor, need: Tensor, weights: Tensor, n: int) -> tuple[Tensor, Tensor]:
    """The picks, and U (n, M): given them too, the covariance is S − UᵀU."""
    sums, variance = _sums_of_squares(covariance, weights), covariance.diagonal()
    ranking = _criterion(sums, variance, need, weights).argsort(descending=True, stable=True)
    # The best rows can all lie in one cluster, so the others are represented too.
    rows = torch.cat([ranking[:N_BEST], ranking[N_BEST :: max(len(need) // N_BEST, 1)]])
    s, sums, variance, need = covariance[rows], sums[rows], variance[rows], need[rows]

    updates, picks = covariance.new_zeros(n, len(covariance)), []
    for update in updates:
        pick = _criterion(sums, variance, need, weights[rows]).argmax(0, keepdim=True)
        u = (s[pick] - updates[:, rows[pick]].T @ updates)[0] / (variance[pick] + NOISE).sqrt()
        at_targets = weights * u
        overlap = s @ at_targets - ((updates @ at_targets) @ updates)[rows]
        sums = sums - 2 * u[rows] * overlap + u[rows].square() * (u @ at_targets)  # Σ_t (S(x, t) − u_x u_t)²
        variance = variance - u[rows].square()
        update.copy_(u)
        need.index_fill_(0, pick, 0)
        picks.append(rows[pick])
    return torch.cat(picks), updates


def _sums_of_squares(covariance: Tensor, weights: Tensor) -> Tensor:
    """Σ_t S(x, t)², (M,), in parts that stay in the processor's cache."""
    return torch.cat([part.square() @ weights for part in covariance.split(256)])


def _criterion(sums: Tensor, variance: Tensor, need: Tensor, weights: Tensor) -> Tensor:
    reduction = (sums - weights * variance.square()) / (variance + NOISE)
    return torch.where(need > 0, need * reduction, -torch.inf)


def _need(state: State) -> Tensor:
    if state.model is not None:
        rates, probabilities = label_rates(state.labels.to(state.device)), state.probabilities
    elif state.rows.hints is None:
        return torch.ones(len(state.candidates), device=state.device)
    else:
        hints = HintScale().to(state.device).fit(state.rows, state.labels.shape[1])
        rates = normalised(hints.first_guess(state.rows.sample(N_TARGETS)), state.groups).mean(0)

        def probabilities(rows: np.ndarray) -> Tensor:
            return normalised(hints.first_guess(state.rows[rows]), state.groups)

    answered, weights = pd.Index(state.labelled), rates ** (-0.75 if state.rows.hints is None else -0.25)

    def need_of(part: np.ndarray) -> Tensor:
        p = probabilities(part).to(rates)
        doubt, places = p * (1 - p), answered.get_indexer(part)
        for group in state.groups:  # one choice, which is in doubt as long as the second best is close
            best, second = p[:, group].topk(2).values.T
            doubt[:, group] = (1 - best + second)[:, None] / len(group)
        doubt = state.doubt(part, p, doubt)
        if (again := places >= 0).any():  # of a partly labelled row, only the unknown labels are in doubt
            doubt[again] *= state.labels[places[again]].isnan().to(doubt)
        return doubt @ weights

    return state.over_candidates(need_of).clamp(min=1e-12).to(torch.get_default_dtype())


def _scan(state: State, n_neediest: int) -> tuple[np.ndarray, Tensor]:
    """The targets, followed by the scanned rows that the model doubts most, and the need of each."""
    scanned = state.sampled(max(N_SCANNED, N_TARGETS + n_neediest))
    need = _need(scanned)
    targets = torch.from_numpy(state.generator.permutation(len(need))[:N_TARGETS]).to(state.device)
    rank = need.index_fill(0, targets, torch.inf)
    kept = rank.argsort(descending=True, stable=True)[: N_TARGETS + n_neediest]
    return scanned.candidates[kept.cpu().numpy()], need[kept]
