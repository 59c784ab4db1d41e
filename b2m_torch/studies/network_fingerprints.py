"""What tells one network from another in a run's key: its layers, its weights, and the user's code that it runs."""

import dis
import inspect
import site
import sys
import sysconfig
import uuid
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import torch

from b2m_torch.errors import note
from b2m_torch.studies.fingerprints import UNHASHABLE, StateHasher

LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
BOOKKEEPING = ("_abc_impl", "_is_protocol")  # of a class, beside the names with two underscores


def network_fingerprint(model: Any) -> str:
    """A hash of a model that has been made and not fitted. Where there is none, it differs every time."""
    try:
        return _CodeHasher().hash(model)
    except UNHASHABLE:
        note("Changes to a network cannot be told, since it holds what cannot be pickled. Its runs are never reused.")
        return uuid.uuid4().hex


class _CodeHasher(StateHasher):
    """Follows a user's classes and functions to the global names that they use. A library's count by their names.

    It reads compiled code, so it works at a prompt too, and a new comment changes nothing.
    """

    def __init__(self) -> None:
        super().__init__()
        self.met: dict[int, tuple[int, Any]] = {}  # code and modules can refer to themselves

    def save(self, value: Any) -> None:
        if isinstance(value, torch.nn.UninitializedParameter | torch.nn.UninitializedBuffer):
            value = "a lazy layer's weights"
        elif isinstance(value, ModuleType):
            value = value.__name__
        elif isinstance(value, staticmethod | classmethod):
            value = value.__func__
        elif isinstance(value, property):
            value = value.fget
        elif isinstance(value, cached_property):
            value = value.func
        if isinstance(value, type | FunctionType | torch.nn.Module):
            is_new = id(value) not in self.met
            number, _ = self.met.setdefault(id(value), (len(self.met), value))  # held, so that its id stays its own
            value = _content(value) if is_new else f"met as number {number}"
        super().save(value)


def _content(value: Any) -> Any:
    if isinstance(value, torch.nn.Module):
        return value
    if isinstance(value, type):
        if not _is_users(sys.modules.get(value.__module__)):
            return f"{value.__module__}.{value.__qualname__}"
        members = {name: own for name, own in vars(value).items() if not _is_bookkeeping(name, own)}
        return value.__qualname__, value.__bases__, members
    cells = [cell.cell_contents for cell in value.__closure__ or ()]
    if not _is_users(sys.modules.get(value.__globals__.get("__name__", ""))):
        # A decorator or a factory of a library may hold the user's code or settings.
        return value.__module__, value.__qualname__, cells
    return value.__code__, value.__defaults__, value.__kwdefaults__, cells, _used_by(value)


def _is_bookkeeping(name: str, member: Any) -> bool:
    is_special = name.startswith("__") and not isinstance(member, FunctionType)
    return is_special or name in BOOKKEEPING or inspect.ismemberdescriptor(member)


def _used_by(function: FunctionType) -> dict[str, Any]:
    """The global values that it reads, and the modules that it imports itself."""
    steps = list(_instructions(function.__code__))
    attributes = sorted({step.argval for step in steps if step.opcode in dis.hasname})
    used = {}
    for step in steps:
        if step.opname == "LOAD_GLOBAL" and step.argval in function.__globals__ and step.argval[:2] != "__":
            used[step.argval] = _opened(function.__globals__[step.argval], attributes)
        elif step.opname == "IMPORT_NAME" and step.argval in sys.modules and _is_users(sys.modules[step.argval]):
            used[step.argval] = _opened(sys.modules[step.argval], attributes)
    return used


def _opened(value: Any, attributes: list[str], outer: tuple[ModuleType, ...] = ()) -> Any:
    """A user's module as those of its attributes that may be read. All else stays as it is."""
    if not isinstance(value, ModuleType) or value in outer or not _is_users(value):
        return value
    names = [name for name in attributes if name in vars(value) and not name.startswith("__")]
    return {name: _opened(vars(value)[name], attributes, (*outer, value)) for name in names}


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _is_users(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return True
    file = getattr(module, "__file__", None)
    if file is None or module.__name__.partition(".")[0] == "b2m_torch":
        return False
    return not any(Path(file).is_relative_to(folder) for folder in LIBRARY_FOLDERS)
