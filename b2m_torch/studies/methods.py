"""A study's methods: a model, a strategy, their options, and a sweep over options."""

import copy
import inspect
import itertools
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pickle import PicklingError
from typing import Any

import joblib

from b2m_torch._utils.options import Probability, check, one_of
from b2m_torch.errors import InputError, unknown_name
from b2m_torch.io.files import note
from b2m_torch.registry import names
from b2m_torch.registry.resolving import as_model, as_strategy, check_pair, describe
from b2m_torch.studies.entries import as_list, as_table, as_text
from b2m_torch.studies.measures import THRESHOLDS

KEYS = ("name", "model", "strategy", "options", "sweep", "threshold")


@dataclass(frozen=True)
class Part:
    """A model or a strategy: a name with options, or a user's object."""

    given: Any
    options: dict[str, Any]
    code: Any  # what tells one of the user's objects from another

    @property
    def name(self) -> str:
        return self.given if isinstance(self.given, str) else type(self.given).__name__


@dataclass(frozen=True)
class Method:
    name: str
    model: Part
    strategy: Part
    threshold: str | float

    def make(self, seed: int) -> tuple[Any, Any]:
        """A fresh model and strategy."""
        model, strategy = copy.deepcopy((self.model.given, self.strategy.given))
        if isinstance(model, str):
            model = names.make_model(model, **{"seed": seed} | self.model.options)
        if isinstance(strategy, str):
            strategy = names.make_strategy(strategy, **self.strategy.options)
        return model, strategy

    def settings(self) -> dict[str, Any]:
        """All that decides its results, which its name does not."""
        parts = {"model": self.model, "strategy": self.strategy}
        settings = {role: {"name": p.name, "options": p.options, "code": p.code} for role, p in parts.items()}
        return {**settings, "threshold": self.threshold}


def read_methods(entry: Any, *, passive: bool) -> list[Method]:
    """One entry of `methods`, which a sweep makes several."""
    if isinstance(entry, str):
        entry = dict(zip(("model", "strategy"), map(str.strip, entry.split("/", 1)), strict=False))
    entry = as_table("A method", entry if isinstance(entry, Mapping) else {"model": entry}, KEYS)
    if "model" not in entry:
        raise InputError("A method needs a model.")
    model, strategy = entry["model"], entry.get("strategy")
    if strategy is None:
        strategy = "random" if passive else as_strategy(None, as_model(model, 0)).name
    elif passive and strategy != "random":
        raise InputError("A study with sizes takes random rows, so its methods have no strategy.")
    threshold = entry.get("threshold", "f1")
    if isinstance(threshold, str):
        threshold = one_of("threshold", threshold, THRESHOLDS)
    else:
        threshold = check("threshold", threshold, Probability)

    fixed, sweep = (_flattened(as_table(key, entry.get(key, {}))) for key in ("options", "sweep"))
    codes, methods = (_code(model), _code(strategy)), []
    for values in itertools.product(*(as_list(f"The sweep over {key}", sweep[key]) for key in sweep)):
        swept = dict(zip(sweep, values, strict=True))
        options = _by_owner(fixed | swept, model, strategy)
        parts = Part(model, options["model"], codes[0]), Part(strategy, options["strategy"], codes[1])
        name = as_text("name", entry.get("name", parts[0].name if passive else f"{parts[0].name}/{parts[1].name}"))
        if shown := swept if "name" in entry else fixed | swept:
            name += f" ({', '.join(f'{key}={value}' for key, value in shown.items())})"
        methods.append(Method(name, *parts, threshold))

        made_model, made_strategy = methods[-1].make(seed=0)
        check_pair(as_model(made_model, 0), as_strategy(made_strategy, made_model))
    return methods


def _flattened(options: dict[str, Any]) -> dict[str, Any]:
    """TOML reads `model.noise = 1` as a table inside a table."""
    flat = {key: value for key, value in options.items() if key not in ("model", "strategy")}
    for role in ("model", "strategy"):
        flat |= {f"{role}.{key}": value for key, value in as_table(role, options.get(role, {})).items()}
    return flat


def _by_owner(options: dict[str, Any], model: Any, strategy: Any) -> dict[str, dict[str, Any]]:
    known = {
        "model": names.model_options(model) if isinstance(model, str) else [],
        "strategy": names.strategy_options(strategy) if isinstance(strategy, str) else [],
    }
    result: dict[str, dict[str, Any]] = {role: {} for role in known}
    for key, value in options.items():
        prefix, _, option = str(key).rpartition(".")
        owners = [role for role in known if option in known[role] and prefix in ("", role)]
        if not owners:
            raise unknown_name("option", key, [*known["model"], *known["strategy"]])
        if len(owners) > 1:
            raise InputError(f"Both parts have the option {key}. Write model.{key} or strategy.{key}.")
        result[owners[0]][option] = value
    return result


def _code(part: Any) -> Any:
    """A built-in object's options; for any other, a hash of its state and of the source of its classes."""
    if isinstance(part, str) or (description := describe(part)):
        return None if isinstance(part, str) else description
    try:
        return joblib.hash((part, [inspect.getsource(kind) for kind in type(part).__mro__ if kind is not object]))
    except (PicklingError, OSError, TypeError, AttributeError):
        note(f"Changes to {type(part).__name__} cannot be told, so its runs are never reused. Define it in a file.")
        return uuid.uuid4().hex
