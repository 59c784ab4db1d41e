"""Keeping a caller's mixed precision out of our linear algebra."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch


@contextmanager
def full_precision() -> Iterator[None]:
    """Suspend `torch.autocast`: a Gram matrix in 16 bits is not even positive definite. It is a decorator too."""
    with ExitStack() as stack:
        for device_type in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            stack.enter_context(torch.autocast(device_type, enabled=False))
        yield
