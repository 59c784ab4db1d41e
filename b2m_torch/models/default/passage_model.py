"""Multi-instance logistic regression: a text has a tag if one of its passages does. See docs/how-passages-work.md.

    g_sl = hints_sl · β_l + x_s · w_l                     a passage's score, for its vector and words x
    f_nl = b_l + γ_l ln S_n + ln Σ_{s in text n} exp g_sl     a text's log odds

N texts have S passages, and there are L tags. It computes on the CPU, where the passages' words are.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from b2m_torch._utils.stateful import Stateful
from b2m_torch.data.labels import label_rates
from b2m_torch.features.passage_hints import PassagePart
from b2m_torch.models.default.shared_logistic import fit_shared_logistic, with_intercept

# Prior deviations.
SHARED_HINT, OWN_HINT = 0.3, 0.15
SHARED_SIZE, OWN_SIZE = 0.5, 0.1
VECTOR, WORD, LEVEL = 4.0, 2.0, 1.5
FIXED = 1e-3

HINT_ROUNDS = 2
NEWTON_STEPS = 4
STEP_SIZES = (0.0, 0.1, 0.25, 0.5, 1.0)
N_KEYWORDS = 8
KEYWORD_LENGTH = 4.0  # in prior deviations, at the largest step size
SKETCH = 256  # columns that stand for the words in the curvature


class PassageModel(Stateful):
    hint_weights: Tensor  # β, (L, H)
    weights: Tensor  # w, (E + V, L)
    size_weights: Tensor  # γ, (L,)
    intercepts: Tensor  # b, (L,)

    def __init__(self) -> None:
        super().__init__("hint_weights", "weights", "size_weights", "intercepts")
        self.to("cpu", torch.float32)

    def start(self, part: PassagePart) -> "PassageModel":
        """At the prior's mean, for passages like these: the hints alone."""
        n_tags = part.hints.shape[1]
        zeros = part.hints.new_zeros(n_tags)
        self.store(hint_weights=part.prior_weights.expand(n_tags, -1), size_weights=zeros, intercepts=zeros)
        self.store(weights=zeros.new_zeros(part.vectors.shape[1] + part.words.shape[1], n_tags))
        return self

    def scores(self, part: PassagePart) -> Tensor:
        """g, (S, L)."""
        return torch.einsum("slh,lh->sl", part.hints, self.hint_weights) + _times(part, self.weights)

    def levels(self, part: PassagePart) -> Tensor:
        """b + γ ln S, (N, L)."""
        return self.intercepts + self.size_weights * part.sizes[:, None].float().log()

    def forward(self, part: PassagePart) -> Tensor:
        """f, (N, L)."""
        return self.levels(part) + _Pooled.of(self.scores(part), part.sizes).log_sums

    def fit(self, part: PassagePart, y: Tensor) -> Tensor:
        """To the texts' tags y, (N, L), with NaN for unknown. Gives each text's f as if it had been left out."""
        self.start(part)
        self._fit_hints(part, y)
        return self._fit_weights(part, y)

    def _fit_hints(self, part: PassagePart, y: Tensor) -> None:
        """β, γ and b. Given the responsibilities r, f is linear in them: ln Σ exp g = Σ r g + H(r)."""
        offsets = label_rates(y).logit()
        log_sizes = part.sizes[:, None].float().log().expand_as(y)
        prior = [(weight, SHARED_HINT, OWN_HINT) for weight in part.prior_weights.tolist()]
        prior += [(0.0, SHARED_SIZE, OWN_SIZE), (1.0, FIXED, FIXED)]
        for _ in range(HINT_ROUNDS):
            pooled = _Pooled.of(self.scores(part), part.sizes)
            hints = pooled.means(part.hints)  # (N, L, H)
            entropy = pooled.log_sums - (hints * self.hint_weights).sum(2)
            inputs = torch.cat([hints, torch.stack([log_sizes, entropy], dim=2)], dim=2)
            centre = inputs.mean(0)
            inputs = torch.cat([inputs - centre, torch.ones_like(y)[..., None]], dim=2)
            fitted = fit_shared_logistic(inputs, y, offsets, with_intercept(y.new_tensor(prior), LEVEL))
            self.store(hint_weights=fitted[:, :-3], size_weights=fitted[:, -3])
            self.store(intercepts=offsets + fitted[:, -1] - (centre * fitted[:, :-1]).sum(1))

    def _fit_weights(self, part: PassagePart, y: Tensor) -> Tensor:
        """w and a shift of b, by Gauss-Newton steps on u = (w, shift) / deviation, whose prior is N(0, I)."""
        design = _Design(part)
        fixed = self.scores(part)
        levels = self.levels(part)
        is_known = ~y.isnan()
        y = y.nan_to_num(0.0)

        def loss(linear: Tensor) -> Tensor:
            f = levels + _Pooled.of(fixed + linear, part.sizes).log_sums
            return (binary_cross_entropy_with_logits(f, y, reduction="none") * is_known).sum(0)

        def moved(u: Tensor, linear: Tensor, direction: Tensor) -> tuple[Tensor, Tensor]:
            """u and X u after a step. The best passage may change on the way, so each tag takes the best size."""
            change = design.times(direction)
            along, length = (u * direction).sum(0), direction.square().sum(0)
            losses = [loss(linear + size * change) + size * along + size**2 * length / 2 for size in STEP_SIZES]
            sizes = y.new_tensor(STEP_SIZES)[torch.stack(losses).argmin(0)]
            return u + sizes * direction, linear + sizes * change

        # Where hints say nothing, r is spread thin, and so is the gradient. Telling words give it a start.
        u, linear = moved(y.new_zeros(design.width, y.shape[1]), torch.zeros_like(fixed), design.keywords(y, is_known))
        for step in range(NEWTON_STEPS + 1):
            pooled = _Pooled.of(fixed + linear, part.sizes)
            f = levels + pooled.log_sums
            p = f.sigmoid()
            errors = (y - p) * is_known
            noise = 1 / (p * (1 - p) * is_known).clamp(min=1e-4)  # 1 / h
            factor = torch.linalg.cholesky_ex(design.gram(pooled) + torch.diag_embed(noise.T)).L  # of K + diag 1/h
            if step == NEWTON_STEPS:
                break

            gradient = design.transposed(pooled, errors) - u
            u, linear = moved(u, linear, design.newton_step(pooled, gradient, noise, factor))

        weights = design.deviations[:, None] * u
        self.store(weights=weights[:-1], intercepts=self.intercepts + weights[-1])

        # The last step's problem is a regression with the targets t, whose leave-one-out values have a closed form.
        targets = pooled.means(linear) + errors * noise
        precisions = torch.cholesky_inverse(factor).diagonal(dim1=1, dim2=2).T
        return torch.where(is_known, f + errors * noise - _solved(factor, targets) / precisions, f)


