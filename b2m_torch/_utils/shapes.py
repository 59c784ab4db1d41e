"""One line for a tensor of the wrong shape."""

from torch import Tensor

from b2m_torch.errors import InputError


def check_shape(name: str, tensor: object, **axes: int | None) -> None:
    """`check_shape("y", y, rows=None, labels=5)`. None allows any size."""
    if not isinstance(tensor, Tensor):
        raise InputError(f"{name} must be a tensor, not {type(tensor).__name__}.")
    sizes = zip(tensor.shape, axes.values(), strict=False)
    if tensor.ndim != len(axes) or any(wanted not in (None, size) for size, wanted in sizes):
        expected = ", ".join(axis if size is None else f"{size} {axis}" for axis, size in axes.items())
        raise InputError(f"{name} must have the shape ({expected}), not {tuple(tensor.shape)}.")
