"""The one owner of the kernel: how rows are prepared, the covariance function, and the rows that a fit rests on."""

import json
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, cast

import torch
from gpytorch.kernels import Kernel, RFFKernel
from torch import Tensor, nn

from b2m_torch._utils.inference_mode import ordinary_tensors
from b2m_torch._utils.stateful import Stateful
from b2m_torch.data.rows import BlockShapes, Rows
from b2m_torch.errors import InputError
from b2m_torch.features.covariance import Points, copied, covariance, prior_variance, rbf, side_by_side
from b2m_torch.features.embedding import LENGTH_SCALE, Embedding
from b2m_torch.features.hyperparameters import KernelHyperparameters
from b2m_torch.features.kernel_descriptions import describe
from b2m_torch.features.marginal_likelihood import best_gram, spread_rows

TRIAL_ROWS = 200


class RowKernel(Stateful):
    """k(x, x') = function(embed(x), embed(x')). Each block of `Views` has an embedding and a weight of its own.

    Args:
        function: a GPyTorch kernel on the prepared features, which is copied. Without one, the function is an RBF
            kernel, and the embedding adapts to the pool and the labels.
        features: the kind of features.
        jitter: added to the diagonal of the anchors' Gram matrix.
    """

    hyperparameters = KernelHyperparameters()
    anchor_rows: Tensor  # the two blocks of the points Z: the labelled rows, or the inducing ones among them
    anchor_others: Tensor
    block_weights: Tensor  # of each block's squared distances, (B,); they sum to 1
    layout_text: Tensor  # the blocks' names, widths and columns, as the bytes of JSON

    @ordinary_tensors()
    def __init__(self, function: Kernel | None = None, features: str = "auto", jitter: float = 0.0) -> None:
        super().__init__("anchor_rows", "anchor_others", "block_weights", integers=("layout_text",))
        self.features, self.jitter, self.is_adaptive = features, jitter, function is None
        self.embeddings = nn.ModuleList([Embedding(features, adaptive=self.is_adaptive)])
        self._layout: BlockShapes = {}
        self.function = rbf(LENGTH_SCALE) if function is None else copied(function).to(self.anchor_rows)
        self._given = {name: value.detach().clone() for name, value in self.function.named_parameters()}

    def fit(self, pool: Rows, rows: Rows | None = None, y: Tensor | None = None) -> None:
        """Adapt the embeddings to the pool, and then to any labelled rows."""
        self._lay_out(pool.block_shapes if rows is None else rows.block_shapes)
        n_blocks, numbers = len(self._layout), self.hyperparameters
        if n_blocks > 1 or pool.hints is not None:  # a row's length pays only where there is little else to go by
            numbers = replace(numbers, length_weight=0.0)
        self.store(block_weights=torch.full((n_blocks,), 1 / n_blocks))
        for embedding, block in zip(self._embeddings, pool.blocks.values(), strict=True):
            embedding.fit_pool(block, numbers, is_alone=n_blocks == 1)
        if not self.is_adaptive:
            self._try_function(self.embed(pool.sample(TRIAL_ROWS)))
        if rows is None or y is None or not self.is_adaptive:
            return
        blocks = list(zip(self._embeddings, rows.blocks.values(), strict=True))
        measured = [place for place, embedding in enumerate(self._embeddings) if embedding.may_be_noise]
        if n_blocks > 1 and measured:  # judged before the labels have stretched any block, which would flatter it
            some = spread_rows(y)
            self._weigh_blocks([embedding(block[some.cpu().numpy()]) for embedding, block in blocks], y[some], measured)
        for embedding, block in blocks:
            embedding.fit_labels(block, y, numbers, is_alone=n_blocks == 1)

    def is_outgrown_by(self, rows: Rows, share: float) -> bool:
        """Whether the scale of some block of features does not suit this share of the rows."""
        blocks = zip(self._embeddings, rows.blocks_like(self._layout).values(), strict=True)
        return any(embedding.principal_axes.features.is_outgrown_by(block, share) for embedding, block in blocks)

    def of_pool(self, pool: Rows, device: torch.device) -> "RowKernel":
        """This kernel as a strategy uses it: no label has shaped its embedding, so rounds can share it."""
        other = RowKernel(None if self.is_adaptive else self.function, self.features)
        other.function, other.hyperparameters = copied(self.function), self.hyperparameters
        other.to(device, torch.get_default_dtype()).fit(pool)
        return other

    def identity(self) -> Hashable:
        """Two kernels with the same identity have the same `of_pool`."""
        parameters = tuple(value for tensor in self.function.parameters() for value in tensor.flatten().tolist())
        return self.features, self.hyperparameters, None if self.is_adaptive else self.function, parameters

    def embed(self, rows: Rows) -> Points:
        blocks = zip(self._embeddings, rows.blocks_like(self._layout).values(), self.block_weights, strict=True)
        parts = [embedding(block).times(weight.sqrt()) for embedding, block, weight in blocks]
        return side_by_side(parts, as_one_block=not self.is_adaptive)

    def forward(self, x: Points, other: Points | None = None) -> Tensor:
        """k(x, other), (M, N). By default, against the anchors."""
        return covariance(self.function, x, self.anchors if other is None else other)

    def diagonal(self, x: Points) -> Tensor:
        """k(x, x), (M,)."""
        return prior_variance(self.function, x)

    def gram(self, points: Points | None = None) -> Tensor:
        """With jitter, of the anchors unless other points are given."""
        points = self.anchors if points is None else points
        return self.with_jitter(self(points, points))

    def with_jitter(self, gram: Tensor) -> Tensor:
        return gram.diagonal_scatter(gram.diagonal() + self.jitter)

    @property
    def layout(self) -> BlockShapes:
        return self._layout

    @property
    def anchors(self) -> Points:
        return Points(self.anchor_rows, self.anchor_others)

    def anchor_at(self, points: Points) -> None:
        self.store(anchor_rows=points.rows, anchor_others=points.others)

    def left_out_cross(self) -> Tensor:
        """What stands in for k(Z, Z) to predict each anchor roughly as if it were new, (Z, Z).

        Without its own site, a row's mean is m − u · coefficient, where u is the kernel's variance at the row given the
        other rows. One u serves all outputs: the one for sites of a typical precision.
        """
        gram = self.gram()
        noise = gram.diagonal().double().mean() / 2
        noisy = gram.double().diagonal_scatter(gram.diagonal() + noise)
        unexplained = 1 / torch.cholesky_inverse(torch.linalg.cholesky(noisy)).diagonal() - noise
        return gram - unexplained.to(gram).diag()

    def forget_learning(self) -> None:
        """Set the function's parameters to those that it came with."""
        for name, value in self._given.items():
            self.function.get_parameter(name).detach().copy_(value)

    def description(self, *, as_given: bool) -> dict[str, Any] | str | None:
        """The function for a file, or None for the default."""
        described = None if self.is_adaptive else describe(self.function)
        if as_given and isinstance(described, dict):
            described["state"] |= self._given
        return described

    def values_per_row(self) -> int:
        return max(len(self.anchor_rows), sum(embedding.values_per_row() for embedding in self._embeddings))

    @ordinary_tensors()
    def prepare_for(self, state: dict[str, Any], prefix: str) -> None:
        if len(text := state.get(f"{prefix}layout_text", ())):
            self._lay_out(json.loads(bytes(text.tolist())))
        for name, part in self.function.named_modules(prefix=f"{prefix}function"):
            if isinstance(part, RFFKernel) and f"{name}.randn_weights" in state:
                part.register_buffer(
                    "randn_weights", state[f"{name}.randn_weights"].to(self.block_weights.device, copy=True)
                )

    @property
    def _embeddings(self) -> list[Embedding]:
        return cast(list[Embedding], list(self.embeddings))

    def _try_function(self, points: Points) -> None:
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)  # random Fourier features are drawn at the first call
            eigenvalues = torch.linalg.eigvalsh(self(points, points).double().nan_to_num(0.0))
        if eigenvalues[0] < -1e-5 * eigenvalues[-1].abs() - self.jitter:
            raise InputError("The kernel is not positive semi-definite on these features, so it is no covariance.")

    def _lay_out(self, layout: BlockShapes) -> None:
        del self.embeddings[len(layout) :]
        while len(self.embeddings) < len(layout):
            self.embeddings.append(Embedding(self.features, adaptive=self.is_adaptive).to(self.block_weights))
        self._layout = layout
        self.store(layout_text=torch.tensor(list(json.dumps(layout).encode())))

    def _weigh_blocks(self, parts: list[Points], y: Tensor, measured: list[int]) -> None:
        """Measurements and categories can be all that matters, or noise. Each gets the likeliest of a few weights."""
        distances, weights = torch.stack([part.squared_distances() for part in parts], dim=-1), self.block_weights
        for block in torch.eye(len(parts)).to(weights)[measured]:
            tried = torch.stack([weights * factor**block for factor in self.hyperparameters.block_factors])
            tried = tried / tried.sum(1, keepdim=True)
            weights = tried[best_gram(((-distances @ each / (2 * LENGTH_SCALE**2)).exp() for each in tried), y)]
        self.store(block_weights=weights)
