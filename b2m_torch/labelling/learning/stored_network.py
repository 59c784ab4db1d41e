"""A project's fine-tuned network. It stays as it is, so its say shrinks as the model learns on."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from b2m_torch.errors import InputError, how
from b2m_torch.features.encoders import TextEncoder
from b2m_torch.features.vector_cache import encoded
from b2m_torch.labelling.learning.item_features import ItemFeatures
from b2m_torch.labelling.store.database import NETWORK
from b2m_torch.labelling.store.tag_set import TagSet
from b2m_torch.models.base import Model
from b2m_torch.models.taught.model import Taught
from b2m_torch.storage.tensor_files import complete, packed, read_file, unpacked, write_file
from b2m_torch.tagger.tuned import WEIGHT, Tuned
from b2m_torch.tuning.network import Network

GUESS_WORTH = 0.25  # of an answer


@dataclass
class StoredNetwork:
    network: Network
    features: ItemFeatures
    parts: list[list[int]]  # for each output, the stored tags that it stands for
    answered: np.ndarray  # the items that had an answer to learn from
    guessed: np.ndarray  # and those that had a guess
    reliance: np.ndarray  # on the teacher, for each output
    stamp: object = None  # of its file

    @classmethod
    def of(cls, features: ItemFeatures, earlier: "StoredNetwork | None") -> "StoredNetwork | None":
        if not (path := features.folder / NETWORK).is_file() or not isinstance(features.encoder, TextEncoder):
            return None
        stamp = path.stat().st_mtime_ns, path.stat().st_ino
        if earlier and earlier.features is features and earlier.stamp == stamp:
            return earlier
        try:
            content = read_file(path, "network")
            with complete(path):
                if content["encoder"] != features.encoder.key:
                    raise InputError(f"{path} was made with another encoder.")
                arrays = map(unpacked, content["arrays"])
                network = Network(features.encoder, **content["network"])
                return cls(network, features, content["parts"], *arrays, stamp)  # type: ignore[call-arg]
        except InputError as error:
            raise InputError(
                f"{error} {how('b2m tune --undo', 'Undo fine-tuning, under Quality,')} goes on without it."
            ) from None

    def save(self, path: Path) -> None:
        arrays = list(map(packed, (self.answered, self.guessed, self.reliance)))
        content: dict[str, Any] = {"network": self.network.content(), "encoder": self.network.encoder.key}
        write_file(path, "network", content | {"parts": self.parts, "arrays": arrays})

    def beside(self, model: Model, tags: TagSet, n_answered: int, n_guessed: int) -> Tuned:
        """It has no say on a tag that was added or merged since, and less where the teacher has lost trust."""
        outputs = np.array([self.parts.index(own) if own in self.parts else -1 for own in parts_of(tags)])
        known = (len(self.answered) + GUESS_WORTH * len(self.guessed)) / max(n_answered + GUESS_WORTH * n_guessed, 1)
        trust = (reliance_of(model) / self.reliance[outputs].clip(min=1e-6)).clip(max=1)
        return Tuned(
            self.network, outputs.clip(min=0), (WEIGHT * min(known, 1) * trust * (outputs >= 0)).astype(np.float32)
        )

    @cached_property
    def probabilities(self) -> np.ndarray:
        """For all items, (M, outputs). They are NaN where it could only repeat an answer or a guess."""
        p = encoded(self.network, self.features.texts, self.features.cache.folder, "texts for the tuned network")
        p[np.isin(np.arange(len(p)), [*self.answered, *self.guessed])] = np.nan
        return p


def parts_of(tags: TagSet) -> list[list[int]]:
    return [np.flatnonzero(np.equal(tags.today, tag)).tolist() for tag in range(len(tags.names))]


def reliance_of(model: Model) -> np.ndarray:
    """(L,), and 1 with no teacher."""
    return (
        model.trust.reliance.cpu().numpy() if isinstance(model, Taught) else np.ones(model.labels.shape[1], np.float32)
    )
