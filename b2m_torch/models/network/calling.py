"""From a batch's inputs to a network's features."""

import inspect
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from b2m_torch.data.loaders import FEATURE_KEYS, INDEX_KEYS
from b2m_torch.errors import InputError


def moved(inputs: Any, like: Tensor) -> Any:
    """Inputs on the network's device. Real numbers and bytes, such as pixels, get its dtype too; token ids do not."""

    def move(tensor: Tensor) -> Tensor:
        is_measurement = tensor.is_floating_point() or tensor.dtype == torch.uint8
        return tensor.to(like.device, like.dtype if is_measurement else tensor.dtype)

    return tree_map_only(Tensor, move, inputs)


def as_arguments(network: nn.Module, inputs: Any) -> tuple[Any, bool]:
    """What of a batch the network takes, and whether as keywords.

    Of a dictionary, `forward` gets the entries that it names. Failing that it gets the one tensor, or all as `batch`.
    """
    if not isinstance(inputs, Mapping):
        return inputs, False
    names = inspect.signature(network.forward).parameters
    if named := {key: value for key, value in inputs.items() if key in names}:
        return named, True
    keys = [key for key, value in inputs.items() if isinstance(value, Tensor) and str(key).lower() not in INDEX_KEYS]
    keys = [key for key in keys if str(key).lower() in FEATURE_KEYS] or keys
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in names.values()) and len(keys) > 1:
        return {key: inputs[key] for key in keys}, True
    if len(keys) == 1 and "batch" not in names:
        return inputs[keys[0]], False
    return inputs, False


def checked_features(output: Any) -> Tensor:
    """(B, D). What a global pooling leaves, (B, D, 1, 1), is that too."""
    if isinstance(output, Tensor) and output.is_floating_point() and output.ndim >= 2:
        if all(size == 1 for size in output.shape[2:]):
            return output.flatten(1)
        found = f"the shape {tuple(output.shape)}. End it with a pooling layer, or with nn.Flatten()"
    elif isinstance(output, Tensor):
        found = f"{output.dtype} of the shape {tuple(output.shape)}"
    else:
        found = f"a {type(output).__name__}. Wrap it in a module that returns the features alone"
    raise InputError(f"The network must give features of the shape (rows, features), but it gave {found}.")
