"""The passages' say in a text's tags, beside that of the model of whole texts. See docs/how-passages-work.md."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from b2m_torch.data.groups import Groups, normalised
from b2m_torch.features.passages import Passages
from b2m_torch.models.default.passage_model import PassageModel
from b2m_torch.models.default.shared_logistic import fit_shared_logistic, with_intercept
from b2m_torch.predictor.cases import ByItem, Cases

MOST_LEARNED = 1000  # texts, which bounds a round's cost
MOST_BLOCKS = 4
BLOCK_TEXTS = 250  # a fit's cost grows with their square
BLOCK_VALUES = 2**24  # in the tags' Gram matrices together
SAMPLED_TEXTS = 300  # of the pool, on which the terms are centred
# For the log odds of the whole text and of its passages: the weight's mean, its deviation, and that of a tag's own.
PRIOR = ((0.5, 0.15, 0.05), (0.55, 0.15, 0.05))
LEVEL_DEVIATION = 0.7


@dataclass(frozen=True)
class PassageTerm:
    """logit p = level + weights · (the whole text's log odds, its passages' log odds)."""

    model: PassageModel
    weights: Tensor  # (L, 2)
    levels: Tensor  # (L,)
    held_out: ByItem  # the passages' log odds for the texts that the model has learned, as if it had not

    @classmethod
    def fit(
        cls, pool: Cases, places: np.ndarray, y: np.ndarray, of_whole: Callable[[Cases], np.ndarray]
    ) -> "PassageTerm":
        """To the tags y, (N, L), of these places in a pool that has passages. The first matter most.

        `of_whole` gives the probabilities of the model of whole texts, as if the items were new.
        """
        passages = _passages(pool)
        kept = _affordable(pool[places], y)
        learned, y = pool[places[kept]], y[kept]
        model, held_out = _fitted_in_blocks(passages, _passages(learned), torch.from_numpy(y))
        by_item = ByItem.of(learned.keys, held_out.numpy())

        def terms(cases: Cases) -> Tensor:
            return _terms(model, by_item, of_whole(cases), cases)

        order = pool.rows.sample_positions(len(pool))
        sample = terms(pool[order[passages.sizes[order] > 1][:SAMPLED_TEXTS]])
        if not len(learned):  # hints have no level of their own, and every score would read as certain
            level = _levels_that_keep_the_rates(sample, sample.new_tensor([0.0, 1.0]))
            model.store(intercepts=level)
            sample[..., 1] += level
        several = np.flatnonzero(_passages(learned).sizes > 1)
        weights = sample.new_tensor(PRIOR)[:, 0].expand(y.shape[1], -1)
        if len(several):
            centre = sample.mean(0)
            inputs = pad(terms(learned[several]) - centre, (0, 1), value=1)
            prior = with_intercept(sample.new_tensor(PRIOR), LEVEL_DEVIATION)
            weights = fit_shared_logistic(inputs, torch.from_numpy(y[several]), centre[:, 0], prior)[:, :2].clamp(min=0)
        # With no hint and no example, passages would only say that a long text has more of everything.
        is_informed = torch.from_numpy(passages.has_hints | (y == 1).any(0))
        weights = torch.where(is_informed[:, None], weights, weights.new_tensor([1.0, 0.0]))
        return cls(model, weights, _levels_that_keep_the_rates(sample, weights), by_item)

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> "PassageTerm":
        model = PassageModel()
        model.load_state_dict(content["model"])
        return cls(model, content["weights"], content["levels"], ByItem.from_content(content["held_out"]))

    def content(self) -> dict[str, Any]:
        model = dict(self.model.state_dict())
        return {"model": model, "weights": self.weights, "levels": self.levels, "held_out": self.held_out.content()}

    def blend(self, p: np.ndarray, cases: Cases, groups: Groups, *, as_if_new: bool) -> np.ndarray:
        """The whole texts' probabilities, (M, L), with the passages' say. A text of one passage keeps its own."""
        several = np.flatnonzero(_passages(cases).sizes > 1)
        if not len(several):
            return p
        terms = _terms(self.model, self.held_out if as_if_new else None, p[several], cases[several])
        blended = p.copy()
        blended[several] = normalised((self.levels + (terms * self.weights).sum(2)).sigmoid(), groups).numpy()
        return blended

    def passage_probabilities(self, passages: Passages) -> np.ndarray:
        """(S, L): what the model of passages would give a text if no other passage spoke for the tag."""
        parts = []
        for part in passages.parts():
            levels = self.model.levels(part).repeat_interleave(part.sizes, dim=0)
            parts.append((levels + self.model.scores(part)).double().sigmoid())
        return torch.cat(parts).numpy()


def _passages(cases: Cases) -> Passages:
    assert cases.passages is not None  # the featuriser that gave a pool its passages gives all texts theirs
    return cases.passages


def _terms(model: PassageModel, held_out: ByItem | None, p: np.ndarray, cases: Cases) -> Tensor:
    """(M, L, 2): the log odds of the whole texts' probabilities p, and those of their passages."""
    of_passages = np.full(p.shape, np.nan, np.float32) if held_out is None else held_out.get(cases.keys)
    new = np.flatnonzero(np.isnan(of_passages[:, 0]))
    if len(new):
        of_passages[new] = _log_odds(model, _passages(cases)[new]).numpy()
    return torch.stack([torch.from_numpy(p).float().logit(1e-7), torch.from_numpy(of_passages)], dim=2)


