"""The name of a teacher, by which its stored guesses are found.

Callables that are made of the same code differ by their traits: the values and functions that they hold, and the
arguments that are fixed in them. What a call changes is no trait, and nor is a secret.
"""

import hashlib
import inspect
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from enum import Enum
from functools import cached_property, partial
from numbers import Number
from pathlib import PurePath
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor, nn

from b2m_torch.errors import InputError
from b2m_torch.teachers.code_uses import Uses, names_in, uses_of_code, uses_of_methods

SECRET_NAME = re.compile(r"(?i)(key|token|secret|password|passwd|credentials?|authorization|(?<![a-z])auth)$")
NO_SECRET_NAME = re.compile(r"(?i)(model|prompt|task|label|tag|text|column)_?key$")
SECRET_ENTRY = re.compile(r"(?i)authorization|.*api[-_]?key")  # in a dictionary, where "password" may be a tag
SECRET_VALUE = re.compile(r"(sk-|hf_|gsk_|xai-|AIza|Bearer )[\w.-]+")
SECRET_IN_URL = re.compile(r"(?i)(?<=://)[^/@\s]+@|(?<=[?&])[\w-]*(key|token|secret|password|sig)=[^&\s]*")
RANDOM_RUN = re.compile(r"[\w-]*(?=[A-Za-z]*\d)[A-Za-z\d]{24}[\w-]*")  # a key in code, where it has no name
DEEPEST = 6  # of callables inside callables, which may hold each other
DIGEST_BYTES = 5
N_WEIGHTS = 256  # of each tensor of a network

Traits = dict[str, str]
Fillable = list | dict | set | np.ndarray | Tensor | pd.DataFrame | pd.Series


def name_of(teacher: Any) -> str:
    """The name under which a teacher's guesses are stored. It is the same in every process, and holds no argument.

    That is its `name` or `model`, or else the name of its function or class, with a digest of any traits.
    """
    if not callable(teacher):
        raise InputError("A teacher is an LLM(url, model=...), or a callable that takes texts and tags.")
    given = _given_name(teacher)
    if given is not None:
        return given
    _require_traits(teacher)
    traits = _TraitReader().of(teacher)
    if not traits:
        return _code_name(teacher)
    digest = hashlib.blake2s(ascii(sorted(traits.items())).encode(), digest_size=DIGEST_BYTES)
    return f"{_code_name(teacher)} #{digest.hexdigest()}"


def _given_name(teacher: Any) -> str | None:
    for attribute in ("name", "model"):
        name = getattr(teacher, attribute, None)
        if isinstance(name, str):
            return name
    return None


def _code_name(value: Any) -> str:
    """The name of the function, method or class that does a callable's work."""
    if isinstance(value, partial):
        return _code_name(value.func)
    if isinstance(value, MethodType):
        owner = value.__self__ if isinstance(value.__self__, type) else type(value.__self__)
        return f"{owner.__qualname__}.{getattr(value, '__name__', '')}"
    name = getattr(value, "__qualname__", None)
    return name if isinstance(name, str) else type(value).__qualname__


def _require_traits(teacher: Any) -> None:
    """Refuse a partial or a method of which nothing shows but objects that could be any."""
    if isinstance(teacher, partial):
        arguments = _fixed_arguments(teacher)
        if _TraitReader(_uses_of(teacher.func)).of_values(arguments, are_fixed=True) or _TraitReader().of(teacher.func):
            return
        if any(not _is_secret(name) and not isinstance(value, str) for name, value in arguments.items()):
            raise InputError(
                f"This partial of {_code_name(teacher)} cannot be told from another one, so their guesses would be "
                'mixed up. Give it a name first, as in teacher.name = "my model".'
            )
        _require_traits(teacher.func)
    elif isinstance(teacher, MethodType) and not isinstance(teacher.__self__, type):
        has_state = any(not _is_secret(name) for name in _attributes(teacher.__self__))
        if has_state and not _TraitReader().of(teacher):
            raise InputError(
                f"The method {_code_name(teacher)} cannot be told from that of another object, so their guesses would "
                'be mixed up. Give its object a name first, as in client.name = "my model".'
            )


