"""What tells one setting from another in a run's key. No two that behave differently may share one."""

import inspect
import uuid
from pickle import PicklingError
from types import CodeType, FunctionType
from typing import Any

import torch
from gpytorch.kernels import Kernel
from joblib.hashing import NumpyHasher

from b2m_torch.errors import note
from b2m_torch.features.kernel_descriptions import CUSTOM, describe

UNHASHABLE = (PicklingError, OSError, TypeError, AttributeError, ValueError, RuntimeError)


class StateHasher(NumpyHasher):
    """A pickle knows a tensor by its address and a function by its name, and neither says what it is."""

    def save(self, value: Any) -> None:
        if isinstance(value, torch.Tensor):
            content = value.detach().cpu().to_dense().contiguous().reshape(-1).view(torch.uint8).numpy()
            value = str(value.dtype), tuple(value.shape), value.requires_grad, content
        elif isinstance(value, torch.nn.Module):  # its hooks are numbered by a global count
            state = {name: own for name, own in vars(value).items() if "state_dict" not in name}
            value = (
                type(value),
                {name: [*own.values()] if name.endswith("_hooks") else own for name, own in state.items()},
            )
        elif isinstance(value, FunctionType):
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            value = value.__qualname__, value.__code__, value.__defaults__, value.__kwdefaults__, cells
        elif isinstance(value, CodeType):
            value = value.co_code, value.co_consts, value.co_names
        elif isinstance(value, frozenset):  # whose order changes from one process to the next
            value = sorted(map(repr, value))
        super().save(value)


def fingerprint(value: Any) -> str:
    """A hash of the state, and of the source of any classes. Where there is none, it differs every time."""
    kind = value if isinstance(value, type) else type(value)
    try:
        sources = [inspect.getsource(base) for base in kind.__mro__ if base.__module__ != "builtins"]
        return StateHasher().hash((value, sources))
    except UNHASHABLE:
        note(f"Changes to {kind.__name__} cannot be told, so its runs are never reused. Define it in a file.")
        return uuid.uuid4().hex


def plain(value: Any) -> Any:
    """For JSON: an option that was given from Python. Stored runs are found by these forms, so they must stay."""
    if isinstance(value, Kernel):
        unsaid = [getattr(part, name) for part in value.modules() for name in ("nu", "power") if hasattr(part, name)]
        return [repr(value), value.state_dict(), *([fingerprint(value)] if describe(value) == CUSTOM else unsaid)]
    if isinstance(value, torch.dtype):
        return repr(value)
    return value.tolist() if hasattr(value, "tolist") else fingerprint(value)
