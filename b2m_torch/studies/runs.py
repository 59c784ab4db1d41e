"""One run: a method on a data set with a seed. It needs nothing but its arguments, so any machine can do it."""

import hashlib
import json
import platform
import traceback
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any

from b2m_torch.data.dataset import MultiLabelDataset
from b2m_torch.evaluation import simulation
from b2m_torch.learner import ActiveLearner
from b2m_torch.plots.model_summary import summarise
from b2m_torch.studies.measures import measure
from b2m_torch.studies.methods import Method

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
    device: str = "cpu"  # no setting: like the machine, it changes only rounding and timings

    @cached_property
    def settings(self) -> dict[str, Any]:
        """All that decides the result, as plain values. Names do not, so renaming runs nothing again."""
        own = ("checksum", "seed", "initial", "budget", "batch_size", "max_pool", "pictures")
        settings = {name: getattr(self, name) for name in own} | self.method.settings()
        return json.loads(json.dumps(settings, default=_plain))

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(self.settings, sort_keys=True).encode()).hexdigest()[:32]

    def __str__(self) -> str:
        size = f", {self.budget} rows" if self.initial == self.budget else ""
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


def attempt(run: Run, data: MultiLabelDataset) -> Outcome:
    try:
        return _perform(run, data)
    except Exception as error:  # a user's method can raise anything, and the others must finish
        return Failure.of(error)


def _perform(run: Run, data: MultiLabelDataset) -> dict[str, Any]:
    split, (model, strategy) = simulation.split(data, run.seed, run.max_pool), run.method.make(run.seed)
    pool_rows, _ = simulation.split_rows(data, run.seed, run.max_pool)
    learner = ActiveLearner(
        split.pool, len(data.label_names), model=model, strategy=strategy, seed=run.seed, device=run.device
    )
    rounds = [
        {
            "labelled": step.n_labelled,
            "rows": pool_rows[step.rows].tolist(),
            **measure(learner, split, run.method.threshold),
            "fit_seconds": step.fit_seconds,
            "query_seconds": step.query_seconds,
        }
        for step in simulation.simulate(learner, split, run.budget, run.batch_size, run.initial)
    ]
    versions = {
        "python": platform.python_version(),
        **{name: version(name) for name in LIBRARIES},
        "device": run.device,
    }
    return {"versions": versions, "rounds": rounds, "portrait": summarise(learner).plain() if run.pictures else None}


def _plain(value: Any) -> Any:
    """Options given from Python can be arrays or kernels."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return [repr(value), value.state_dict()] if hasattr(value, "state_dict") else repr(value)
