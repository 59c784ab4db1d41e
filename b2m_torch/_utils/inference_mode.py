"""Keeping a caller's `torch.inference_mode` out of what we keep."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def ordinary_tensors() -> Iterator[None]:
    """Suspend inference mode, whose tensors can never again take part in a gradient. It is a decorator too.

    Gradients stay on or off as they were, whereas `torch.inference_mode(False)` alone turns them on.
    """
    has_gradients = torch.is_grad_enabled()
    with torch.inference_mode(False), torch.set_grad_enabled(has_gradients):
        yield