def _log_odds(model: PassageModel, passages: Passages) -> Tensor:
    return torch.cat([model(part) for part in passages.parts()])


def _affordable(cases: Cases, y: np.ndarray) -> np.ndarray:
    """The first of these texts that have any label, without copies, and no more than a round has time for."""
    firsts = np.sort(np.unique(cases.keys, return_index=True)[1])
    usable = firsts[~np.isnan(y[firsts]).all(1)][:MOST_LEARNED]
    sizes = _passages(cases).sizes[usable]
    return usable[sizes.cumsum() - sizes < MOST_BLOCKS * _passages(cases).most_at_once()]


def _fitted_in_blocks(pool: Passages, learned: Passages, y: Tensor) -> tuple[PassageModel, Tensor]:
    """The mean of fits to blocks of the texts, and each text's log odds as if it had been left out, (N, L)."""
    if not len(learned):
        return PassageModel().start(pool[:1].whole()), y
    block_texts = min(BLOCK_TEXTS, math.isqrt(BLOCK_VALUES // y.shape[1]))
    n_blocks = math.ceil(max(len(learned) / block_texts, learned.sizes.sum() / learned.most_at_once()))
    n_blocks = min(n_blocks, len(learned))
    model = PassageModel()
    if n_blocks == 1:
        return model, model.fit(learned.whole(), y)

    states, own_effects = [], torch.empty_like(y)
    for block in range(n_blocks):
        texts = slice(block, None, n_blocks)
        part = learned[texts].whole()
        left_out = model.fit(part, y[texts])
        own_effects[texts] = model(part) - left_out
        states.append(model.state_dict())
    model.store(**{name: torch.stack([state[name] for state in states]).mean(0) for name in states[0]})
    return model, _log_odds(model, learned) - own_effects / n_blocks


def _levels_that_keep_the_rates(terms: Tensor, weights: Tensor) -> Tensor:
    """(L,), for the terms of a sample of the pool, (M, L, 2).

    Passages say which texts have a tag. How common it is stays with the model, which allows for hunts.
    """
    wanted = terms[..., 0].double().sigmoid().mean(0)
    logits = (terms * weights).sum(2).double()
    low = wanted.logit(1e-9) - logits.amax(0)
    high = wanted.logit(1e-9) - logits.amin(0)
    for _ in range(30):
        middle = (low + high) / 2
        is_too_common = (logits + middle).sigmoid().mean(0) > wanted
        low = torch.where(is_too_common, low, middle)
        high = torch.where(is_too_common, middle, high)
    return low.float()
