"""`load`: a saved model or tagger."""

import hashlib
from os import PathLike
from pathlib import Path
from typing import Any

from gpytorch.kernels import Kernel

from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import InputError
from b2m_torch.features.encoders import TextEncoder
from b2m_torch.features.featuriser import Featuriser
from b2m_torch.items.layout import Layout
from b2m_torch.registry.loading import model_from
from b2m_torch.storage.tensor_files import complete, read_file, unpacked
from b2m_torch.tagger.copies import Originals
from b2m_torch.tagger.decider import Decider
from b2m_torch.tagger.encoding import encoder_for
from b2m_torch.tagger.tagger import Tagger
from b2m_torch.tagger.tuned import Tuned


def load(path: str | PathLike[str], *, kernel: Kernel | None = None) -> Any:
    """The model or the tagger that `save(path)` wrote, on the CPU. The file is never run as code.

    A kernel that the file cannot describe, such as one of your own, is passed in again as `kernel`.
    """
    content = read_file(path, "model", "tagger")
    with complete(path):
        if content["format"] == "b2m_torch.model":
            return model_from(content, kernel)
        scheme, layout = Scheme(**content["scheme"]), Layout.among(content["layout"])
        featuriser = Featuriser(scheme.descriptions, encoder_for(layout, content["encoder"], "cpu"))
        featuriser.load_state(content["statistics"])
        tagger = Tagger.of(scheme, layout, featuriser, model_from(content["model"], kernel))
        tagger.decider = Decider.from_content(scheme, content["decider"])
        tagger.originals = (
            Originals(*map(unpacked, content["originals"])) if "originals" in content else tagger.originals
        )
        tagger.count_model = model_from(content["count_model"], kernel) if "count_model" in content else None
        tagger._matrix_columns = content.get("matrix_columns")
        if content.get("tuned") and isinstance(featuriser.encoder, TextEncoder):
            tagger.tuned = Tuned.from_content(featuriser.encoder, content["tuned"])
        return tagger


def file_id(path: str | PathLike[str]) -> str:
    """The first 16 digits of its SHA-256."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def load_tagger(path: str | PathLike[str]) -> Tagger:
    if not isinstance(loaded := load(path), Tagger):
        raise InputError(f"{path} holds a model of features, not a tagger. b2m export and b2m fit write taggers.")
    return loaded
