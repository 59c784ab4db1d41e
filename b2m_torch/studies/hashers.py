"""Hashes that are the same in every process: of a value's state, and of the user's code that it reaches."""

import dis
import importlib.util
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import torch
from joblib.hashing import NumpyHasher

OUR_FOLDER = str(Path(__file__).parents[1])
LIBRARY_FOLDERS = (OUR_FOLDER, sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
BOOKKEEPING = ("_abc_impl", "_is_protocol")  # of a class, beside the names with two underscores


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


class CodeHasher(StateHasher):
    """Follows a user's classes and functions to the global names that they use. A library's are not followed.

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
        elif hasattr(type(value), "cache_info"):  # of functools, which a pickle knows by its name
            value = value.__wrapped__
        if isinstance(value, type | FunctionType | torch.nn.Module) and not _is_installed_class(value):
            is_new = id(value) not in self.met
            number, _ = self.met.setdefault(id(value), (len(self.met), value))  # held, so that its id stays its own
            value = _content(value) if is_new else f"met as number {number}"
        super().save(value)


def is_users_class(kind: type) -> bool:
    return _is_users(sys.modules.get(kind.__module__))


def _is_installed_class(value: Any) -> bool:
    if not isinstance(value, type) or is_users_class(value):
        return False
    return getattr(sys.modules[value.__module__], value.__qualname__, None) is value


def _content(value: Any) -> Any:
    if isinstance(value, torch.nn.Module):
        return value
    if isinstance(value, type):
        if not is_users_class(value):  # a library made it as it ran, so no pickle finds it
            return f"{value.__module__}.{value.__qualname__}"
        members = {name: own for name, own in vars(value).items() if not _is_bookkeeping(name, own)}
        return value.__qualname__, value.__bases__, members
    if not _is_users(sys.modules.get(value.__globals__.get("__name__", ""))):
        return value  # its state has its closure, where a library's decorator holds the user's code
    cells = [cell.cell_contents for cell in value.__closure__ or ()]
    return value.__code__, value.__defaults__, value.__kwdefaults__, cells, _used_by(value)


def _is_bookkeeping(name: str, member: Any) -> bool:
    is_special = name.startswith("__") and not isinstance(member, FunctionType)
    return is_special or name in BOOKKEEPING or inspect.ismemberdescriptor(member)


def _used_by(function: FunctionType) -> dict[str, Any]:
    """The global values that it reads, and the modules that it imports itself."""
    steps = list(_instructions(function.__code__))
    attributes = sorted({step.argval for step in steps if step.opcode in dis.hasname})
    used = {}
    for place, step in enumerate(steps):
        if step.opname == "LOAD_GLOBAL" and step.argval in function.__globals__ and step.argval[:2] != "__":
            used[step.argval] = _opened(function.__globals__[step.argval], attributes)
        elif step.opname == "IMPORT_NAME":
            level, members = (earlier.argval for earlier in steps[place - 2 : place])
            used[f"import {place}"] = _opened(_imported(function, step.argval, members, level), attributes)
    return used


def _imported(function: FunctionType, name: str, members: tuple[str, ...] | None, level: int) -> ModuleType | None:
    """What an import statement in this function gives, if that is the user's code. It may not have run yet."""
    try:
        if level == 0 and not _is_users_package(name.partition(".")[0]):
            return None
        return __import__(name, function.__globals__, None, members or (), level)
    except Exception:  # a user's module can raise anything, and the run reports it if it gets there
        return None


def _opened(value: Any, attributes: list[str], outer: tuple[ModuleType, ...] = ()) -> Any:
    """A user's module as those of its attributes that may be read. All else stays as it is."""
    if not isinstance(value, ModuleType) or value in outer or not _is_users(value):
        return value
    names = [name for name in attributes if name in vars(value) and not name.startswith("__")]
    return {name: _opened(vars(value)[name], attributes, (*outer, value)) for name in names}


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _is_users(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return True
    file = getattr(module, "__file__", None)
    places = [file] if file else getattr(module, "__path__", [])  # a folder with no __init__.py has no file
    return any(map(_is_users_path, places))


def _is_users_package(name: str) -> bool:
    """Told without importing it."""
    if (found := importlib.util.find_spec(name)) is None:
        return False
    places = [str(found.origin)] if found.has_location else found.submodule_search_locations or []
    return any(map(_is_users_path, places))


def _is_users_path(path: str) -> bool:
    return not any(Path(path).is_relative_to(folder) for folder in LIBRARY_FOLDERS)
