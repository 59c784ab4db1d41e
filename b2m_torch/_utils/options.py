"""Checks of the options that users pass. Each returns a plain Python value, which can be stored."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import TYPE_CHECKING

from b2m_torch.errors import InputError, unknown_name

if TYPE_CHECKING:
    import torch


def whole_number(name: str, value: object, minimum: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)


def number(name: str, value: object, minimum: float = 0, maximum: float = math.inf) -> float:
    if not isinstance(value, Real) or not math.isfinite(value) or not minimum <= float(value) <= maximum:
        span = f"of at least {minimum:g}" if maximum == math.inf else f"from {minimum:g} to {maximum:g}"
        raise InputError(f"{name} must be a number {span}, not {value!r}.")
    return float(value)


def positive(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a number above 0, not {value!r}.")
    return float(value)


def random_seed(value: object) -> int:
    seed = whole_number("seed", value, minimum=0)
    if seed >= 2**32:
        raise InputError(f"seed must be below 2**32, not {seed}.")
    return seed


def one_of(name: str, value: object, known: Collection[str]) -> str:
    if not isinstance(value, str) or value not in known:
        raise unknown_name(name, value, known)
    return str(value)


def usable_device(value: "str | torch.device") -> "torch.device":
    """The device with its index, as tensors report it."""
    import torch

    try:
        probe = torch.zeros(1, dtype=torch.float64, device=value)
        probe.cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        cause = str(error).splitlines()[0].split(". ")[0].rstrip(".")
        raise InputError(f"The device {str(value)!r} cannot be used: {cause}. Use cpu, or cuda with a GPU.") from error
    return probe.device
