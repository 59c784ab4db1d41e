"""Code that a study names as module:Name or file.py:name. It is imported only where the user has allowed that."""

import hashlib
import importlib
import inspect
import re
import sys
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

import cloudpickle

from b2m_torch.errors import InputError

NAME = re.compile(r"([\w.]+|.+\.py):[\w.]+")


@dataclass(frozen=True)
class Importer:
    folder: Path  # the study file's, which is searched first, and then the working one
    is_allowed: bool

    def __call__(self, given: Any) -> Any:
        """What is no such name stays as it is."""
        if not isinstance(given, str) or not NAME.fullmatch(given):
            return given
        if not self.is_allowed:
            raise InputError(
                f"{given} is code, and importing it would run it. If you trust it, pass --allow-imports "
                "(allow_imports=True in Python)."
            )
        home, _, name = given.rpartition(":")
        file = (self.folder / Path(home).expanduser()).resolve() if home.endswith(".py") else None
        places = [*([file.parent] if file else []), self.folder.resolve(), Path.cwd()]
        sys.path[:0] = [str(place) for place in places if str(place) not in sys.path]
        importlib.invalidate_caches()
        try:
            found = attrgetter(name)(_module_of(file)) if file else resolve_name(given)
        except Exception as error:  # the user's module can raise anything
            raise InputError(f"{given} could not be imported: {type(error).__name__}: {error}") from error
        module = inspect.getmodule(found)
        if module and Path(getattr(module, "__file__", None) or "/none").parent in places:
            cloudpickle.register_pickle_by_value(module)  # so that workers on other machines need no copy of it
        return found


def _module_of(file: Path) -> ModuleType:
    """Named after its content too, so that no module of the same name is taken for it, nor an older version."""
    source = file.read_bytes()
    name = f"{file.stem.replace('.', '_')}_{hashlib.sha256(source).hexdigest()[:12]}"
    if name in sys.modules and sys.modules[name].__file__ == str(file):
        return sys.modules[name]
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file)
    try:
        exec(compile(source, file, "exec"), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    cloudpickle.register_pickle_by_value(module)  # no other process could import it by that name
    return module
