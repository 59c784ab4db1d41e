"""The name of a teacher, by which its stored guesses are found.

Callables that are made of the same code differ by their traits: the strings and functions that they hold, and the
arguments that are fixed in them. What a call may change is no trait, and nor is a secret.
"""

import dis
import hashlib
import inspect
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import cached_property, partial
from numbers import Number
from pathlib import PurePath
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from b2m_torch.errors import InputError

SECRET_NAME = re.compile(r"(?i)(key|token|secret|password|passwd|credentials?|authorization|(?<![a-z])auth)$")
NO_SECRET_NAME = re.compile(r"(?i)(model|prompt|task|label|tag|text|column)_?key$")
SECRET_VALUE = re.compile(r"(sk-|hf_|gsk_|xai-|AIza|Bearer )[\w.-]+")
SECRET_IN_URL = re.compile(r"(?i)(?<=://)[^/@\s]+@|(?<=[?&])[\w-]*(key|token|secret|password|sig)=[^&\s]*")
RANDOM_RUN = re.compile(r"[\w-]*(?=[A-Za-z]*\d)[A-Za-z\d]{24}[\w-]*")  # a key in code, where it has no name
DEEPEST = 6  # of callables inside callables, which may hold each other
DIGEST_BYTES = 5

Traits = dict[str, str]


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
        if _TraitReader().of_values(arguments, are_fixed=True) or _TraitReader().of(teacher.func):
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
    """Reads the traits of one callable. `changing` has the names that the code around it assigns to."""

    def __init__(self, changing: frozenset[str] = frozenset(), depth: int = 0) -> None:
        self._changing = changing
        self._depth = depth

    def of(self, value: Any) -> Traits:
        """The traits of a callable or of another object, each under its name."""
        if self._depth > DEEPEST or isinstance(value, type | ModuleType) or _is_top_level(value):
            return {}
        if isinstance(value, partial):
            inner = self._inside(set())
            arguments = inner.of_values(_fixed_arguments(value), are_fixed=True)
            return arguments | inner.of_values({"<function>": value.func})
        if isinstance(value, FunctionType):
            return self._of_function(value)
        if isinstance(value, MethodType):
            return self._of_object(value.__self__, [getattr(value, "__name__", "")])
        if callable(value):
            return self._of_object(value, ["__call__", "forward"])
        return self._of_object(value, _public_methods(type(value)))

    def of_values(self, values: Mapping[str, Any], *, are_fixed: bool = False) -> Traits:
        """Those of these named values that are traits. A number is one only if it is fixed, as others may count."""
        traits = {}
        for name, value in values.items():
            if _is_secret(name) or (name in self._changing and not are_fixed):
                continue
            text = self._text(value, is_fixed=are_fixed)
            if text is not None:
                traits[name] = text
        return traits

    def _inside(self, changing: set[str]) -> "_TraitReader":
        return _TraitReader(self._changing | changing, self._depth + 1)

    def _of_function(self, function: FunctionType) -> Traits:
        code = function.__code__
        used = _names(code, "LOAD_GLOBAL")
        held = {name: value for name, value in function.__globals__.items() if name in used}
        captured = {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # it has no value yet
                captured[name] = cell.cell_contents
        positional = code.co_varnames[: code.co_argcount]
        defaults = dict(zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False))
        defaults |= function.__kwdefaults__ or {}
        inner = self._inside(_names(code, "STORE_DEREF", "STORE_GLOBAL", "STORE_ATTR"))
        fixed = {name: value for name, value in captured.items() if name not in inner._changing} | defaults
        return {"<code>": _code_text(code)} | inner.of_values(held) | inner.of_values(fixed, are_fixed=True)

    def _of_object(self, owner: Any, methods: list[str]) -> Traits:
        """The traits among an object's public attributes, but for those that a call of these methods assigns to."""
        if isinstance(owner, type):
            return {}
        public = {name: value for name, value in _attributes(owner).items() if not name.startswith("_")}
        if self._depth > 0:  # of the objects that a held object holds in turn, only a model says what it is
            public = {name: value for name, value in public.items() if name == "model" or _is_plain(value)}
        wrapped = {"<function>": owner.__wrapped__} if "__wrapped__" in _attributes(owner) else {}
        inner = self._inside(_assigned_by(type(owner), methods))
        return inner.of_values(public | wrapped | {"<name>": _given_name(owner)})

    def _text(self, value: Any, *, is_fixed: bool) -> str | None:
        """A value in words that are the same in every process, or None if it is no trait."""
        if isinstance(value, Enum):
            return f"{type(value).__qualname__}.{value.name}"
        if isinstance(value, str | PurePath):
            return _without_secrets(str(value))
        if value is None or isinstance(value, Number | bytes):
            return str(value) if is_fixed else None
        if isinstance(value, tuple | frozenset):
            texts = [self._text(part, is_fixed=is_fixed) for part in value]
            parts = [text for text in texts if text is not None]
            return ascii(parts if isinstance(value, tuple) else sorted(parts)) if parts else None
        if isinstance(value, list | dict | set):
            return None
        if isinstance(value, ModuleType):
            return value.__name__
        traits = sorted(self.of(value).items())
        if not traits and not inspect.isroutine(value) and not isinstance(value, type):
            return None
        module = str(getattr(value, "__module__", "")).replace("__mp_main__", "__main__")
        return ascii([module, _code_name(value), traits])


def _is_plain(value: Any) -> bool:
    return isinstance(value, str | PurePath | Enum | tuple | partial) or inspect.isroutine(value)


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


def _assigned_by(kind: type, methods: list[str]) -> set[str]:
    """The attributes that these methods of a class assign to, themselves or through its other methods."""
    assigned: set[str] = set()
    waiting = set(methods)
    seen = {"__init__"}
    while waiting:
        name = waiting.pop()
        seen.add(name)
        for base in kind.__mro__:
            member = vars(base).get(name)
            function = member.fget if isinstance(member, property) else member
            if isinstance(function, FunctionType):
                code = inspect.unwrap(function).__code__
                assigned |= _names(code, "STORE_ATTR")
                waiting |= _names(code, "LOAD_ATTR", "LOAD_METHOD") - seen
    return assigned


def _names(code: CodeType, *operations: str) -> set[str]:
    """The names on which this code, or any code inside it, does one of these operations."""
    return {step.argval for step in _steps(code) if step.opname in operations}


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _steps(constant)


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
