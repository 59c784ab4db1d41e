"""A GPyTorch kernel as plain values, which a saved model can hold."""

import copy
from typing import Any

import torch
from gpytorch import kernels
from gpytorch.constraints import Interval
from gpytorch.kernels import Kernel

# The kernels that a file may name, with the attributes that their constructors take.
_STORABLE = {
    "RBFKernel": (),
    "MaternKernel": ("nu",),
    "RQKernel": (),
    "LinearKernel": (),
    "PolynomialKernel": ("power",),
    "PeriodicKernel": (),
    "CosineKernel": (),
    "ScaleKernel": (),
    "AdditiveKernel": (),
    "ProductKernel": (),
}
CUSTOM = "custom"


def describe(kernel: Kernel) -> dict[str, Any] | str:
    """Plain values from which `rebuild` makes this kernel again, or CUSTOM if they cannot."""
    try:
        description = {**_structure(kernel), "state": dict(kernel.state_dict())}
        rebuilt = rebuild(description)
    except (KeyError, RuntimeError):
        return CUSTOM
    return description if _behaviour(kernel) == _behaviour(rebuilt) else CUSTOM


def rebuild(description: dict[str, Any]) -> Kernel:
    kernel = _construct(description).double()
    kernel.load_state_dict(description["state"])
    return kernel


def _behaviour(kernel: Kernel) -> list[object]:
    """A custom constraint has the same state as the standard one, and maps it to other values."""
    probe = torch.tensor([-1.0, 2.0], dtype=torch.float64)
    parts = list(copy.deepcopy(kernel).to(probe).modules())
    return [*map(type, parts), *(part.transform(probe).tolist() for part in parts if isinstance(part, Interval))]


def _structure(kernel: Kernel) -> dict[str, Any]:
    name = type(kernel).__name__
    if type(kernel) is not getattr(kernels, name, None):
        raise KeyError(name)
    options = {option: getattr(kernel, option) for option in ("ard_num_dims", *_STORABLE[name])}
    options["active_dims"] = None if kernel.active_dims is None else kernel.active_dims.tolist()
    parts = [kernel.base_kernel] if name == "ScaleKernel" else getattr(kernel, "kernels", [])
    return {
        "name": name,
        "options": {option: value for option, value in options.items() if value is not None},
        "parts": [_structure(part) for part in parts],
    }


def _construct(structure: dict[str, Any]) -> Kernel:
    if structure["name"] not in _STORABLE:
        raise KeyError(structure["name"])
    return getattr(kernels, structure["name"])(*map(_construct, structure["parts"]), **structure["options"])
