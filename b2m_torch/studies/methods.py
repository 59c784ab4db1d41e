"""A study's methods: a model, a strategy, their options, and a sweep over options."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from b2m_torch._utils.options import Count, Flag, Probability, Seed, check, one_of
from b2m_torch._utils.seeding import seeded
from b2m_torch.errors import InputError, unknown_name
from b2m_torch.models.base import Model
from b2m_torch.registry.resolving import as_model, as_strategy, check_pair
from b2m_torch.studies.data import Data
from b2m_torch.studies.entries import as_list, as_table, as_text
from b2m_torch.studies.importing import Importer
from b2m_torch.studies.inputs import INPUTS
from b2m_torch.studies.measures import THRESHOLDS
from b2m_torch.studies.method_parts import Part, Source
from b2m_torch.studies.setfit import SetFit

LIMITS = {"sizes": Count, "seeds": Seed, "datasets": str}  # for a method that is too slow for the whole study
KEYS = ("name", "model", "strategy", "options", "sweep", "threshold", "inputs", "tag_examples", *LIMITS)
# Models that only a study has, since they need raw items and the tags' names.
PRESETS: dict[str, dict[str, Any]] = {
    "tag_logistic": {"model": "br_logistic", "options": {"C": 30}, "inputs": "axes", "tag_examples": True},
    "setfit": {"model": SetFit, "strategy": "random", "inputs": "items", "tag_examples": True},
}
STAND_INS = {"seed": 0, "n_labels": 2, "n_features": 2}  # with which a method is tried before the data is read


@dataclass(frozen=True)
class Method:
    name: str
    model: Part
    strategy: Part
    threshold: str | float
    inputs: str | None = None  # by default, what suits the model and the data
    tag_examples: bool = False
    takes_hints: bool = False
    limits: dict[str, list[Any]] = field(default_factory=dict)

    def form(self, data: Data) -> str:
        """Which of the `INPUTS` it gets. A collection's views as they are would be of little use to a baseline."""
        return self.inputs or ("given" if data.views is None or self.takes_hints else "axes")

    def check_suits(self, data: Data) -> None:
        has_texts = data.views is not None and data.x.texts is not None
        for is_needed, is_there, what in (
            (
                self.tag_examples or self.inputs == "items",
                data.views is not None,
                "texts or images with a list of tags",
            ),
            (self.inputs == "embeddings", data.encoder_name, "an encoder"),
            (self.model.source.given is SetFit or (self.tag_examples and self.inputs == "items"), has_texts, "texts"),
        ):
            if is_needed and not is_there:
                raise InputError(f"The method {self.name!r} needs {what}, which {data.name} does not have.")

    def make(self, offered: dict[str, Any]) -> tuple[Any, Any]:
        """A fresh model and strategy."""
        model, strategy = (part.source.make(part.options, offered) for part in (self.model, self.strategy))
        return model, strategy

    def settings(self) -> dict[str, Any]:
        """All that decides its results, which its name does not. What is not set is left out, as in older runs."""
        settings = {"model": self.model.settings(), "strategy": self.strategy.settings(), "threshold": self.threshold}
        return settings | {name: getattr(self, name) for name in ("inputs", "tag_examples") if getattr(self, name)}