class _Pooled(NamedTuple):
    log_sums: Tensor  # ln Σ exp g over each text's passages, (N, L)
    responsibilities: Tensor  # r: the softmax of g within each text, (S, L)
    owners: Tensor  # each passage's text, (S,)

    @classmethod
    def of(cls, scores: Tensor, sizes: Tensor) -> "_Pooled":
        owners = torch.repeat_interleave(sizes)
        largest = torch.segment_reduce(scores, "max", lengths=sizes)
        weights = (scores - largest[owners]).clamp(min=-60).exp()  # below that, numbers would be denormal and slow
        sums = torch.zeros_like(largest).index_add_(0, owners, weights)
        return cls(largest + sums.log(), weights / sums[owners], owners)

    def means(self, values: Tensor) -> Tensor:
        """Σ r · value over each text's passages: from (S, L, ...) to (N, L, ...)."""
        r = self.responsibilities.reshape(*values.shape[:2], *[1] * (values.ndim - 2))
        return values.new_zeros(len(self.log_sums), *values.shape[1:]).index_add_(0, self.owners, r * values)


class _Design:
    """X: each passage's vector, its words and a 1, times their prior deviations. A tag's Φ has each text's Σ r x."""

    def __init__(self, part: PassagePart) -> None:
        self.part = part
        n_vector, n_words = part.vectors.shape[1], part.words.shape[1]
        self.deviations = part.vectors.new_tensor([VECTOR] * n_vector + [WORD] * n_words + [LEVEL])
        self.width = len(self.deviations)
        ones = part.vectors.new_ones(len(part.vectors), 1)
        self.sketched = torch.cat([VECTOR * part.vectors, WORD * _sketched(part.words), LEVEL * ones], dim=1)

    def times(self, u: Tensor) -> Tensor:
        """X u, (S, L)."""
        weights = self.deviations[:, None] * u
        return _times(self.part, weights[:-1]) + weights[-1]

    def transposed(self, pooled: _Pooled, values: Tensor) -> Tensor:
        """Each tag's Φᵀ values, from (N, L) to (E + V + 1, L)."""
        of_passages = pooled.responsibilities * values[pooled.owners]
        of_words = torch.from_numpy(self.part.words.T @ of_passages.numpy())
        sums = torch.cat([self.part.vectors.T @ of_passages, of_words, values.sum(0, keepdim=True)])
        return self.deviations[:, None] * sums

    def keywords(self, y: Tensor, is_known: Tensor) -> Tensor:
        """A u, (E + V + 1, L), on the few words whose presence anywhere in a text goes best with each tag."""
        words, n_texts = self.part.words, len(y)
        ends = np.cumsum([0, *self.part.sizes.tolist()])
        of_texts = sparse.csr_matrix((np.ones(ends[-1], np.float32), np.arange(ends[-1]), ends))
        has_word = (of_texts @ words > 0).astype(np.float32)  # (N, V)
        centred = (y - y.sum(0) / is_known.sum(0).clamp(min=1)) * is_known
        n_having = torch.from_numpy(has_word.getnnz(0))[:, None]
        covariance = torch.from_numpy(has_word.T @ centred.numpy())
        variance = centred.square().mean(0).clamp(min=1e-6) * (n_having * (1 - n_having / n_texts) + 1)
        z = covariance / variance.sqrt()
        by_chance = math.sqrt(2 * math.log(words.shape[1] + 1))  # the largest of V; to start from it would mislead
        best, places = (z * (z > by_chance)).topk(min(N_KEYWORDS, words.shape[1]), dim=0)
        u = y.new_zeros(self.width, y.shape[1]).scatter_(0, places + self.part.vectors.shape[1], best.square())
        return KEYWORD_LENGTH * normalize(u, dim=0)

    def newton_step(self, pooled: _Pooled, gradient: Tensor, noise: Tensor, factor: Tensor) -> Tensor:
        """(I + Φᵀ diag(h) Φ)⁻¹ gradient = gradient − Φᵀ a, where (K + diag 1/h) a = Φ gradient, by Woodbury."""
        right_side = pooled.means(self.times(gradient))
        a = _solved(factor, right_side)
        correction = self.transposed(pooled, a)
        # The factor is that of the sketch. Scaled to suit the exact K, the step is sure to go downhill.
        curvature = correction.square().sum(0) + (noise * a.square()).sum(0)
        return gradient - correction * (right_side * a).sum(0) / curvature.clamp(min=1e-20)

    def gram(self, pooled: _Pooled) -> Tensor:
        """Each tag's K ≈ Φ Φᵀ, (L, N, N). The sketch bends the steps a little, but not the mode that they lead to."""
        sizes = self.part.sizes.tolist()
        by_text = zip(pooled.responsibilities.split(sizes), self.sketched.split(sizes), strict=True)
        phi = torch.stack([r.T @ x for r, x in by_text], dim=1)
        return phi @ phi.mT


def _times(part: PassagePart, weights: Tensor) -> Tensor:
    """x · w, (S, L)."""
    of_vector, of_words = weights.split([part.vectors.shape[1], part.words.shape[1]])
    return part.vectors @ of_vector + torch.from_numpy(part.words @ of_words.numpy())


def _sketched(words: sparse.csr_matrix) -> Tensor:
    """(S, SKETCH), whose inner products are those of the words on average. Few words stay as they are."""
    n_words = words.shape[1]
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), n_words)
    sketch = sparse.csr_matrix((signs, np.arange(n_words) % SKETCH, np.arange(n_words + 1)), (n_words, SKETCH))
    return torch.from_numpy((words @ sketch).toarray())


def _solved(factor: Tensor, values: Tensor) -> Tensor:
    """Each tag's (K + diag 1/h)⁻¹ values, (N, L)."""
    return torch.cholesky_solve(values.T[..., None], factor)[..., 0].T
