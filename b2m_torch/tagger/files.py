"""A tagger's file."""

import hashlib
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

from gpytorch.kernels import Kernel

from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import InputError
from b2m_torch.features.encoders import TextEncoder
from b2m_torch.features.featuriser import Featuriser
from b2m_torch.items.layout import Layout
from b2m_torch.models.base import Model
from b2m_torch.predictor.predictor import Predictor
from b2m_torch.registry.loading import model_from
from b2m_torch.storage.tensor_files import complete, packed, read_file, unpacked, write_file
from b2m_torch.tagger.copies import Originals
from b2m_torch.tagger.decider import Decider
from b2m_torch.tagger.encoding import encoder_for
from b2m_torch.tagger.fitted import FittedTagger
from b2m_torch.tuning.network import Network


def save(tagger: FittedTagger, path: str | PathLike[str]) -> None:
    encoder, network = tagger.featuriser.encoder, tagger.predictor.network
    content = {
        "scheme": asdict(tagger.scheme),
        "layout": asdict(tagger.layout),
        "encoder": encoder and encoder.record(),
        "statistics": tagger.featuriser.state(),
        "network": network and network.content(),
        "predictor": tagger.predictor.content(),
        "decider": tagger.decider.content(),
        "originals": list(map(packed, tagger.originals)),
        "matrix_columns": tagger.matrix_columns,
        "count_model": tagger.count_model and tagger.count_model.content(),
    }
    write_file(path, "tagger", content, compress=True)


def read(path: str | PathLike[str], kernel: Kernel | None = None) -> FittedTagger | Model:
    """The tagger, or the model of features, that the file holds."""
    content = read_file(path, "model", "tagger")
    with complete(path):
        if content["format"] == "b2m_torch.model":
            return model_from(content, kernel)
        return _tagger_from(content, kernel)


def read_tagger(path: str | PathLike[str]) -> FittedTagger:
    if not isinstance(saved := read(path), FittedTagger):
        raise InputError(f"{path} holds a model of features, not a tagger. b2m export and b2m fit write taggers.")
    return saved


def file_id(path: str | PathLike[str]) -> str:
    """The first 16 digits of a file's SHA-256."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _tagger_from(content: dict[str, Any], kernel: Kernel | None) -> FittedTagger:
    scheme = Scheme(**content["scheme"])
    layout = Layout.among(content["layout"])
    encoder = encoder_for(layout, content["encoder"], "cpu")
    featuriser = Featuriser(scheme.descriptions, encoder)
    featuriser.load_state(content["statistics"])
    network = None
    if content["network"] and isinstance(encoder, TextEncoder):
        network = Network(encoder, **content["network"])
    return FittedTagger(
        scheme=scheme,
        layout=layout,
        featuriser=featuriser,
        predictor=Predictor.from_content(content["predictor"], scheme, network, kernel),
        decider=Decider.from_content(scheme, content["decider"]),
        originals=Originals(*map(unpacked, content["originals"])),
        matrix_columns=content["matrix_columns"],
        count_model=content["count_model"] and model_from(content["count_model"], kernel),
    )
