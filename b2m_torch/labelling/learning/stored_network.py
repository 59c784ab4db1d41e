"""A project's fine-tuned network, and its file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from b2m_torch.errors import InputError, how
from b2m_torch.features.encoders import TextEncoder
from b2m_torch.labelling.learning.item_features import ItemFeatures
from b2m_torch.labelling.store.database import NETWORK
from b2m_torch.labelling.store.tag_set import TagSet
from b2m_torch.predictor.cases import keys_of
from b2m_torch.predictor.evidence import Trained
from b2m_torch.storage.tensor_files import complete, packed, read_file, unpacked, write_file
from b2m_torch.tuning.network import Network


@dataclass
class StoredNetwork:
    network: Network
    features: ItemFeatures
    parts: list[list[int]]  # for each output, the stored tags that it stands for
    answered: np.ndarray  # the items that had an answer to learn from
    guessed: np.ndarray  # and those that had a guess
    reliance: np.ndarray  # on the student, for each output
    stamp: object = None  # of its file

    @classmethod
    def of(cls, features: ItemFeatures, earlier: "StoredNetwork | None") -> "StoredNetwork | None":
        path = features.folder / NETWORK
        if not path.is_file() or not isinstance(features.encoder, TextEncoder):
            return None
        stamp = path.stat().st_mtime_ns, path.stat().st_ino
        if earlier and earlier.features is features and earlier.stamp == stamp:
            return earlier
        try:
            content = read_file(path, "network")
            with complete(path):
                if content["encoder"] != features.encoder.key:
                    raise InputError(f"{path} was made with another encoder.")
                network = Network(features.encoder, **content["network"])
                answered, guessed, reliance = map(unpacked, content["arrays"])
                return cls(network, features, content["parts"], answered, guessed, reliance, stamp)
        except InputError as error:
            advice = how("b2m tune --undo", "Undo fine-tuning, under Quality,")
            raise InputError(f"{error} {advice} goes on without it.") from None

    def save(self, path: Path) -> None:
        arrays = list(map(packed, (self.answered, self.guessed, self.reliance)))
        content: dict[str, Any] = {"network": self.network.content(), "encoder": self.network.encoder.key}
        write_file(path, "network", content | {"parts": self.parts, "arrays": arrays})

    def trained(self, tags: TagSet) -> Trained:
        """As evidence. It does not know a tag that was added or merged since."""
        self.network.remember(self.features.texts, self.features.cache.folder)
        outputs = np.array([self.parts.index(own) if own in self.parts else -1 for own in parts_of(tags)])
        seen = np.union1d(self.answered, self.guessed)
        keys = np.unique(keys_of(self.features.digests[seen], seen))
        return Trained(self.network, outputs, len(self.answered), len(self.guessed), keys, self.reliance)


def parts_of(tags: TagSet) -> list[list[int]]:
    """For each of today's tags, the stored ones that it stands for."""
    return [np.flatnonzero(np.equal(tags.today, tag)).tolist() for tag in range(len(tags.names))]
