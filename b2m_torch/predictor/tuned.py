"""A fine-tuned network's say. It stays as it was trained, so that shrinks as the model learns on."""

from typing import Any, NamedTuple

import numpy as np
import torch

from b2m_torch.data.groups import Groups, normalised
from b2m_torch.predictor.cases import Cases
from b2m_torch.predictor.evidence import Evidence
from b2m_torch.storage.tensor_files import packed, unpacked
from b2m_torch.tuning.network import Network

WEIGHT = 0.6  # of a network that has learned all that the model has
GUESS_WORTH = 0.25  # of an answer


class Tuned(NamedTuple):
    network: Network
    outputs: np.ndarray  # the network's for each tag, (L,)
    weights: np.ndarray  # of its log odds beside the model's, (L,); 0 for a tag that it does not know
    seen: np.ndarray  # the keys of the items for which it could only repeat an answer or a guess

    @classmethod
    def fit(cls, evidence: Evidence, reliance: np.ndarray) -> "Tuned | None":
        """`reliance` is today's on the student, (L,). Where that has fallen, so does the network's weight."""
        if (trained := evidence.trained) is None:
            return None
        known_then = trained.n_answered + GUESS_WORTH * trained.n_guessed
        known_now = len(evidence.answered.places) + GUESS_WORTH * len(evidence.guessed_places)
        freshness = min(known_then / max(known_now, 1), 1)
        trust_left = (reliance / trained.reliance[trained.outputs].clip(min=1e-6)).clip(max=1)
        weights = WEIGHT * freshness * trust_left * (trained.outputs >= 0)
        return cls(trained.network, trained.outputs.clip(min=0), weights.astype(np.float32), trained.seen)

    @classmethod
    def from_content(cls, content: dict[str, Any], network: Network) -> "Tuned":
        return cls(network, unpacked(content["outputs"]), unpacked(content["weights"]), unpacked(content["seen"]))

    def content(self) -> dict[str, Any]:
        """All but the network."""
        return {"outputs": packed(self.outputs), "weights": packed(self.weights), "seen": packed(self.seen)}

    def blend(self, p: np.ndarray, cases: Cases, groups: Groups) -> np.ndarray:
        """The model's probabilities for these items, (M, L), with the network's."""
        new = np.flatnonzero(~np.isin(cases.keys, self.seen))
        if not len(new) or cases.texts is None:
            return p
        of_network = self.network.probabilities(cases.texts[new].tolist())[:, self.outputs]
        model = torch.from_numpy(p[new]).float().logit(1e-7)
        network = torch.from_numpy(of_network).float().logit(1e-7)
        logits = torch.lerp(model, network, torch.from_numpy(self.weights))
        blended = p.copy()
        blended[new] = normalised(logits.sigmoid(), groups).numpy()
        return blended