class _TraitReader:
    """Reads the traits of one callable. `uses` are those of the code around it."""

    def __init__(self, uses: Uses | None = None, depth: int = 0) -> None:
        self._uses = uses or Uses()
        self._depth = depth
        self._open: set[int] = set()  # the ids of the containers that are being read, as one may hold itself

    def of(self, value: Any) -> Traits:
        """The traits of a callable or of another object, each under its name."""
        if self._depth > DEEPEST or isinstance(value, type | ModuleType) or _is_top_level(value):
            return {}
        if isinstance(value, partial):
            arguments = self._inside(_uses_of(value.func)).of_values(_fixed_arguments(value), are_fixed=True)
            return arguments | self._inside(Uses()).of_values({"<function>": value.func})
        if isinstance(value, FunctionType):
            return self._of_function(value)
        if isinstance(value, MethodType):
            return self._of_object(value.__self__, _uses_of(value))
        if callable(value):
            return self._of_object(value, _uses_of(value))
        any_method = uses_of_methods(type(value), _public_methods(type(value)))
        called = uses_of_methods(type(value), self._uses.read)
        return self._of_object(value, replace(any_method, read=called.read))

    def of_values(self, values: Mapping[str, Any], *, are_fixed: bool = False) -> Traits:
        """Those of these named values that are traits. No call can put another value in the place of a fixed one."""
        traits = {}
        for name, value in values.items():
            is_replaced = name in self._uses.assigned and not are_fixed
            is_filled = name in self._uses.filled and isinstance(value, Fillable)
            if _is_secret(name) or is_replaced or is_filled:
                continue
            text = self._text(value)
            if text is not None:
                traits[name] = text
        return traits

    def _inside(self, uses: Uses) -> "_TraitReader":
        return _TraitReader(self._uses | uses, self._depth + 1)

    def _of_function(self, function: FunctionType) -> Traits:
        code = function.__code__
        used = names_in(code, "LOAD_GLOBAL")
        held = {name: value for name, value in function.__globals__.items() if name in used}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # it has no value yet
                held[name] = cell.cell_contents
        positional = code.co_varnames[: code.co_argcount]
        defaults = dict(zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False))
        defaults |= function.__kwdefaults__ or {}
        inner = self._inside(uses_of_code(code))
        return {"<code>": _code_text(code)} | inner.of_values(held) | inner.of_values(defaults, are_fixed=True)

    def _of_object(self, owner: Any, uses: Uses) -> Traits:
        """The traits among the attributes that a call reads, and among the public ones that say what an object is."""
        if isinstance(owner, type):
            return {}
        inner = self._inside(uses)
        attributes = _attributes(owner)
        telling = {name: own for name, own in attributes.items() if name in inner._uses.read or self._says(name, own)}
        wrapped = {"<function>": owner.__wrapped__} if "__wrapped__" in attributes else {}
        named = {"<name>": name} if (name := _given_name(owner)) else {}
        return inner.of_values(telling | wrapped | named | {"<learned>": _learned(owner)})

    def _says(self, name: str, value: Any) -> bool:
        """Whether an attribute says what its object is, even if no call is seen to read it."""
        if name.startswith("_") or isinstance(value, Number | Fillable | None):  # it may be a time or a log
            return False
        is_plain = isinstance(value, str | PurePath | Enum | tuple | partial) or inspect.isroutine(value)
        return is_plain or name == "model" or self._depth == 0

    def _text(self, value: Any) -> str | None:
        """A value in words that are the same in every process, or None if it is no trait."""
        if isinstance(value, Enum):
            return f"{type(value).__qualname__}.{value.name}"
        if isinstance(value, str | PurePath):
            return _without_secrets(str(value))
        if isinstance(value, Number | np.generic | bytes | None):
            return str(value)
        if isinstance(value, re.Pattern):
            return ascii([value.pattern, value.flags])
        if isinstance(value, tuple | frozenset | Fillable):
            return self._text_of_parts(value)
        if isinstance(value, ModuleType):
            return value.__name__
        traits = sorted(self.of(value).items())
        if not traits and not inspect.isroutine(value) and not isinstance(value, type):
            return None
        module = str(getattr(value, "__module__", "")).replace("__mp_main__", "__main__")
        return ascii([module, _code_name(value), traits])

    def _text_of_parts(self, value: Any) -> str | None:
        """`_text` for a container or an array."""
        if id(value) in self._open:
            return None
        self._open.add(id(value))
        texts = [text for text in map(self._text, _parts(value)) if text is not None]
        self._open.remove(id(value))
        return ascii(sorted(texts) if isinstance(value, set | frozenset) else texts) if texts else None


