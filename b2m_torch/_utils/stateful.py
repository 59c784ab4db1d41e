"""The base of every module whose buffers get their size from the data."""

from typing import Any, Self

import torch
from torch import Tensor, nn

from b2m_torch._utils.inference_mode import ordinary_tensors

SPARSE_PARTS = ("indices", "values", "shape")


class Stateful(nn.Module):
    """Buffers start empty, so `.to(device, dtype)` works before a fit, and take any shape from a checkpoint.

    In `state_dict()` every buffer is dense, contiguous and a copy of its own, as safetensors requires.
    State that is made under `torch.inference_mode` can take part in gradients later.
    """

    @ordinary_tensors()
    def __init__(self, *buffers: str, integers: tuple[str, ...] = (), unsaved: tuple[str, ...] = ()) -> None:
        super().__init__()
        for name in (*buffers, *unsaved):
            self.register_buffer(name, torch.empty(0), persistent=name not in unsaved)
        for name in integers:
            self.register_buffer(name, torch.empty(0, dtype=torch.int64))
        self.register_state_dict_post_hook(_make_plain)
        self.register_load_state_dict_pre_hook(_fit_to_checkpoint)

    def store(self, **values: Tensor) -> None:
        """Replace buffers, keeping the device and dtype that the user chose."""
        for name, value in values.items():
            buffer = self.get_buffer(name)
            value = value.to(buffer.device, buffer.dtype)
            value = value if value.is_sparse else value.contiguous()
            if value.is_inference():
                with ordinary_tensors():
                    value = value.clone()
            setattr(self, name, value)

    def _apply(self, *arguments: Any, **options: Any) -> Self:
        """The way of `to`, `double` and the like."""
        with ordinary_tensors():
            return super()._apply(*arguments, **options)

    def prepare_for(self, state: dict[str, Any], prefix: str) -> None:
        """Called before a checkpoint is loaded. It may change `state`, and add the modules that it needs."""


def _make_plain(module: nn.Module, state: dict[str, Any], prefix: str, *_: object) -> None:
    for name, buffer in module.named_buffers(prefix.removesuffix("."), remove_duplicate=False):
        if name in state and buffer.is_sparse:
            del state[name]
            parts = buffer.indices().clone(), buffer.values().clone(), torch.tensor(buffer.shape)
            state.update(zip((f"{name}.{part}" for part in SPARSE_PARTS), parts, strict=True))
        elif name in state:
            state[name] = buffer.detach().clone(memory_format=torch.contiguous_format)


def _fit_to_checkpoint(module: Stateful, state: dict[str, Any], prefix: str, *_: object) -> None:
    module.prepare_for(state, prefix)
    for name, buffer in list(module.named_buffers(recurse=False, remove_duplicate=False)):
        if f"{prefix}{name}.indices" in state:
            indices, values, shape = (state.pop(f"{prefix}{name}.{part}") for part in SPARSE_PARTS)
            sparse = torch.sparse_coo_tensor(indices, values, shape.tolist(), check_invariants=True)
            state[prefix + name] = sparse.coalesce()
        if isinstance(saved := state.get(prefix + name), Tensor):
            if saved.is_floating_point() and saved.dtype != module.get_buffer(name).dtype:
                module.to(saved.dtype)  # narrowing a float64 fit would change its predictions in silence
            module.store(**{name: saved.to(buffer.device, copy=True)})
