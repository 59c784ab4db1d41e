"""A model and a strategy from whatever a user passes, and the check that they work together."""

from typing import Any

from sklearn.base import BaseEstimator
from torch import nn

from b2m_torch.errors import InputError
from b2m_torch.features.kernel_descriptions import CUSTOM
from b2m_torch.models.base import Model
from b2m_torch.models.baselines.from_sklearn import ScikitLearnModel
from b2m_torch.models.network.model import NetworkModel
from b2m_torch.registry import names
from b2m_torch.strategies.base import Strategy


def as_model(model: Any, seed: int) -> Any:
    if isinstance(model, str):
        return names.make_model(model, seed=seed)
    if isinstance(model, BaseEstimator) and not callable(model):
        return ScikitLearnModel(model, seed)
    if isinstance(model, nn.Module) and not hasattr(model, "fit"):
        raise InputError("This module has no fit. If it is a network that gives features, pass NetworkModel(network).")
    if isinstance(model, type) or not (hasattr(model, "fit") and callable(model)):
        raise InputError(
            "model must be a name, a scikit-learn classifier, or an object that has fit(x, y, *, unlabeled) and can "
            "be called."
        )
    return model


def as_strategy(strategy: Any, model: Any) -> Any:
    if strategy is None:
        strategy = names.MODELS[model.name if isinstance(model, Model) else "b2m"].strategy
    if isinstance(strategy, str):
        return names.make_strategy(strategy)
    if isinstance(strategy, type) or not hasattr(strategy, "select"):
        raise InputError("strategy must be a name, or an object that has select(state, n).")
    return strategy


def check_pair(model: Any, strategy: Any) -> None:
    if not isinstance(strategy, Strategy):
        getattr(strategy, "check_model", lambda model: None)(model)
    elif isinstance(model, Model):
        names.check_pair(model.name, names.MODELS[model.name].offers, strategy.name)
    elif isinstance(model, NetworkModel):
        head = names.MODELS.get(model.head.name)
        offers = names.MIXTURE if head is not None and head.offers == names.MIXTURE else None
        names.check_pair(f"a network with the head {model.head.name}", offers, strategy.name)
    elif isinstance(model, ScikitLearnModel):
        names.check_pair(model.name, None, strategy.name)
    elif not hasattr(model, "target_variances"):
        # Whether a user's model predicts a mixture shows only after a fit, so it gets the benefit of the doubt.
        names.check_pair(type(model).__name__, names.MIXTURE, strategy.name)


def takes_groups(model: Any) -> bool:
    return isinstance(model, Model | NetworkModel)


def describe(part: Any) -> dict[str, Any] | None:
    """The name and options of a built-in model or strategy, or None for what only the user can make again."""
    if not isinstance(part, Model | Strategy) or not type(part).__module__.startswith("b2m_torch."):
        return None
    description: dict[str, Any] = {"name": part.name, "options": part.options()}
    if isinstance(part, Model):
        description["dtype"] = part.labels.dtype
    return None if part.options().get("kernel") == CUSTOM else description
