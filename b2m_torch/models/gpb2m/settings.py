"""The options of GP-B²M, and the defaults and limits that depend on other options."""

from dataclasses import dataclass, fields
from typing import Annotated, Any

from pydantic import PlainValidator

from b2m_torch._utils.options import Positive, among, check
from b2m_torch.errors import InputError

BY_INFERENCE: dict[str, dict[str, Any]] = {
    "one_vs_rest": {
        "n_mixtures": 4,
        "label_wise": True,
        "prior_variance": 16.0,
        "sharpen": False,
        "max_sweeps": 3,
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
    learn_kernel: bool


def complete_settings(given: dict[str, Any]) -> Settings:
    """From options that are each valid, with None for what the inference decides."""
    inference, rho = given["inference"], given["rho"]
    defaults = BY_INFERENCE[inference] | ({"n_mixtures": 1} if rho > 0 else {})
    given = given | {name: value for name, value in defaults.items() if given[name] is None}
    settings = Settings(**{field.name: given[field.name] for field in fields(Settings)})
    if inference == "augmented" and (settings.n_mixtures > 1 or settings.label_wise):
        raise InputError("The augmented inference fits one mixture: n_mixtures and label_wise need 'one_vs_rest'.")
    if inference != "augmented" and settings.sharpen:
        raise InputError("sharpen needs inference='augmented'. The one-vs-rest gate is sharp already.")
    if rho > 0 and settings.n_mixtures > 1:
        raise InputError("Pruning by rho needs n_mixtures=1.")
    return settings


def _checked_prior(prior: object) -> str | tuple[float, float]:
    if isinstance(prior, tuple | list) and len(prior) == 2:
        return check("The prior's a", prior[0], Positive), check("The prior's b", prior[1], Positive)
    if prior != "label_rate":
        raise InputError(f"prior must be 'label_rate' or a pair (a, b), not {prior!r}.")
    return "label_rate"


InferenceName = Annotated[str, among("inference", BY_INFERENCE)]
BetaPrior = Annotated[str | tuple[float, float], PlainValidator(_checked_prior)]
