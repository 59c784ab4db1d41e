"""The base of every module whose buffers get their size from the data."""

from typing import Any

import torch
from torch import Tensor, nn


class Stateful(nn.Module):
    """Buffers start empty, so `.to(device, dtype)` works before a fit, and take any shape from a checkpoint."""

    def __init__(self, *buffers: str, integers: tuple[str, ...] = (), unsaved: tuple[str, ...] = ()) -> None:
        super().__init__()
        for name in (*buffers, *unsaved):
            self.register_buffer(name, torch.empty(0), persistent=name not in unsaved)
        for name in integers:
            self.register_buffer(name, torch.empty(0, dtype=torch.int64))
        self.register_load_state_dict_pre_hook(_take_checkpoint_shapes)

    def store(self, **values: Tensor) -> None:
        """Replace buffers, keeping the device and dtype that the user chose."""
        for name, value in values.items():
            buffer = self.get_buffer(name)
            setattr(self, name, value.to(buffer.device, buffer.dtype))


def _take_checkpoint_shapes(module: nn.Module, state: dict[str, Any], prefix: str, *_: object) -> None:
    for name, buffer in list(module.named_buffers(recurse=False)):
        if isinstance(saved := state.get(prefix + name), Tensor):
            setattr(module, name, saved.to(buffer.device, copy=True))
            if saved.is_floating_point():
                module.to(saved.dtype)  # narrowing a float64 fit would change its predictions in silence