def _parts(value: Any) -> Iterable[Any]:
    """What a container holds. An array of numbers has its shape, and a digest of them."""
    if isinstance(value, pd.DataFrame | pd.Series):
        return [value.to_csv()]
    if isinstance(value, Tensor):
        value = value.detach().to_dense().float().cpu().numpy()
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            return value.ravel().tolist()
        return [value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    if isinstance(value, dict):
        return [pair for pair in value.items() if not SECRET_ENTRY.fullmatch(str(pair[0]))]
    return value


def _uses_of(teacher: Any) -> Uses:
    """Those of the code that a call runs, as far as it is the callable's own."""
    if isinstance(teacher, FunctionType):
        return uses_of_code(teacher.__code__)
    if isinstance(teacher, MethodType):
        return uses_of_methods(type(teacher.__self__), [getattr(teacher, "__name__", "")])
    return uses_of_methods(type(teacher), ["__call__", "forward"])


def _is_top_level(value: Any) -> bool:
    """Whether it is a function, decorated or not, that its own name stands for."""
    name = getattr(value, "__qualname__", None)
    if not isinstance(name, str) or "<" in name or isinstance(value, MethodType):
        return False
    if isinstance(value, FunctionType) and value.__code__.co_qualname == name:
        return True
    found: Any = sys.modules.get(getattr(value, "__module__", ""))
    for part in name.split("."):
        found = getattr(found, part, None)
    return found is value


def _fixed_arguments(teacher: partial[Any]) -> dict[str, Any]:
    """A partial's arguments, each under its parameter's name, or else under its position."""
    names: list[str] = []
    with suppress(TypeError, ValueError):  # it has no signature
        parameters = inspect.signature(teacher.func).parameters.values()
        names = [own.name for own in parameters if own.kind in (own.POSITIONAL_ONLY, own.POSITIONAL_OR_KEYWORD)]
    names += [str(position) for position in range(len(names), len(teacher.args))]
    return dict(zip(names, teacher.args, strict=False)) | teacher.keywords


def _attributes(owner: Any) -> dict[str, Any]:
    """What an object holds in its dictionary or its slots, but for what it works out on first use."""
    attributes = dict(getattr(owner, "__dict__", {}))
    for kind in type(owner).__mro__:
        for name, member in vars(kind).items():
            if isinstance(member, cached_property):
                attributes.pop(name, None)
            elif isinstance(member, MemberDescriptorType) and hasattr(owner, name):
                attributes[name] = getattr(owner, name)
    return attributes


def _public_methods(kind: type) -> list[str]:
    return [name for name in dir(kind) if not name.startswith("_")]


def _learned(value: Any) -> dict[str, Any]:
    """The weights of a network or a fitted estimator, of which a large tensor's first ones stand for it all."""
    if isinstance(value, nn.Module):
        tensors = {
            name: own for name, own in value.named_parameters() if not (own.is_meta or nn.parameter.is_lazy(own))
        }
        return {name: own.flatten()[:N_WEIGHTS] for name, own in tensors.items()}
    if hasattr(type(value), "get_params"):  # scikit-learn ends the name of whatever is fitted with _
        fitted = {name: own for name, own in _attributes(value).items() if name.endswith("_")}
        return value.get_params(deep=False) | fitted
    return {}


def _code_text(code: CodeType) -> str:
    """What a function does, whatever file and line it stands on."""
    constants = [_constant_text(constant) for constant in code.co_consts]
    return ascii([code.co_code, code.co_names, code.co_freevars, constants])


def _constant_text(constant: object) -> str:
    if isinstance(constant, CodeType):
        return _code_text(constant)
    if isinstance(constant, frozenset):  # its order differs from process to process
        return ascii(sorted(map(_constant_text, constant)))
    if isinstance(constant, str):
        return ascii(None if RANDOM_RUN.fullmatch(constant) else _without_secrets(constant))
    return ascii(constant)


def _is_secret(name: str) -> bool:
    return bool(SECRET_NAME.search(name)) and not NO_SECRET_NAME.search(name)


def _without_secrets(text: str) -> str | None:
    """None for a text that is a key, and an address without its password or key."""
    return None if SECRET_VALUE.fullmatch(text) else SECRET_IN_URL.sub("", text)
