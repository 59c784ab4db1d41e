"""SetFit (Tunstall et al., 2022) as a study's model. The package of that name does the work."""

import contextlib
import importlib.util
import io
import tempfile
from typing import Any, Self

import numpy as np
from torch import Tensor

from b2m_torch._utils.options import Count, Positive, Seed, checked
from b2m_torch.errors import InputError
from b2m_torch.features.encoders import SHORT_NAMES, full_name
from b2m_torch.prediction import Prediction


class SetFit:
    """Tunes the encoder so that texts with a tag in common lie close, and fits one logistic regression for each tag.

    Args:
        encoder_name: by default the data set's encoder.
        num_iterations: how many like and unlike partners each text gets, for one epoch.
        C: the inverse strength of the regressions' penalty.
    """

    @checked
    def __init__(
        self, *, encoder_name: str | None = None, num_iterations: Count = 20, C: Positive = 30.0, seed: Seed = 0
    ) -> None:
        if importlib.util.find_spec("setfit") is None:
            raise InputError('SetFit needs its package. In the clone, run pip install ".[setfit]".')
        self.encoder_name = full_name(encoder_name or SHORT_NAMES["english"])
        self.num_iterations, self.C, self.seed = num_iterations, C, seed

    def fit(self, x: Any, y: Tensor, *, unlabeled: Any = None) -> Self:
        from datasets import Dataset
        from setfit import SetFitModel, Trainer, TrainingArguments

        if y.isnan().any():
            raise InputError("SetFit cannot learn from labels that are unknown.")
        head = {"multi_target_strategy": "one-vs-rest", "head_params": {"C": self.C, "max_iter": 300}}
        quiet = {"save_strategy": "no", "logging_strategy": "no", "report_to": "none", "show_progress_bar": False}
        self.model = SetFitModel.from_pretrained(self.encoder_name, **head)
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            options = TrainingArguments(folder, num_iterations=self.num_iterations, seed=self.seed, **quiet)
            examples = Dataset.from_dict({"text": list(x), "label": y.int().tolist()})
            Trainer(self.model, options, examples).train()
        return self

    def __call__(self, x: Any) -> Prediction:
        return Prediction.independent(self.model.predict_proba(list(x), as_numpy=True).astype(np.float32))
