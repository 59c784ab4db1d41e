"""A study's methods: a model, a strategy, their options, and a sweep over options."""

import itertools
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, Literal

from torch import nn

from b2m_torch._utils.limits import check_size
from b2m_torch._utils.options import Count, Flag, Probability, Seed, check, one_of
from b2m_torch._utils.seeding import seeded
from b2m_torch.data.examples import Examples
from b2m_torch.data.loaders import as_rows
from b2m_torch.errors import InputError, unknown_name
from b2m_torch.evaluation.simulation import Split
from b2m_torch.models.base import Model
from b2m_torch.models.baselines.from_sklearn import ScikitLearnModel
from b2m_torch.models.network.model import NetworkModel
from b2m_torch.registry.resolving import as_model, as_strategy, check_pair
from b2m_torch.studies.data import Data
from b2m_torch.studies.entries import as_list, as_table, as_text, within
from b2m_torch.studies.example_sets import ExampleSet
from b2m_torch.studies.fingerprints import fingerprint
from b2m_torch.studies.importing import Importer
from b2m_torch.studies.inputs import INPUTS
from b2m_torch.studies.measures import THRESHOLDS
from b2m_torch.studies.method_parts import Part, Source
from b2m_torch.studies.networks import FUNCTION_OPTIONS, NetworkSource
from b2m_torch.studies.setfit import SetFit

LIMITS = {"sizes": Count, "seeds": Seed, "datasets": str}  # for a method that is too slow for the whole study
KEYS = ("name", "model", "network", "strategy", "options", "sweep", "threshold", "inputs", "tag_examples", *LIMITS)
# Models that only a study has, since they need raw items and the tags' names.
PRESETS: dict[str, dict[str, Any]] = {
    "tag_logistic": {"model": "br_logistic", "options": {"C": 30}, "inputs": "axes", "tag_examples": True},
    "setfit": {"model": SetFit, "strategy": "random", "inputs": "items", "tag_examples": True},
}
STAND_INS = {"seed": 0, "n_labels": 2, "n_features": 2}  # with which a method is tried before the data is read
WITHOUT_FEATURES = ("random", "entropy", "bald", "besra", "cvirs", "mmc", "adaptive", "label_covariance")  # strategies
Kind = Literal["built-in", "network", "own"]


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
    kind: Kind = "built-in"  # of its model; scikit-learn's count as built in

    def form(self, data: Data) -> str:
        """In which it gets the rows. A collection's views as they are would be of little use to a baseline."""
        if isinstance(data.x, ExampleSet) and self.inputs != "axes":
            if self.kind == "network":
                return "examples"
            if self.model.source.given == "frequency" and self.strategy.name in WITHOUT_FEATURES:
                return "places"
            return "flat" if self.kind == "built-in" or data.x.has_vectors else "given"
        return self.inputs or ("given" if data.views is None or self.takes_hints else "axes")

    def can_be_drawn(self, data: Data) -> bool:
        """Pictures need features: the data's, or a network's."""
        form = self.form(data)
        is_raw = form == "items" or (form == "given" and isinstance(data.x, ExampleSet))
        return not self.tag_examples and (self.kind == "network" or not is_raw)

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
        if isinstance(data.x, ExampleSet):
            with within(f"The method {self.name!r} cannot read {data.name}"):
                self._check_reads(data.x, self.form(data))

    def _check_reads(self, examples: ExampleSet, form: str) -> None:
        if form in ("flat", "axes"):
            if examples.n_values is None:
                raise InputError(
                    "It needs rows of features, and the items are not each one tensor of one shape. Give it a "
                    "network, or list the data sets that it is for under its key datasets."
                )
            check_size(features=examples.n_values)
        is_named = isinstance(self.strategy.source.given, str)
        if form == "given" and is_named and self.strategy.name not in WITHOUT_FEATURES:
            raise InputError(
                f"The strategy {self.strategy.name} compares features, which this model does not give. "
                f"Use a network, or one of the strategies {', '.join(WITHOUT_FEATURES)}."
            )

    def offered(self, data: Data, split: Split, seed: int) -> dict[str, Any]:
        """What its model and strategy get in a run, if they have parameters for it."""
        form = self.form(data)
        offered = {"seed": seed, "n_labels": len(data.label_names), "encoder_name": data.encoder_name}
        if isinstance(data.x, ExampleSet) and form != "axes":
            offered |= {} if data.x.n_values is None else {"n_features": data.x.n_values}
        elif form != "items":
            offered["n_features"] = as_rows(split.test[:1]).width
        if form == "axes" and isinstance(self.model.source.given, str):
            offered["features"] = "raw"  # they are prepared already
        return offered

    def make(self, offered: dict[str, Any]) -> tuple[Any, Any]:
        """A fresh model and strategy. A network is drawn from the seed alone, so that it is the one in the key."""
        with seeded(offered["seed"]) if self.kind == "network" else nullcontext():
            model, strategy = (part.source.make(part.options, offered) for part in (self.model, self.strategy))
        return model, strategy

    def network_code(self, data: Data, seed: int, max_pool: int | None) -> str | None:
        """A hash of the network that this run starts from, which is also tried on two rows. None if there is none.

        The maker's own code would not do: it may read weights from a file.
        """
        if self.kind != "network":
            return None
        with within(f"The method {self.name!r} on {data.name}"), seeded(seed):
            split = data.split(seed, max_pool, self.form(data), tag_examples=self.tag_examples)
            model, _ = self.make(self.offered(data, split, seed))
            try:
                model.features(Examples.of(split.test)[:2])
            except InputError:
                raise
            except Exception as error:  # a user's network can raise anything
                raise InputError(f"The network cannot read these rows: {type(error).__name__}: {error}") from error
            return fingerprint(model)

    def settings(self) -> dict[str, Any]:
        """All that decides its results, which its name does not. What is not set is left out, as in older runs."""
        # A network is told by its `network_code`.
        model = {"options": self.model.options} if self.kind == "network" else self.model.settings()
        settings = {"model": model, "strategy": self.strategy.settings(), "threshold": self.threshold}
        return settings | {name: getattr(self, name) for name in ("inputs", "tag_examples") if getattr(self, name)}