def read_methods(entry: Any, importer: Importer, *, passive: bool) -> list[Method]:
    """One entry of `methods`, which a sweep makes several."""
    if isinstance(entry, str):
        entry = dict(zip(("model", "strategy"), map(str.strip, entry.split("/", 1)), strict=False))
    entry = as_table("A method", entry if isinstance(entry, Mapping) else {"model": entry}, KEYS)
    if "model" not in entry:
        raise InputError("A method needs a model.")
    fixed, sweep = (_flattened(as_table(key, entry.get(key, {}))) for key in ("options", "sweep"))
    preset_name = entry["model"] if isinstance(entry["model"], str) and entry["model"] in PRESETS else None
    preset = PRESETS.get(preset_name or "", {})
    entry = preset | entry | {"model": preset.get("model", entry["model"])}
    limits = {
        key: [check(f"Each of the {key}", value, kind) for value in as_list(key, entry[key])]
        for key, kind in LIMITS.items()
        if key in entry
    }
    is_passive = passive or "sizes" in limits
    if is_passive and entry.get("strategy") not in (None, "random"):
        raise InputError("A study with sizes takes random rows, so its methods have no strategy.")
    model, strategy = Source("model", importer(entry["model"])), importer(entry.get("strategy"))
    inputs = entry.get("inputs") and one_of("form of inputs", entry["inputs"], INPUTS)
    chosen = Source("strategy", _default_strategy(model, inputs, is_passive) if strategy is None else strategy)
    tag_examples = check("tag_examples", entry.get("tag_examples", False), Flag)
    base_name = preset_name or model.name
    name = as_text("name", entry.get("name", base_name if passive else f"{base_name}/{chosen.name}"))

    methods = []
    for values in itertools.product(*(enumerate(as_list(f"The sweep over {key}", sweep[key]), 1) for key in sweep)):
        numbered = dict(zip(sweep, values, strict=True))
        given = preset.get("options", {}) | fixed | {key: value for key, (_, value) in numbered.items()}
        options = _by_owner(given, model, chosen)
        with seeded(0):
            made = as_model(model.make(options["model"], STAND_INS), 0)
            check_pair(made, as_strategy(chosen.make(options["strategy"], STAND_INS), made))
        shown = ({} if "name" in entry else {key: (None, value) for key, value in fixed.items()}) | numbered
        suffix = f" ({', '.join(f'{key}={_shown(*value)}' for key, value in shown.items())})" if shown else ""
        parts = Part(model, options["model"]), Part(chosen, options["strategy"])
        takes_hints = isinstance(made, Model) and made.takes_hints
        methods.append(Method(name + suffix, *parts, _threshold(entry), inputs, tag_examples, takes_hints, limits))
    return methods


def _default_strategy(model: Source, inputs: str | None, is_passive: bool) -> str:
    if is_passive or inputs == "items":
        return "random" if is_passive else "entropy"
    is_users_class = model.is_maker and not (isinstance(model.given, type) and issubclass(model.given, Model))
    return as_strategy(None, None if is_users_class else as_model(model.make({}, STAND_INS), 0)).name


def _threshold(entry: dict[str, Any]) -> str | float:
    threshold = entry.get("threshold", "f1")
    is_goal = isinstance(threshold, str)
    return one_of("threshold", threshold, THRESHOLDS) if is_goal else check("threshold", threshold, Probability)


def _shown(place: int | None, value: Any) -> str:
    """Two kernels, say, can print alike, so an object goes by its class and its place in the sweep."""
    if isinstance(value, str | int | float | list | tuple | dict | None) or hasattr(value, "tolist"):
        return str(value)
    return f"{getattr(value, '__name__', type(value).__name__)} {place or ''}".strip()


def _flattened(options: dict[str, Any]) -> dict[str, Any]:
    """TOML reads `model.noise = 1` as a table inside a table."""
    flat = {key: value for key, value in options.items() if key not in ("model", "strategy")}
    for role in ("model", "strategy"):
        flat |= {f"{role}.{key}": value for key, value in as_table(role, options.get(role, {})).items()}
    return flat


def _by_owner(options: dict[str, Any], *sources: Source) -> dict[str, dict[str, Any]]:
    result: dict[str, dict[str, Any]] = {source.role: {} for source in sources}
    for key, value in options.items():
        prefix, _, option = str(key).rpartition(".")
        meant = [source for source in sources if prefix in ("", source.role)]
        owners = [own for own in meant if option in own.parameters] or [own for own in meant if own.takes_any_option]
        if not owners and not (sources[0].is_maker or isinstance(sources[0].given, str)):
            raise InputError(f"To set {key}, give the model's class in place of an object.")
        if not owners:
            raise unknown_name("option", key, [name for source in sources for name in source.parameters])
        if len(owners) > 1:
            raise InputError(f"Both parts have the option {key}. Write model.{key} or strategy.{key}.")
        result[owners[0].role][option] = value
    return result
