"""The models and strategies that have a name, and which of them pair. Reading the tables imports nothing heavy."""

import inspect
from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any, NamedTuple

from b2m_torch._utils.options import one_of
from b2m_torch.errors import InputError, unknown_name

MIXTURE = "a mixture over label sets"
TARGETS = "Gaussian-process targets"


class NamedModel(NamedTuple):
    home: str
    strategy: str  # the one it gets when none is named
    offers: str | None = None  # beyond probabilities


class NamedStrategy(NamedTuple):
    home: str
    needs: str | None = None


MODELS = {
    "b2m": NamedModel("gpb2m.model:GPB2M", "variance_reduction", MIXTURE),
    "b2m_paper": NamedModel("gpb2m.model:GPB2M.paper", "label_covariance", MIXTURE),
    "cs_bpca_gp": NamedModel("cs_bpca_gp.model:CSBPCAGP", "target_entropy", TARGETS),
    "mogp": NamedModel("baselines.mogp:MultiOutputGP", "target_entropy", TARGETS),
    "cbm": NamedModel("baselines.cbm:ConditionalBernoulliMixture", "entropy", MIXTURE),
    "miml": NamedModel("baselines.miml:MIML", "mutual_information"),
    "br_svm": NamedModel("baselines.br_svm:LabelWiseSVM", "mmc"),
    "br_logistic": NamedModel("baselines.br_logistic:LabelWiseLogistic", "entropy"),
    "frequency": NamedModel("baselines.frequency:LabelFrequency", "random"),
}
STRATEGIES = {
    "variance_reduction": NamedStrategy("variance_reduction:VarianceReduction"),
    "label_covariance": NamedStrategy("label_covariance:LabelCovariance", MIXTURE),
    "target_entropy": NamedStrategy("target_entropy:TargetEntropy", TARGETS),
    "mutual_information": NamedStrategy("mutual_information:MutualInformation"),
    "mmc": NamedStrategy("mmc:MMC"),
    "adaptive": NamedStrategy("adaptive:Adaptive"),
    "cvirs": NamedStrategy("cvirs:CVIRS"),
    "entropy": NamedStrategy("entropy:Entropy"),
    "bald": NamedStrategy("bald:BALD"),
    "besra": NamedStrategy("besra:BESRA"),
    "badge": NamedStrategy("badge:BADGE"),
    "coreset": NamedStrategy("coreset:CoreSet"),
    "typiclust": NamedStrategy("typiclust:TypiClust"),
    "probcover": NamedStrategy("probcover:ProbCover"),
    "random": NamedStrategy("random:RandomRows"),
}


def make_model(name: str, /, **options: Any) -> Any:
    """The unfitted model of that name. Every model takes `seed`."""
    return _make(_model_factory(name), name, options)


def make_strategy(name: str, /, **options: Any) -> Any:
    """The strategy of that name."""
    return _make(_strategy_factory(name), name, options)


def model_options(name: str) -> list[str]:
    return _options_of(_model_factory(name))


def strategy_options(name: str) -> list[str]:
    return _options_of(_strategy_factory(name))


def check_pair(model: str, offers: str | None, strategy: str) -> None:
    """Refuse a named strategy that needs more than the model offers."""
    needs = STRATEGIES[strategy].needs
    if needs not in (None, offers):
        models = [name for name, entry in MODELS.items() if entry.offers == needs]
        strategies = [name for name, entry in STRATEGIES.items() if entry.needs in (None, offers)]
        raise InputError(
            f"The strategy {strategy} needs {needs}, which {model} does not have. Pair {strategy} with one of "
            f"{', '.join(models)}; or {model} with one of {', '.join(strategies)}."
        )


def _model_factory(name: str) -> Callable[..., Any]:
    return resolve_name(f"b2m_torch.models.{MODELS[one_of('model', name, MODELS)].home}")


def _strategy_factory(name: str) -> Callable[..., Any]:
    return resolve_name(f"b2m_torch.strategies.{STRATEGIES[one_of('strategy', name, STRATEGIES)].home}")


def _options_of(factory: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(getattr(factory, "__self__", factory)).parameters)  # a preset has its class's


def _make(factory: Callable[..., Any], name: str, options: Mapping[str, Any]) -> Any:
    known = _options_of(factory)
    for option in options:
        if option not in known:
            raise unknown_name(f"option of {name}", option, known) if known else InputError(f"{name} has no options.")
    return factory(**options)