def read_methods(entry: Any, importer: Importer, *, passive: bool) -> list[Method]:
    """One entry of `methods`, which a sweep makes several."""
    if isinstance(entry, str):
        entry = dict(zip(("model", "strategy"), map(str.strip, entry.split("/", 1)), strict=False))
    entry = as_table("A method", entry if isinstance(entry, Mapping) else {"model": entry}, KEYS)
    if "model" not in entry and "network" not in entry:
        raise InputError("A method needs a model or a network.")
    if "model" in entry and "network" in entry:
        raise InputError("Give model or network, not both. A network's model is its option head.")
    fixed, sweep = (_flattened(as_table(key, entry.get(key, {}))) for key in ("options", "sweep"))
    preset_name = entry["model"] if isinstance(entry.get("model"), str) and entry["model"] in PRESETS else None
    preset = PRESETS.get(preset_name or "", {})
    entry = preset | entry | {"model": preset.get("model", entry.get("model"))}
    limits = {
        key: [check(f"Each of the {key}", value, kind) for value in as_list(key, entry[key])]
        for key, kind in LIMITS.items()
        if key in entry
    }
    is_passive = passive or "sizes" in limits
    if is_passive and entry.get("strategy") not in (None, "random"):
        raise InputError("A study with sizes takes random rows, so its methods have no strategy.")
    is_network = "network" in entry
    model = NetworkSource.of(importer(entry["network"])) if is_network else Source("model", importer(entry["model"]))
    strategy = importer(entry.get("strategy"))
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
        if is_network:
            options["model"] |= {key: importer(own) for key, own in options["model"].items() if key in FUNCTION_OPTIONS}
        with seeded(0):
            made = _as_model(model.stand_in(options["model"], STAND_INS))
            check_pair(made, as_strategy(chosen.make(options["strategy"], STAND_INS), made))
        shown = ({} if "name" in entry else {key: (None, value) for key, value in fixed.items()}) | numbered
        suffix = f" ({', '.join(f'{key}={_shown(*value)}' for key, value in shown.items())})" if shown else ""
        parts = Part(model, options["model"]), Part(chosen, options["strategy"])
        takes_hints = isinstance(made, Model) and made.takes_hints
        methods.append(
            Method(name + suffix, *parts, _threshold(entry), inputs, tag_examples, takes_hints, limits, _kind(made))
        )
    return methods


def _as_model(made: Any) -> Any:
    if isinstance(made, nn.Module) and not hasattr(made, "fit"):
        raise InputError(
            "This module has no fit. If it is a network that gives features, write network in place of model."
        )
    return as_model(made, 0)


def _kind(model: Any) -> Kind:
    if isinstance(model, NetworkModel):
        return "network"
    return "built-in" if isinstance(model, Model | ScikitLearnModel) else "own"


def _default_strategy(model: Source, inputs: str | None, is_passive: bool) -> str:
    if is_passive or inputs == "items":
        return "random" if is_passive else "entropy"
    is_users_class = model.is_maker and not (isinstance(model.given, type) and issubclass(model.given, Model))
    return as_strategy(None, None if is_users_class else _as_model(model.stand_in({}, STAND_INS))).name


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
        if not owners and not (sources[0].is_maker or sources[0].parameters or isinstance(sources[0].given, str)):
            raise InputError(f"To set {key}, give the model's class in place of an object.")
        if not owners:
            raise unknown_name("option", key, [name for source in sources for name in source.parameters])
        if len(owners) > 1:
            raise InputError(f"Both parts have the option {key}. Write model.{key} or strategy.{key}.")
        result[owners[0].role][option] = value
    return result
