"""Where a gate on inducing points gets its kernel's values. None of them forms N × N."""

import torch
from gpytorch.kernels import Kernel
from linear_operator import LinearOperator, to_dense, to_linear_operator
from torch import Tensor, nn

from b2m_torch._utils.inference_mode import ordinary_tensors
from b2m_torch._utils.shapes import check_shape
from b2m_torch._utils.stateful import Stateful
from b2m_torch.errors import InputError
from b2m_torch.features.covariance import Points, covariance, prior_variance
from b2m_torch.models.gpb2m.inducing import Basis

N_INDUCING = 256


class FromKernel(nn.Module):
    """Rows x are features, (B, D). The kernel and the inducing points are parameters."""

    @ordinary_tensors()
    def __init__(self, kernel: Kernel, inducing: object) -> None:
        super().__init__()
        if not isinstance(inducing, Tensor) or not inducing.is_floating_point():
            raise InputError("With a kernel, give the inducing points as inducing=, such as some rows of the features.")
        check_shape("inducing", inducing, points=None, features=None)
        self.kernel, self.points = kernel.to(inducing), nn.Parameter(inducing.detach().clone())

    def forward(self, x: Tensor | None, _: None = None) -> Basis:
        if x is None:
            raise InputError("A gate with a kernel holds no rows. Call gate(x), and give update the same x.")
        check_shape("x", x, rows=None, features=self.points.shape[1])
        rows, points = Points.of(x.double()), Points.of(self.points.double())
        gram, cross = covariance(self.kernel, points, points), covariance(self.kernel, rows, points)
        return Basis.of(gram, cross, prior_variance(self.kernel, rows))


class FromOperator(Stateful):
    """Of the Gram matrix of N rows. Rows x are positions among those, (B,), or k(x, X), (B, N), with k(x, x), (B,)."""

    points: Tensor  # the inducing rows' positions, (Z,)

    def __init__(self, gram: Tensor | LinearOperator, inducing: int | Tensor | None) -> None:
        super().__init__(integers=("points",))
        if not isinstance(inducing, Tensor):
            order = torch.randperm(gram.shape[0], generator=torch.Generator().manual_seed(0), device="cpu")
            inducing = order[: inducing or N_INDUCING].sort().values
        self.gram = to_linear_operator(gram)
        self.to(gram.device).store(points=self._positions("inducing", inducing))

    def forward(self, x: Tensor | LinearOperator | None, prior: Tensor | None = None) -> Basis:
        if prior is None:
            rows = torch.arange(self.gram.shape[0], device=self.points.device) if x is None else self._positions("x", x)
            x, prior = self.gram[rows], self.gram[rows][:, rows].diagonal()
        elif x is None or len(x.shape) != 2 or x.shape[1] != self.gram.shape[0]:
            raise InputError(f"cross must have the shape (rows, {self.gram.shape[0]} labelled rows).")
        check_shape("prior", prior, rows=x.shape[0])
        return Basis.of(self.gram[self.points][:, self.points].to_dense(), to_dense(x[:, self.points]), prior)

    def _positions(self, name: str, positions: object) -> Tensor:
        n = self.gram.shape[0]
        if not isinstance(positions, Tensor) or positions.ndim != 1 or positions.dtype != torch.int64:
            raise InputError(f"{name} must be positions among the Gram matrix's rows, as a vector of int64.")
        if not len(positions) or not 0 <= positions.min() <= positions.max() < n:
            raise InputError(f"{name} must have positions from 0 to {n - 1}.")
        return positions
