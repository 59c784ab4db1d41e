"""GPyTorch kernels on prepared rows. Gradients reach the rows and the kernel's parameters."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple

import gpytorch
import torch
from gpytorch import kernels
from gpytorch.kernels import Kernel
from torch import Tensor

from b2m_torch._utils.inference_mode import ordinary_tensors
from b2m_torch._utils.limits import check_memory
from b2m_torch._utils.linalg import inner_products, scale_columns, squared_distances, squared_lengths, take_rows
from b2m_torch.errors import InputError


def rbf(length_scale: float) -> Kernel:
    kernel = kernels.RBFKernel().double()
    kernel.lengthscale = torch.tensor(length_scale, dtype=torch.float64)
    return kernel.to(torch.get_default_dtype())


def copied(kernel: Kernel) -> Kernel:
    """A copy that shares nothing. GPyTorch's own of an `InducingPointKernel` shares its likelihood and its caches."""
    other = copy.deepcopy(kernel)
    for part in list(other.modules()):
        if isinstance(part, kernels.InducingPointKernel):
            part.likelihood = copy.deepcopy(part.likelihood)
            part._clear_cache()
    return other


class Points(NamedTuple):
    """M inputs of a kernel, as two blocks of columns, so that the first can stay sparse."""

    rows: Tensor  # (M, D), dense or sparse
    others: Tensor  # (M, P), dense; P = 0 for a user's kernel

    @classmethod
    def of(cls, rows: Tensor) -> "Points":
        return cls(rows, torch.empty(len(rows), 0, dtype=rows.dtype, device=rows.device))

    def take(self, positions: Tensor) -> "Points":
        return Points(take_rows(self.rows, positions), self.others[positions])

    def followed_by(self, other: "Points") -> "Points":
        rows = torch.cat([self.rows, other.rows])
        return Points(rows.coalesce() if rows.is_sparse else rows, torch.cat([self.others, other.others]))

    def times(self, factor: Tensor) -> "Points":
        return Points(scale_columns(self.rows, factor), factor * self.others)

    def squared_distances(self) -> Tensor:
        """Among these points, (M, M)."""
        return squared_distances(self.rows, self.rows) + squared_distances(self.others, self.others)

    def squared_lengths(self) -> Tensor:
        return squared_lengths(self.rows) + squared_lengths(self.others)


def side_by_side(parts: list[Points], *, as_one_block: bool) -> Points:
    """The columns of all the parts. Dense ones stay dense, unless a user's kernel needs them `as_one_block`."""
    if len(parts) == 1:
        return parts[0]
    first, others = [part.rows for part in parts], [part.others for part in parts]
    if any(rows.is_sparse for rows in first):
        others += [] if as_one_block else [rows for rows in first if not rows.is_sparse]
        first = [rows.to_sparse() for rows in first if rows.is_sparse or as_one_block]
    rows = first[0] if len(first) == 1 else torch.cat(first, dim=1)
    return Points(rows.coalesce() if rows.is_sparse else rows, torch.cat(others, dim=1))


def covariance(kernel: Kernel, x: Points, other: Points) -> Tensor:
    """k(x, other), (M, N)."""
    if _is_plain_rbf(kernel) and (x.rows.is_sparse or x.others.shape[1]):
        # −|a − b|² / 2 = a·b − |a|² / 2 − |b|² / 2, in place, since the passes over (M, N) are most of the cost.
        inner = inner_products(x.rows, other.rows).addmm_(x.others, other.others.T)
        inner.sub_(x.squared_lengths()[:, None] / 2).sub_(other.squared_lengths() / 2)
        return inner.clamp_(max=0).div_(kernel.lengthscale**2).exp_()
    return _evaluate(kernel, x.rows, other.rows, diag=False)


def prior_variance(kernel: Kernel, x: Points) -> Tensor:
    """k(x, x), (M,)."""
    return x.others.new_ones(len(x.rows)) if _is_plain_rbf(kernel) else _evaluate(kernel, x.rows, x.rows, diag=True)


def _is_plain_rbf(kernel: Kernel) -> bool:
    return type(kernel) is kernels.RBFKernel and kernel.lengthscale.numel() == 1 and kernel.active_dims is None


@contextmanager
def _as_a_plain_function(kernel: Kernel) -> Iterator[None]:
    """Make each value of the kernel depend on its two rows and the present parameters alone.

    An `InducingPointKernel` takes two sets of rows only in eval mode. There it adds to the diagonal if they happen to
    be equal and, like the grid kernels, caches matrices that go stale with the next step of an optimiser.
    """
    parts = [part for part in kernel.modules() if isinstance(part, Kernel)]
    switched = [part for part in parts if isinstance(part, kernels.InducingPointKernel) and part.training]

    def prepare(*, training: bool) -> None:
        for part in parts:
            part._clear_cache()
        for part in switched:
            part.training = training

    prepare(training=False)
    try:
        with gpytorch.settings.lazily_evaluate_kernels(False), gpytorch.settings.sgpr_diagonal_correction(False):
            yield
    finally:
        prepare(training=True)


@ordinary_tensors()  # a kernel may draw or build buffers at its first call
def _evaluate(kernel: Kernel, x: Tensor, other: Tensor, diag: bool) -> Tensor:
    # GPyTorch takes dense rows only, and in float32 it misjudges the distance between copies of a long row.
    check_memory(24 * (len(x) + len(other)) * x.shape[1], "This kernel, on dense rows,", "Use the default kernel")
    state = chain(kernel.named_parameters(), kernel.named_buffers())
    widened = {name: tensor.double() for name, tensor in state if tensor.is_floating_point()}
    try:
        with _as_a_plain_function(kernel):
            inputs = x.to_dense().double(), other.to_dense().double()
            values = torch.func.functional_call(kernel, widened, inputs, {"diag": diag})
    except (RuntimeError, IndexError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"The kernel does not work on rows of {x.shape[1]} prepared features: {cause}") from error
    if values.shape != ((len(x),) if diag else (len(x), len(other))):
        raise InputError("The kernel must give one covariance for each pair of rows, with no batch or task axes.")
    return values.to_dense().to(x.dtype)
