"""Multi-label active learning with Bayesian Bernoulli mixtures gated by Gaussian processes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from b2m_torch.data.dataset import MultiLabelDataset as MultiLabelDataset
    from b2m_torch.data.synthetic import synthetic_dataset as synthetic_dataset
    from b2m_torch.data.views import Views as Views
    from b2m_torch.errors import DataWarning as DataWarning
    from b2m_torch.errors import InputError as InputError
    from b2m_torch.evaluation.posterior_check import check_posterior as check_posterior
    from b2m_torch.items.datasets import read_dataset as read_dataset
    from b2m_torch.labelling.comparing import compare as compare
    from b2m_torch.labelling.project import LabellingProject as LabellingProject
    from b2m_torch.learner import ActiveLearner as ActiveLearner
    from b2m_torch.models.baselines.frequency import LabelFrequency as LabelFrequency
    from b2m_torch.models.classifier import B2MClassifier as B2MClassifier
    from b2m_torch.models.cs_bpca_gp.model import CSBPCAGP as CSBPCAGP
    from b2m_torch.models.gpb2m.auxiliary import AuxiliaryVariables as AuxiliaryVariables
    from b2m_torch.models.gpb2m.gate import GPGate as GPGate
    from b2m_torch.models.gpb2m.mixture import BernoulliMixture as BernoulliMixture
    from b2m_torch.models.gpb2m.model import GPB2M as GPB2M
    from b2m_torch.models.gpb2m.network_head import B2MHead as B2MHead
    from b2m_torch.models.network.model import NetworkModel as NetworkModel
    from b2m_torch.plots.model_pictures import plot_model as plot_model
    from b2m_torch.prediction import Prediction as Prediction
    from b2m_torch.predictor.trust import Trust as Trust
    from b2m_torch.registry.names import make_model as make_model
    from b2m_torch.registry.names import make_strategy as make_strategy
    from b2m_torch.strategies.base import State as State
    from b2m_torch.studies.runner import run_study as run_study
    from b2m_torch.tagger.tagger import Tagger as Tagger
    from b2m_torch.tagger.tagger import load as load
    from b2m_torch.teachers.llm import LLM as LLM

# Names are imported on first use, so that `b2m --help` does not wait for torch.
_HOMES = {
    "ActiveLearner": "learner",
    "AuxiliaryVariables": "models.gpb2m.auxiliary",
    "B2MClassifier": "models.classifier",
    "B2MHead": "models.gpb2m.network_head",
    "BernoulliMixture": "models.gpb2m.mixture",
    "CSBPCAGP": "models.cs_bpca_gp.model",
    "DataWarning": "errors",
    "GPB2M": "models.gpb2m.model",
    "GPGate": "models.gpb2m.gate",
    "InputError": "errors",
    "LLM": "teachers.llm",
    "LabelFrequency": "models.baselines.frequency",
    "LabellingProject": "labelling.project",
    "MultiLabelDataset": "data.dataset",
    "NetworkModel": "models.network.model",
    "Prediction": "prediction",
    "State": "strategies.base",
    "Tagger": "tagger.tagger",
    "Trust": "predictor.trust",
    "Views": "data.views",
    "check_posterior": "evaluation.posterior_check",
    "compare": "labelling.comparing",
    "load": "tagger.tagger",
    "make_model": "registry.names",
    "make_strategy": "registry.names",
    "plot_model": "plots.model_pictures",
    "read_dataset": "items.datasets",
    "run_study": "studies.runner",
    "synthetic_dataset": "data.synthetic",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
