"""What tells one setting from another in a run's key. No two that behave differently may share one."""

import inspect
import uuid
from pickle import PicklingError
from typing import Any

import torch
from gpytorch.kernels import Kernel

from b2m_torch.errors import note
from b2m_torch.features.kernel_descriptions import CUSTOM, describe
from b2m_torch.studies.hashers import CodeHasher, is_users_class

UNHASHABLE = (PicklingError, OSError, TypeError, AttributeError, ValueError, RuntimeError)


def fingerprint(value: Any) -> str:
    """A hash of a value's state, and of all the user's code that it reaches. Failing that, it differs every time.

    The code of installed packages is not followed, but the source of the value's own classes counts.
    """
    kind = value if isinstance(value, type) else type(value)
    installed = [base for base in kind.__mro__ if base.__module__ != "builtins" and not is_users_class(base)]
    try:
        return CodeHasher().hash((value, [inspect.getsource(base) for base in installed]))
    except UNHASHABLE as error:
        name = getattr(value, "__name__", kind.__name__)
        note(f"Changes to {name} cannot be told, so its runs are never reused: {error}")
        return uuid.uuid4().hex


def plain(value: Any) -> Any:
    """For JSON: an option that was given from Python. Stored runs are found by these forms, so they must stay."""
    if isinstance(value, Kernel):
        unsaid = [getattr(part, name) for part in value.modules() for name in ("nu", "power") if hasattr(part, name)]
        return [repr(value), value.state_dict(), *([fingerprint(value)] if describe(value) == CUSTOM else unsaid)]
    if isinstance(value, torch.dtype):
        return repr(value)
    return value.tolist() if hasattr(value, "tolist") else fingerprint(value)
