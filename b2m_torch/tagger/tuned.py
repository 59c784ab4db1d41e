"""A fine-tuned network's say in a tagger."""

from typing import Any, NamedTuple

import numpy as np
import torch

from b2m_torch.data.groups import Groups, normalised
from b2m_torch.features.encoders import TextEncoder
from b2m_torch.storage.tensor_files import packed, unpacked
from b2m_torch.tuning.network import Network

WEIGHT = 0.6  # of a network that has learned all that the model has


class Tuned(NamedTuple):
    network: Network
    outputs: np.ndarray  # the network's for each tag, (L,)
    weights: np.ndarray  # of its log odds beside the model's, (L,); 0 for a tag that it does not know

    @classmethod
    def whole(cls, network: Network, weight: float = WEIGHT) -> "Tuned":
        return cls(network, np.arange(network.n_labels), np.full(network.n_labels, weight, np.float32))

    @classmethod
    def from_content(cls, encoder: TextEncoder, content: dict[str, Any]) -> "Tuned":
        return cls(Network(encoder, **content["network"]), unpacked(content["outputs"]), unpacked(content["weights"]))

    def content(self) -> dict[str, Any]:
        return {"network": self.network.content(), "outputs": packed(self.outputs), "weights": packed(self.weights)}

    def blend(self, p: np.ndarray, own: np.ndarray, groups: Groups) -> np.ndarray:
        """The model's probabilities (M, L) with the network's `own`. Where those are NaN, the model's stand."""
        model, network = (torch.from_numpy(part).float().logit(1e-7) for part in (p, own[:, self.outputs]))
        logits = model + torch.from_numpy(self.weights) * (network - model).nan_to_num(0.0)
        return normalised(logits.sigmoid(), groups).numpy()
