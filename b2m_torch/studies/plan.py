"""A study's settings, checked in full before anything runs."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from b2m_torch._utils.options import Count, Flag, Integer, Seed, check, one_of
from b2m_torch.errors import InputError, note
from b2m_torch.evaluation.metrics import LOWER_IS_BETTER
from b2m_torch.io.files import reading
from b2m_torch.studies import reading as data_entries
from b2m_torch.studies.data import Data
from b2m_torch.studies.entries import as_list, as_table, as_text, refuse_repeats, within
from b2m_torch.studies.importing import Importer
from b2m_torch.studies.measures import MEASURES, OwnMeasure, read_measures
from b2m_torch.studies.methods import Method, read_methods
from b2m_torch.studies.runs import WHOLE_POOL, Run

ACTIVE_KEYS = ("budget", "batch_size", "initial")
REPORT_KEYS = ("title", "reference", "metric", "pictures")
KEYS = ("datasets", "methods", "seeds", *ACTIVE_KEYS, "sizes", "max_pool", "label_noise", "measures", *REPORT_KEYS)
USUAL_SEEDS = [0, 1, 2]
BUILT_IN = ("quick", "mosaics")  # files beside this one


@dataclass(frozen=True)
class Study:
    title: str
    data: dict[str, Data]
    absent: list[str]  # optional data sets that are not there
    methods: list[Method]
    given_seeds: list[int] | None
    schedules: list[tuple[int, int, int]]  # first rows, budget and batch size; one for each size of a passive study
    passive: bool
    max_pool: int | None
    reference: str
    metric: str
    pictures: bool
    measures: dict[str, OwnMeasure]

    @property
    def titles(self) -> dict[str, str]:
        """Of all measures."""
        return MEASURES | {name: name for name in self.measures}

    @property
    def lower_is_better(self) -> list[str]:
        return [*LOWER_IS_BETTER, *(name for name, own in self.measures.items() if own.lower_is_better)]

    @property
    def seeds(self) -> list[int]:
        return list(dict.fromkeys(seed for data in self.data.values() for seed in self.seeds_of(data)))

    @property
    def has_folds(self) -> bool:
        return any(data.splitter.n_turns for data in self.data.values())

    def seeds_of(self, data: Data) -> list[int]:
        """A fold has one turn, as a second would pass for independent evidence."""
        if (n_turns := data.splitter.n_turns) is None:
            return self.given_seeds or USUAL_SEEDS
        return [seed for seed in self.given_seeds or range(n_turns) if seed < n_turns]

    def pool_sizes(self, data: Data) -> list[int]:
        return [len(data.rows(seed, self.max_pool)[0]) for seed in self.seeds_of(data)]

    def encoded(self, cache: Path) -> "Study":
        return replace(self, data={name: data.encoded(cache) for name, data in self.data.items()})

    def runs(self) -> Iterator[Run]:
        """Seed by seed, so that a study that is stopped early has compared everything."""
        for seed in self.seeds:
            for data in (data for data in self.data.values() if seed in self.seeds_of(data)):
                for method in (method for method in self.methods if _takes_part(method, data, seed)):
                    own = [(size, size, size) for size in sorted(set(method.limits.get("sizes", ())))]
                    network = method.network_code(data, seed, self.max_pool)
                    for initial, budget, batch_size in own or self.schedules:
                        schedule = initial, budget, batch_size
                        pictures = self.pictures and (seed, schedule) == (self.seeds[0], self.schedules[-1])
                        run = Run(
                            data.name, data.checksum, method, seed, *schedule, self.max_pool, pictures, self.measures
                        )
                        yield replace(run, network=network)


def _takes_part(method: Method, data: Data, seed: int) -> bool:
    return data.name in method.limits.get("datasets", [data.name]) and seed in method.limits.get("seeds", [seed])


def read_study(
    study: str | os.PathLike[str] | Mapping[str, Any], *, allow_imports: bool = False, device: str = "cpu"
) -> Study:
    if isinstance(study, Mapping):
        return _checked(study, "Study", Importer(Path(), allow_imports), device)
    path = Path(study)
    if str(study) in BUILT_IN and not path.is_file():
        path = Path(__file__).with_name(f"{study}.toml")
    with reading(path):
        try:
            settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"This is not valid TOML. {error}.") from None
        return _checked(settings, path.stem, Importer(path.parent, allow_imports), device)


def _checked(given: Mapping[str, Any], title: str, importer: Importer, device: str) -> Study:
    settings = as_table("A study", given, KEYS)
    passive, schedules = "sizes" in settings, _schedules(settings)
    seeds = [check("seed", seed, Seed) for seed in as_list("seeds", settings["seeds"])] if "seeds" in settings else None
    refuse_repeats("seed", seeds or [])
    max_pool = check("max_pool", settings.get("max_pool"), Count | None)
    title, measures = (
        as_text("title", settings.get("title", title)),
        read_measures(settings.get("measures", {}), importer),
    )
    metric = one_of("metric", settings.get("metric", "micro_ap"), [*MEASURES, *measures])
    pictures = check("pictures", settings.get("pictures", False), Flag)

    methods: list[Method] = []
    for position, entry in enumerate(as_list("methods", settings.get("methods")), start=1):
        with within(f"Method {position}"):
            methods += read_methods(entry, importer, passive=passive)
    if not any(method.model.source.given == "frequency" for method in methods):
        methods += read_methods("frequency", importer, passive=passive)
    refuse_repeats("method", [method.name for method in methods], "Give each a name.")
    reference = _reference(settings.get("reference", methods[0].name), methods)

    data, absent = _read_datasets(settings, importer, device)  # last, since they take longest
    study = Study(
        title, data, absent, methods, seeds, schedules, passive, max_pool, reference, metric, pictures, measures
    )
    for method in methods:
        for name in method.limits.get("datasets", data):
            if one_of("data set", name, [*data, *absent]) in data:
                method.check_suits(data[name])
    for position, own in enumerate(data.values(), start=1):
        with within(f"Data set {position}"):
            _check_budget(study, own)
    return study


def _read_datasets(settings: dict[str, Any], importer: Importer, device: str) -> tuple[dict[str, Data], list[str]]:
    """Those that are there, by name, and the names of the optional ones that are not."""
    data, absent, shared = [], [], {key: settings[key] for key in ("label_noise",) if key in settings}
    for position, entry in enumerate(as_list("datasets", settings.get("datasets")), start=1):
        with within(f"Data set {position}"):
            entry = entry if isinstance(entry, Mapping) else {"source": entry}
            entry = shared | as_table("A data set", entry, data_entries.KEYS)
            entry = data_entries.with_imports(entry, importer)
            source = data_entries.source_of(entry, importer.folder)
            is_optional = check("optional", entry.get("optional", False), Flag)
            if is_optional and isinstance(source, Path) and not source.exists():
                note(f"{source} is not there, so it is left out.")
                absent.append(entry.get("name", source.stem))
            else:
                data.append(data_entries.read_data(entry, importer.folder, device))
    if not data:
        raise InputError("None of the data sets is there.")
    refuse_repeats("data set", [entry.name for entry in data], "Give each a name.")
    return {entry.name: entry for entry in data}, absent


def _schedules(settings: dict[str, Any]) -> list[tuple[int, int, int]]:
    if "sizes" in settings:
        if clash := [key for key in ACTIVE_KEYS if key in settings]:
            raise InputError(f"sizes makes a study passive, so {clash[0]} does not apply.")
        given = (WHOLE_POOL if size == "all" else size for size in as_list("sizes", settings["sizes"]))
        sizes = {check("Each of the sizes", size, Count) for size in given}
        return [(size, size, size) for size in sorted(sizes)]
    budget = check("budget", settings.get("budget", 500), Count)
    batch_size = check("batch_size", settings.get("batch_size", 25), Count)
    initial = check("initial", settings.get("initial", min(batch_size, budget)), Annotated[Integer, Field(ge=0)])
    if initial > budget:
        raise InputError(f"initial is {initial}, which is more than the budget of {budget}.")
    return [(initial, budget, batch_size)]


def _reference(name: Any, methods: list[Method]) -> str:
    """A method's name, or the name of a model that only one method has."""
    with_model = [method.name for method in methods if method.model.name == name]
    return with_model[0] if len(with_model) == 1 else one_of("reference", name, [method.name for method in methods])


def _check_budget(study: Study, data: Data) -> None:
    if not (sizes := study.pool_sizes(data)):
        raise InputError(f"With folds, a seed is a fold's turn, so it must be below {data.splitter.n_turns}.")
    budget = max((budget for _, budget, _ in study.schedules if budget != WHOLE_POOL), default=0)
    if budget > min(sizes) and study.passive:
        raise InputError(f"The pool of {data.name} has {min(sizes)} rows, which is less than the size {budget}.")
    if budget > min(sizes):
        note(f"On {data.name}, the budget is cut to the pool's {min(sizes)} rows.")
