"""One run: a method on a data set with a seed. It needs nothing but its arguments, so any machine can do it."""

import hashlib
import json
import platform
import traceback
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any

from b2m_torch._utils.seeding import seeded
from b2m_torch.evaluation import simulation
from b2m_torch.learner import ActiveLearner
from b2m_torch.plots.model_summary import summarise
from b2m_torch.registry.resolving import takes_groups
from b2m_torch.studies.data import Data
from b2m_torch.studies.fingerprints import plain
from b2m_torch.studies.measures import OwnMeasure, measure
from b2m_torch.studies.methods import Method

WHOLE_POOL = 2**31  # as a size
LIBRARIES = ("b2m_torch", "torch", "gpytorch", "numpy", "scipy", "scikit-learn")


@dataclass(frozen=True)
class Run:
    data_name: str
    checksum: str
    method: Method
    seed: int
    initial: int
    budget: int
    batch_size: int
    max_pool: int | None
    pictures: bool
    measures: dict[str, OwnMeasure]
    network: str | None = None  # a hash of the one that it starts from
    device: str = "cpu"  # no setting: like the machine, it changes only rounding and timings

    @cached_property
    def settings(self) -> dict[str, Any]:
        """All that decides the result, as plain values. Names do not, so renaming runs nothing again."""
        own = ("checksum", "seed", "initial", "budget", "batch_size", "max_pool", "pictures")
        settings = {name: getattr(self, name) for name in own} | self.method.settings()
        settings |= {"measures": {name: own.code for name, own in self.measures.items()}} if self.measures else {}
        settings |= {"network": self.network} if self.network else {}
        return json.loads(json.dumps(settings, default=plain))

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(self.settings, sort_keys=True).encode()).hexdigest()[:32]

    def __str__(self) -> str:
        size = f", {self.budget} rows" if self.initial == self.budget != WHOLE_POOL else ""
        return f"{self.method.name} on {self.data_name}, seed {self.seed}{size}"


@dataclass(frozen=True)
class Failure:
    cause: str  # one line
    trace: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        cause = ": ".join([type(error).__name__, *str(error).strip().splitlines()[:1]])
        return cls(cause, "".join(traceback.format_exception(error)))


Outcome = dict[str, Any] | Failure


def attempt(run: Run, data: Data) -> Outcome:
    try:
        with seeded(run.seed):
            return _perform(run, data)
    except Exception as error:  # a user's method can raise anything, and the others must finish
        return Failure.of(error)


def _perform(run: Run, data: Data) -> dict[str, Any]:
    method, form, n_labels = run.method, run.method.form(data), len(data.label_names)
    split = data.split(run.seed, run.max_pool, form, tag_examples=method.tag_examples)
    model, strategy = method.make(method.offered(data, split, run.seed))
    groups = data.scheme.members if takes_groups(model) else []
    if groups:
        split = replace(split, pool_labels=data.scheme.usable(split.pool_labels))
    learner = ActiveLearner(
        split.pool, n_labels, model=model, strategy=strategy, groups=groups, seed=run.seed, device=run.device
    )
    (pool_rows, _), rounds = data.rows(run.seed, run.max_pool), []
    for step in simulation.simulate(learner, split, run.budget, run.batch_size, run.initial):
        scores, bins = measure(learner, split, method.threshold, run.measures, data.scheme.members)
        seconds = {"fit_seconds": step.fit_seconds, "query_seconds": step.query_seconds}
        rounds.append({"labelled": step.n_labelled, "rows": pool_rows[step.rows].tolist(), **scores, **seconds})
    versions = {
        "python": platform.python_version(),
        **{name: version(name) for name in LIBRARIES},
        "device": run.device,
    }
    portrait = summarise(learner).plain() if run.pictures and method.can_be_drawn(data) else None
    return {"versions": versions, "rounds": rounds, "reliability": bins.tolist(), "portrait": portrait}
