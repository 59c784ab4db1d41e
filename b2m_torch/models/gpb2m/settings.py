"""The options of GP-B²M, their checks, and the defaults that depend on other options."""

from dataclasses import dataclass
from typing import Any

from b2m_torch._utils.options import number, one_of, positive, random_seed, whole_number
from b2m_torch.errors import InputError
from b2m_torch.models.gpb2m.solvers import SOLVERS

BY_INFERENCE: dict[str, dict[str, Any]] = {
    "one_vs_rest": {
        "n_mixtures": 4,
        "label_wise": True,
        "prior_variance": 50.0,
        "sharpen": False,
        "max_sweeps": 4,
        "tolerance": 0.0,
    },
    "augmented": {
        "n_mixtures": 1,
        "label_wise": False,
        "prior_variance": 1.0,
        "sharpen": True,
        "max_sweeps": 20,
        "tolerance": 1e-3,
    },
}


@dataclass(frozen=True)
class Settings:
    """See `GPB2M` for the meaning of each."""

    inference: str
    n_components: int | None
    n_mixtures: int
    label_wise: bool
    features: str
    prior: str | tuple[float, float]
    prior_variance: float
    sharpen: bool
    rho: float
    solver: str
    n_inducing: int
    jitter: float
    max_sweeps: int
    tolerance: float
    warm_start: bool
    chunk_size: int | None
    seed: int


def checked_settings(given: dict[str, Any]) -> Settings:
    inference, rho = one_of("inference", given["inference"], BY_INFERENCE), number("rho", given["rho"])
    defaults = BY_INFERENCE[inference] | ({"n_mixtures": 1} if rho > 0 else {})
    given = given | {name: value for name, value in defaults.items() if given[name] is None}
    settings = Settings(
        inference=inference,
        n_components=None if given["n_components"] is None else whole_number("n_components", given["n_components"]),
        n_mixtures=whole_number("n_mixtures", given["n_mixtures"]),
        label_wise=bool(given["label_wise"]),
        features=str(given["features"]),
        prior=_checked_prior(given["prior"]),
        prior_variance=positive("prior_variance", given["prior_variance"]),
        sharpen=bool(given["sharpen"]),
        rho=rho,
        solver=one_of("solver", given["solver"], SOLVERS),
        n_inducing=whole_number("n_inducing", given["n_inducing"]),
        jitter=number("jitter", given["jitter"]),
        max_sweeps=whole_number("max_sweeps", given["max_sweeps"]),
        tolerance=number("tolerance", given["tolerance"]),
        warm_start=bool(given["warm_start"]),
        chunk_size=None if given["chunk_size"] is None else whole_number("chunk_size", given["chunk_size"]),
        seed=random_seed(given["seed"]),
    )
    if inference == "augmented" and (settings.n_mixtures > 1 or settings.label_wise):
        raise InputError("The augmented inference fits one mixture: n_mixtures and label_wise need 'one_vs_rest'.")
    if inference != "augmented" and settings.sharpen:
        raise InputError("sharpen needs inference='augmented'. The one-vs-rest gate is sharp already.")
    if rho > 0 and settings.n_mixtures > 1:
        raise InputError("Pruning by rho needs n_mixtures=1.")
    return settings


def _checked_prior(prior: object) -> str | tuple[float, float]:
    if isinstance(prior, tuple | list) and len(prior) == 2:
        return positive("The prior's a", prior[0]), positive("The prior's b", prior[1])
    if prior != "label_rate":
        raise InputError(f"prior must be 'label_rate' or a pair (a, b), not {prior!r}.")
    return "label_rate"
