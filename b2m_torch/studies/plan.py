"""A study's settings, checked in full before anything runs."""

import hashlib
import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from b2m_torch._utils.options import Count, Flag, Integer, Seed, check, one_of
from b2m_torch.data.dataset import MultiLabelDataset
from b2m_torch.data.labels import as_labels
from b2m_torch.data.rows import Rows
from b2m_torch.errors import InputError
from b2m_torch.evaluation.simulation import split_rows
from b2m_torch.io.files import note, reading
from b2m_torch.io.named import NAMED_SETS
from b2m_torch.io.read import read_dataset
from b2m_torch.studies.entries import as_list, as_table, as_text, refuse_repeats, within
from b2m_torch.studies.measures import MEASURES
from b2m_torch.studies.methods import Method, read_methods
from b2m_torch.studies.runs import Run

ACTIVE_KEYS = ("budget", "batch_size", "initial")
KEYS = ("title", "datasets", "methods", "seeds", *ACTIVE_KEYS, "sizes", "max_pool", "reference", "metric", "pictures")
DATA_KEYS = ("source", "name", "labels", "top_labels", "optional", "ignore_columns", "encoding")


@dataclass(frozen=True)
class Data:
    name: str
    dataset: MultiLabelDataset
    checksum: str
    n_pool: int


@dataclass(frozen=True)
class Study:
    title: str
    data: dict[str, Data]
    absent: list[str]  # optional data sets that are not there
    methods: list[Method]
    seeds: list[int]
    schedules: list[tuple[int, int, int]]  # first rows, budget and batch size; one for each size of a passive study
    passive: bool
    max_pool: int | None
    reference: str
    metric: str
    pictures: bool

    def runs(self) -> Iterator[Run]:
        """Seed by seed, so that a study that is stopped early has compared everything."""
        for seed in self.seeds:
            for data in self.data.values():
                for method in self.methods:
                    for schedule in self.schedules:
                        pictures = self.pictures and (seed, schedule) == (self.seeds[0], self.schedules[-1])
                        yield Run(data.name, data.checksum, method, seed, *schedule, self.max_pool, pictures)


def read_study(study: str | os.PathLike[str] | Mapping[str, Any]) -> Study:
    if isinstance(study, Mapping):
        return _checked(study, "Study", Path())
    path = Path(study)
    with reading(path):
        try:
            settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"This is not valid TOML. {error}.") from None
        return _checked(settings, path.stem, path.parent)


def _checked(given: Mapping[str, Any], title: str, folder: Path) -> Study:
    settings = as_table("A study", given, KEYS)
    passive, schedules = "sizes" in settings, _schedules(settings)
    seeds = [check("seed", seed, Seed) for seed in as_list("seeds", settings.get("seeds", [0, 1, 2]))]
    refuse_repeats("seed", seeds)
    max_pool = check("max_pool", settings.get("max_pool"), Count | None)
    title, metric = as_text("title", settings.get("title", title)), settings.get("metric", "micro_ap")
    metric, pictures = one_of("metric", metric, MEASURES), check("pictures", settings.get("pictures", False), Flag)

    methods: list[Method] = []
    for position, entry in enumerate(as_list("methods", settings.get("methods")), start=1):
        with within(f"Method {position}"):
            methods += read_methods(entry, passive=passive)
    if not any(method.model.given == "frequency" for method in methods):
        methods += read_methods("frequency", passive=passive)
    refuse_repeats("method", [method.name for method in methods], "Give each a name.")
    reference = _reference(settings.get("reference", methods[0].name), methods)

    # The data come last, since they take longest.
    data, absent = [], []
    for position, entry in enumerate(as_list("datasets", settings.get("datasets")), start=1):
        with within(f"Data set {position}"):
            entry = as_table("A data set", entry if isinstance(entry, Mapping) else {"source": entry}, DATA_KEYS)
            source = _source(entry, folder)
            is_optional = check("optional", entry.get("optional", False), Flag)
            if is_optional and isinstance(source, Path) and not source.exists():
                note(f"{source} is not there, so it is left out.")
                absent.append(entry.get("name", source.stem))
            else:
                data.append(_read_data(entry, source, max_pool))
                _check_budget(data[-1], schedules[-1][1], passive)
    if not data:
        raise InputError("None of the data sets is there.")
    refuse_repeats("data set", [entry.name for entry in data], "Give each a name.")
    by_name = {entry.name: entry for entry in data}
    return Study(title, by_name, absent, methods, seeds, schedules, passive, max_pool, reference, metric, pictures)


def _schedules(settings: dict[str, Any]) -> list[tuple[int, int, int]]:
    if "sizes" in settings:
        if clash := [key for key in ACTIVE_KEYS if key in settings]:
            raise InputError(f"sizes makes a study passive, so {clash[0]} does not apply.")
        sizes = {check("Each of the sizes", size, Count) for size in as_list("sizes", settings["sizes"])}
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


def _source(entry: dict[str, Any], folder: Path) -> MultiLabelDataset | Path | str:
    source = entry.get("source")
    if isinstance(source, MultiLabelDataset):
        return source
    source = as_text("source", os.fspath(source) if isinstance(source, os.PathLike) else source)
    path = folder / Path(source).expanduser()
    is_name = source.lower() in ("synthetic", *NAMED_SETS) or (source.isalnum() and not entry.get("optional"))
    return source.lower() if is_name and not path.is_file() else path


def _read_data(entry: dict[str, Any], source: MultiLabelDataset | Path | str, max_pool: int | None) -> Data:
    labels = entry.get("labels")
    if labels is not None and not isinstance(labels, str):
        labels = [as_text("Each of the labels", name) for name in as_list("labels", labels)]
    options = {key: entry[key] for key in ("ignore_columns", "encoding") if key in entry}
    dataset = source if isinstance(source, MultiLabelDataset) else read_dataset(source, labels=labels, **options)
    if "top_labels" in entry:
        dataset = dataset.most_frequent_labels(check("top_labels", entry["top_labels"], Count))
    rows, y = Rows.checked(dataset.x), as_labels(dataset.y, len(dataset)).nan_to_num(-1).numpy()
    parts = np.array([*y.shape, rows.width], "<i8"), rows.keys.astype("<u8"), y.astype(np.int8)
    checksum = hashlib.sha256(b"".join(part.tobytes() for part in parts))
    name = as_text("name", entry.get("name", dataset.name))
    return Data(name, dataset, checksum.hexdigest(), len(split_rows(dataset, 0, max_pool)[0]))


def _check_budget(data: Data, budget: int, passive: bool) -> None:
    if budget > data.n_pool and passive:
        raise InputError(f"The pool of {data.name} has {data.n_pool} rows, which is less than the size {budget}.")
    if budget > data.n_pool:
        note(f"On {data.name}, the budget is cut to the pool's {data.n_pool} rows.")
