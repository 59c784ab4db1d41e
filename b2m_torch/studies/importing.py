"""Code that a study names as module:Name. It is imported only where the user has allowed that."""

import importlib
import inspect
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import cloudpickle

from b2m_torch.errors import InputError

NAME = re.compile(r"[\w.]+:[\w.]+")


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
        places = [self.folder.resolve(), Path.cwd()]
        sys.path[:0] = [str(place) for place in places if str(place) not in sys.path]
        importlib.invalidate_caches()
        try:
            found = resolve_name(given)
        except Exception as error:  # the user's module can raise anything
            raise InputError(f"{given} could not be imported: {type(error).__name__}: {error}") from error
        module = inspect.getmodule(found)
        if module and Path(getattr(module, "__file__", None) or "/none").parent in places:
            cloudpickle.register_pickle_by_value(module)  # so that workers on other machines need no copy of it
        return found
