"""A method's model or strategy: a name, a user's class, or a user's object."""

import copy
import inspect
from dataclasses import dataclass
from functools import cached_property
from types import FunctionType
from typing import Any

from b2m_torch.errors import InputError
from b2m_torch.registry import names
from b2m_torch.registry.resolving import describe
from b2m_torch.studies.fingerprints import fingerprint


@dataclass(frozen=True)
class Source:
    """What a part is made from, whatever its options."""

    role: str  # "model" or "strategy"
    given: Any

    @property
    def name(self) -> str:
        return (
            self.given if isinstance(self.given, str) else (self.given if self.is_maker else type(self.given)).__name__
        )

    @property
    def is_maker(self) -> bool:
        return isinstance(self.given, type | FunctionType)

    @property
    def parameters(self) -> list[str]:
        if isinstance(self.given, str):
            return (names.model_options if self.role == "model" else names.strategy_options)(self.given)
        return [each.name for each in self._signature if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]

    @property
    def takes_any_option(self) -> bool:
        return any(each.kind == each.VAR_KEYWORD for each in self._signature)

    @cached_property
    def code(self) -> Any:
        """What tells it from others of its name: a built-in object's options, and for all else a hash."""
        if isinstance(self.given, str):
            return None
        is_pristine = not getattr(self.given, "is_fitted", False)
        return (is_pristine and describe(self.given)) or fingerprint(self.given)

    def make(self, options: dict[str, Any], offered: dict[str, Any]) -> Any:
        """A fresh one. Of what is `offered`, such as the seed, it gets what it has a parameter for."""
        options = {name: value for name, value in offered.items() if name in self.parameters} | copy.deepcopy(options)
        if isinstance(self.given, str):
            return (names.make_model if self.role == "model" else names.make_strategy)(self.given, **options)
        if not self.is_maker:
            return copy.deepcopy(self.given)
        try:
            return self.given(**options)
        except InputError:
            raise
        except Exception as error:  # a user's constructor can raise anything
            raise InputError(f"{self.name} could not be made: {type(error).__name__}: {error}") from error

    def stand_in(self, options: dict[str, Any], offered: dict[str, Any]) -> Any:
        """One that is good enough to check the options with, before the data is read."""
        return self.make(options, offered)

    @property
    def _signature(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.given).parameters.values()) if self.is_maker else []


@dataclass(frozen=True)
class Part:
    source: Source
    options: dict[str, Any]

    @property
    def name(self) -> str:
        return self.source.name

    def settings(self) -> dict[str, Any]:
        return {"name": self.name, "options": self.options, "code": self.source.code}
