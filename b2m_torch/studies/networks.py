"""A method's `network`: a module, or what makes one. Each run gets it inside a fresh `NetworkModel`."""

import inspect
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import nn

from b2m_torch.data.mosaics import mosaic_cnn
from b2m_torch.errors import InputError
from b2m_torch.models.network.model import NetworkModel
from b2m_torch.studies.method_parts import Source

NAMED_NETWORKS = {"mosaic_cnn": mosaic_cnn}
MODEL_OPTIONS = [name for name in inspect.signature(NetworkModel).parameters if name != "network"]
FUNCTION_OPTIONS = ("optimiser", "augment", "train")  # which a file names as code


@dataclass(frozen=True)
class NetworkSource(Source):
    """Its options are those of the network's maker and of `NetworkModel`. One that both have goes to both."""

    @classmethod
    def of(cls, given: Any) -> "NetworkSource":
        if isinstance(given, NetworkModel):
            raise InputError("This is a NetworkModel already, so give it as the method's model.")
        given = NAMED_NETWORKS.get(given, given) if isinstance(given, str) else given
        if not callable(given):
            raise InputError(
                "network must be a torch.nn.Module, a class or function that makes one, its name as file.py:name, "
                f"or {', '.join(NAMED_NETWORKS)}; not {given!r}."
            )
        return cls("model", given)

    @property
    def name(self) -> str:
        named = self.given.func if isinstance(self.given, partial) else self.given
        return getattr(named, "__name__", type(named).__name__)

    @property
    def is_maker(self) -> bool:
        return not isinstance(self.given, nn.Module)

    @property
    def parameters(self) -> list[str]:
        return list(dict.fromkeys([*super().parameters, *MODEL_OPTIONS]))

    def make(self, options: dict[str, Any], offered: dict[str, Any]) -> NetworkModel:
        own = super().parameters
        given = {name: value for name, value in offered.items() if name in own} | options
        network = super().make({name: given[name] for name in given if name in own or name not in MODEL_OPTIONS}, {})
        return _around(network, options, offered["seed"])

    def stand_in(self, options: dict[str, Any], offered: dict[str, Any]) -> NetworkModel:
        """Without the network, which may be large, or need the data's true sizes."""
        return _around(nn.Identity(), options, offered["seed"])


def _around(network: nn.Module, options: dict[str, Any], seed: int) -> NetworkModel:
    options = {"seed": seed} | options
    return NetworkModel(network, **{name: options[name] for name in options if name in MODEL_OPTIONS})
