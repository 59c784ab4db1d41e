"""In version 0.1, `b2m fit` made a model of word counts from a table of texts. Programs still load its file as one."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd

from b2m_torch.errors import DataWarning, InputError
from b2m_torch.io.feature_columns import without_words
from b2m_torch.io.files import is_path
from b2m_torch.io.read import read_dataset
from b2m_torch.models.base import Model
from b2m_torch.prediction import Prediction
from b2m_torch.tagger.steps import Fitted, model_of_dataset
from b2m_torch.tagger.tagger import Tagger


class TaggerWithCountModel(Tagger):
    """A tagger for texts and tables. Given numbers, or asked for what only a model has, it is `count_model`."""

    count_model: Model  # of the features that `read_dataset` makes of the table

    @classmethod
    def beside(cls, fitted: Fitted, count_model: Model) -> Self:
        tagger = cls.of(fitted)
        tagger.count_model = count_model
        return tagger

    def fit(self, *arguments: Any, **options: Any) -> Self:
        self._taker(arguments, options).fit(*arguments, **options)
        return self

    def predict_proba(self, *arguments: Any, **options: Any) -> Any:
        return self._taker(arguments, options).predict_proba(*arguments, **options)

    def predict(self, *arguments: Any, **options: Any) -> Any:
        return self._taker(arguments, options).predict(*arguments, **options)

    def to(self, *arguments: Any, **options: Any) -> Self:
        return super().to(str(self.count_model.to(*arguments, **options).labels.device))

    def __call__(self, x: Any) -> Prediction:
        return self.count_model(x)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "count_model"), name)

    def _taker(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        first = arguments[0] if arguments else options.get("x")
        return super() if first is None or _has_texts(first) else self.count_model

    def _content(self) -> dict[str, Any]:
        return super()._content() | {"count_model": self.count_model.content()}


def fit_count_model(model: Model, source: str, labels: str | None, top_labels: int | None) -> Model | None:
    """None for a table that only a tagger can use, such as one with gaps in its numbers."""
    try:
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # the tagger's reading has said it all
            dataset = read_dataset(source, labels=labels)
    except InputError:
        return None
    dataset.schema = dataset.schema and dataset.schema | {"columns": without_words(dataset.schema["columns"])}
    return model_of_dataset(model, dataset if top_labels is None else dataset.most_frequent_labels(top_labels))


def _has_texts(x: Any) -> bool:
    if isinstance(x, pd.DataFrame):
        return len(x.select_dtypes(["number", "bool"]).columns) < len(x.columns)
    if isinstance(x, list | tuple | pd.Series | np.ndarray):
        return not len(x) or any(isinstance(item, str) for item in x)
    return is_path(x)
