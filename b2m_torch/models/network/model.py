"""Any network that gives features, as a model like the others."""

import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules.dropout import _DropoutNd
from torch.utils.data import DataLoader

from b2m_torch._utils.inference_mode import ordinary_tensors
from b2m_torch._utils.options import Count, Flag, Positive, Seed, checked, one_of
from b2m_torch._utils.precision import full_precision
from b2m_torch._utils.seeding import seeded
from b2m_torch.data.examples import Examples
from b2m_torch.data.groups import Groups, checked_groups, with_rivals_absent
from b2m_torch.data.labels import as_labels, label_rates
from b2m_torch.data.rows import Rows, as_matrix, gather
from b2m_torch.errors import InputError
from b2m_torch.models.base import Model
from b2m_torch.models.gpb2m.model import GPB2M
from b2m_torch.models.network.classifier import Augment, Classifier, features_of
from b2m_torch.models.network.linear_head import LinearHead
from b2m_torch.models.network.training import MakeOptimiser, ShuffledBatches, Training, trainable
from b2m_torch.prediction import Prediction

HEADS = ("b2m", "linear")


class NetworkModel(nn.Module):
    """Each fit trains a copy of a network under a linear layer, and then fits a head to its features.

    Args:
        network: any module from a batch to features (B, D). It is copied, and never changed. Parameters with
            `requires_grad=False` stay as they are.
        head: "b2m" for GP-B²M, "linear" for the layer that the network was trained under, or a built-in model.
        warm_start: whether a fit goes on from the last one's weights. By default it starts from those given.
        n_steps: of each fit. By default 400, or 20 epochs if that is more.
        batch_size: rows in a step.
        learning_rate: of the network. By default it falls with the number of parameters, from 0.01.
        optimiser: a function from a list of parameters to an optimiser, in place of AdamW.
        augment: a function from a training batch's inputs to changed ones.
        train: a function `train(classifier, loader)` in place of the whole training. The loader gives shuffled
            `(inputs, labels)`, `classifier(inputs)` gives logits, and `classifier.loss(inputs, labels)` the usual loss.
        seed: fixes the linear layer's start, the batches, dropout, the augmentation and the head.

    Attributes:
        network: the trained copy.
        head: the model of its features.
    """

    name = "network"
    takes_checked_rows = True  # of a pool, its `Examples`

    @checked
    @ordinary_tensors()
    def __init__(
        self,
        network: nn.Module,
        *,
        head: Any = "b2m",
        warm_start: Flag = False,
        n_steps: Count | None = None,
        batch_size: Count = 32,
        learning_rate: Positive | None = None,
        optimiser: MakeOptimiser | None = None,
        augment: Augment | None = None,
        train: Callable[[Classifier, DataLoader], object] | None = None,
        seed: Seed = 0,
    ) -> None:
        super().__init__()
        if not isinstance(network, nn.Module):
            raise InputError(f"network must be a torch.nn.Module that gives features, not {network!r}.")
        if any(map(nn.parameter.is_lazy, network.buffers())):
            raise InputError("PyTorch cannot copy a lazy batch norm. Call the network once on a batch first.")
        for name, function in {"optimiser": optimiser, "augment": augment, "train": train}.items():
            if function is not None and not callable(function):
                raise InputError(f"{name} must be a function, not a {type(function).__name__}.")
        if train is not None and (n_steps, learning_rate, optimiser) != (None, None, None):
            raise InputError("With train, your function chooses n_steps, learning_rate and optimiser. Leave them out.")
        if optimiser is not None and learning_rate is not None:
            raise InputError("With optimiser, your function sets the rate. Leave learning_rate out.")

        self.warm_start = warm_start
        self.batch_size = batch_size
        self.seed = seed
        # Not attributes of their own, as a module among them would be saved and moved with this one.
        self._given = _Given(
            copy.deepcopy(network).cpu(), augment, train or Training(n_steps, learning_rate, optimiser)
        )
        self._kept: tuple[Examples, Rows] | None = None  # the pool, and its features by the present network

        self.network = copy.deepcopy(network).eval()
        self.linear = LinearHead()
        self.other_head: Model | None = None
        if isinstance(head, Model):
            self.other_head = copy.deepcopy(head)
        elif one_of("head", type(head).__name__ if isinstance(head, nn.Module) else head, HEADS) == "b2m":
            self.other_head = GPB2M(seed=seed)
        for part in (self.linear, self.head):
            part.to(self._like.device, torch.promote_types(self._like.dtype, part.labels.dtype))
        self.register_load_state_dict_post_hook(NetworkModel._forget_features)

    @property
    def head(self) -> Model:
        return self.linear if self.other_head is None else self.other_head

    @property
    def is_fitted(self) -> bool:
        return self.head.is_fitted

    @property
    def groups(self) -> Groups:
        return self.head.groups

    @property
    def has_dropout(self) -> bool:
        return any(layer.p > 0 for layer in _dropout_layers(self.network))

    def fit(self, x: Any, y: Any = None, *, unlabeled: Any = None, groups: Iterable[Iterable[int]] = ()) -> Self:
        """Fit to N items and labels y (N, L), or to a data set or loader that has labels. A label is 0, 1 or NaN.

        Args:
            x: a tensor or an array (N, ...), a `Dataset` or a `DataLoader`.
            unlabeled: more items, whose features help the head. They may include those of x.
            groups: lists of labels' positions. Each row has exactly one label of each list.
        """
        examples = Examples.of(x, keep_order=y is not None)
        pool = None if unlabeled is None else Examples.of(unlabeled, keep_order=False)
        if not len(examples):
            raise InputError("Fitting needs at least one row.")
        examples.refuse_masks()
        with seeded(self.seed):
            y = examples.labels() if y is None else y
        if y is None:
            raise InputError("Fitting needs labels: pass y, or items that are (x, y) or have the key 'labels'.")
        with seeded(self.seed), ordinary_tensors(), full_precision():
            labels = as_labels(y, len(examples))
            groups = checked_groups(groups, labels.shape[1])
            labels = with_rivals_absent(labels, groups)
            earlier = dict(self._modules)
            try:
                self.linear = copy.deepcopy(self.linear)
                self.other_head = copy.deepcopy(self.other_head)
                rows = self._train(examples, labels, groups)
                self.head.fit(rows, labels, unlabeled=self.pool_rows(pool) if pool else None, groups=groups)
            except BaseException:  # the fit has changed only copies, so the last one stands
                self._modules.update(earlier)
                self._forget_features()
                raise
        return self

    def forward(self, x: Any) -> Prediction:
        """The distribution over label sets for each of M items. It carries no gradient."""
        return self.head(self._rows_to_predict(x))

    def predict_proba(self, x: Any) -> Tensor:
        """Each label's probability, (M, L)."""
        return self.head.predict_proba(self._rows_to_predict(x))

    def predict(self, x: Any, *, threshold: str | float = "f1") -> Tensor:
        """0 or 1 for each label, (M, L), as any model gives them."""
        return self.head.predict(self._rows_to_predict(x), threshold=threshold)

    def thresholds(self, goal: str | float = "f1") -> Tensor:
        """The probability above which `predict` gives each label, (L,)."""
        return self.head.thresholds(goal)

    def features(self, x: Any) -> Tensor:
        """The network's output for M items, (M, D). Before any fit, it is that of the network as it was given."""
        return torch.tensor(self._rows(Examples.of(x)).matrix, device=self._like.device)

    def pool_rows(self, pool: Examples) -> Rows:
        """The pool's features. They are kept until the network changes, so a round computes them once."""
        if self._kept is None or self._kept[0] is not pool:
            self._kept = pool, self._rows(pool)
        return self._kept[1]

    def dropout_probabilities(self, x: Any, n_samples: int, seed: int) -> Tensor:
        """(n_samples, M, L), with the dropout layers on, and all else as in a prediction."""
        with seeded(seed), self._predicting():
            for layer in _dropout_layers(self.network):
                layer.train()
            parts = [
                torch.stack([features_of(self.network, inputs, self._like) for _ in range(n_samples)])
                for inputs, _ in Examples.of(x).batches()
            ]
        return torch.stack([self.head.predict_proba(sample) for sample in torch.cat(parts, dim=1)])

    def _train(self, examples: Examples, labels: Tensor, groups: Groups) -> Rows:
        """Train the network and the linear layer, and give the features of these examples."""
        is_frozen = not trainable(self.network) and isinstance(self._given.train, Training)
        if is_frozen and self._given.augment is None:  # the features are known, so the network need not run each step
            rows = self._rows(examples)
            if self.head is self.linear:
                self._train_under_layer(nn.Identity(), Examples.of(rows), labels, groups, rows.width)
            return rows

        if not is_frozen:
            self._forget_features()
            start = self.network if self.warm_start and self.is_fitted else self._given.network
            self.network = copy.deepcopy(start).to(self._like.device, self._like.dtype)
        self._train_under_layer(self.network, examples, labels, groups, self._rows(examples[:2]).width)
        return self._rows(examples)

    def _train_under_layer(
        self, network: nn.Module, examples: Examples, labels: Tensor, groups: Groups, n_features: int
    ) -> None:
        like = self.linear.weight if isinstance(network, nn.Identity) else self._like
        if like.dtype == torch.float16 and isinstance(self._given.train, Training):
            raise InputError("A network cannot be trained in float16. Use float32 or bfloat16, or freeze all of it.")
        layer = nn.Linear(n_features, labels.shape[1])
        layer.bias.detach().copy_(label_rates(labels).logit())
        if self.warm_start:
            self.linear.continue_in(layer)
        classifier = Classifier(network, layer.to(like.device, like.dtype), groups, self._given.augment)
        loader = examples.loader(ShuffledBatches(len(examples), self.batch_size, self.seed), labels)
        with torch.enable_grad():
            self._given.train(classifier.train(), loader)
        classifier.zero_grad()
        classifier.to(like.device).eval()  # a trainer may have moved it
        if not all(parameter.isfinite().all() for parameter in classifier.parameters()):
            raise InputError("Training gave weights that are not finite. Check the inputs, or lower the learning rate.")
        self.linear.keep(layer)

    def _rows_to_predict(self, x: Any) -> Rows:
        if not self.is_fitted:
            raise InputError("This model is not fitted yet. Call fit first.")
        examples = Examples.of(x)
        return self._rows(examples) if len(examples) else Rows(np.empty((0, int(self.head.n_features))))

    def _rows(self, examples: Examples) -> Rows:
        """The features on the host, or in a temporary file if they are many."""
        if not len(examples):
            raise InputError("There are no items to compute the features of.")
        with seeded(self.seed), self._predicting():  # a data set may have random transforms
            batches = (features_of(self.network, inputs, self._like) for inputs, _ in examples.batches())
            features = gather(as_matrix(batch, "Features") for batch in batches)
        if len(features) != len(examples):
            raise InputError(f"The network gave {len(features):,} rows of features for {len(examples):,} items.")
        return Rows.checked(features)

    @contextmanager
    def _predicting(self) -> Iterator[None]:
        self.network.eval()
        try:
            with torch.no_grad(), full_precision():
                yield
        finally:
            self.network.eval()

    @property
    def _like(self) -> Tensor:
        """A tensor with the network's device and dtype."""
        tensors = chain(self.network.parameters(), self.network.buffers())
        return next((tensor for tensor in tensors if tensor.is_floating_point()), self.linear.weight)

    def has_learned(self, labels: Tensor) -> bool:
        """Whether its last fit was to these labels, (N, L)."""
        learned = self.head.labels.cpu().float().nan_to_num(-1.0)
        return torch.equal(learned, with_rivals_absent(labels, self.groups).nan_to_num(-1.0))

    def _forget_features(self, *_: object) -> None:
        self._kept = None

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_kept": None}  # a copy must not copy the pool


class _Given:
    """What the user gave: the network's first weights, and their functions."""

    def __init__(self, network: nn.Module, augment: Augment | None, train: Callable[..., object]) -> None:
        self.network = network
        self.augment = augment
        self.train = train


def _dropout_layers(network: nn.Module) -> list[_DropoutNd]:
    return [module for module in network.modules() if isinstance(module, _DropoutNd)]
