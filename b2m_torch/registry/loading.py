"""Saved models, read back."""

from typing import Any

from gpytorch.kernels import Kernel

from b2m_torch.errors import InputError
from b2m_torch.features.kernel_descriptions import CUSTOM, rebuild
from b2m_torch.models.base import Model
from b2m_torch.models.first_guess import FirstGuess
from b2m_torch.registry.names import make_model


def model_from(content: dict[str, Any], kernel: Kernel | None = None) -> Model:
    """The fitted model that gave this `content()`."""
    name = content["name"]
    model = FirstGuess() if name == FirstGuess.name else rebuild_model(name, content["options"], kernel)
    model.load_state_dict(content["state"])
    model.columns, model.metadata = content["columns"], content["metadata"]
    return model


def rebuild_model(name: str, options: dict[str, Any], kernel: Kernel | None = None) -> Model:
    """An unfitted model from its name and its `options()`."""
    saved = options.get("kernel") if name in ("b2m", "b2m_paper") else None  # other models' kernels are plain values
    if kernel is not None and saved is None:
        raise InputError("This model was saved with its default kernel, so it takes no other.")
    if kernel is None and saved == CUSTOM:
        raise InputError("This model has a kernel that a file cannot describe. Pass it again: load(path, kernel=...).")
    if saved is not None:
        options = {**options, "kernel": rebuild(saved) if kernel is None else kernel}
    return make_model(name, **options)
