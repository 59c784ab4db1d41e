"""Pretrained models that turn texts or images into vectors of unit length."""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from itertools import chain, zip_longest
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from b2m_torch._utils.progress import report
from b2m_torch.data.images import read_image
from b2m_torch.errors import InputError
from b2m_torch.features.name_hints import spoken, unit_rows

SHORT_NAMES = {
    "english": "sentence-transformers/all-MiniLM-L6-v2",
    "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "images": "google/siglip-base-patch16-224",
}
NO_TOPIC = ("something", "other things", "a topic")  # tags are centred with these, so that even one tag has a direction


def full_name(name: str | PathLike[str]) -> str:
    """The hub's name, or a folder's whole path. A folder of pictures called `images` does not hide that short name."""
    folder = Path(name)
    if name in SHORT_NAMES and not any((folder / file).is_file() for file in ("config.json", "modules.json")):
        return SHORT_NAMES[str(name)]
    return str(folder.resolve() if folder.is_dir() else name)


def is_for_images(name: str) -> bool:
    if (name := full_name(name)) in SHORT_NAMES.values():
        return name == SHORT_NAMES["images"]
    with _explaining(name):
        from transformers import AutoConfig

        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    return hasattr(config, "vision_config") or hasattr(config, "num_channels")


class Encoder:
    """Loaded on first use. `weights` is the checksum, and `revision` the hub's commit, of the model first used."""

    part_size: int  # how many items are stored at a time

    def __init__(
        self, name: str, weights: int | None = None, revision: str | None = None, *, device: str = "cpu"
    ) -> None:
        self.name, self.weights, self.revision, self.device = name, weights, revision, device

    def record(self) -> dict[str, Any]:
        """The arguments that give this encoder again, or a refusal."""
        if self.weights is None:
            _ = self.loaded
        return {"name": self.name, "weights": self.weights, "revision": self.revision}

    @cached_property
    def loaded(self) -> Any:
        report("Loading the encoder, which is downloaded the first time")
        with _explaining(self.name):
            model, weights = _load(self.load, self.name, None, self.device, _last_change(self.name))
            if self.weights is None:
                self.weights, self.revision = weights, _hub_revision(self.name)
            elif weights != self.weights and self.revision:
                model, weights = _load(self.load, self.name, self.revision, self.device, 0)
        if weights != self.weights:
            raise InputError(
                f"The weights of the encoder {self.name!r} have changed since it was first used here, so new vectors "
                "would not match the old ones. Put the earlier weights back, or start anew with these."
            )
        return model

    @staticmethod
    def load(name: str, revision: str | None, device: str) -> torch.nn.Module:
        raise NotImplementedError

    def items(self, items: Sequence[Any]) -> np.ndarray:
        """(M, E)."""
        raise NotImplementedError

    def queries(self, texts: list[str]) -> np.ndarray | None:
        """Texts in the items' space, or None if the model has no such thing."""
        raise NotImplementedError

    def tags(self, tags: dict[str, str]) -> np.ndarray | None:
        """(L, E): the sum of a name's vector and that of name and description, each centred over the tags."""
        names = [*map(spoken, tags), *NO_TOPIC]
        described = [f"{name}: {text}" if text else name for name, text in zip_longest(names, tags.values())]
        if (vectors := self.queries(names + described)) is None:
            return None
        return unit_rows(sum(unit_rows(half - half.mean(0)) for half in np.split(vectors, 2)))[: len(tags)]


class TextEncoder(Encoder):
    """A sentence-transformers model."""

    part_size = 1024

    @staticmethod
    def load(name: str, revision: str | None, device: str) -> torch.nn.Module:
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer(name, revision=revision, device=device, trust_remote_code=False)

    def items(self, items: Sequence[str]) -> np.ndarray:
        """A text that is too long for the model is the mean of its pieces, weighted by their length."""
        prompt = self._prompt("document", "passage", "corpus")
        pieces = [self._pieces(text, prompt) for text in items]
        flat = list(chain.from_iterable(pieces))
        vectors = self._encode(flat, prompt) * np.array([[len(piece) + 1] for piece in flat], np.float32)
        return unit_rows(np.add.reduceat(vectors, np.cumsum([0, *map(len, pieces[:-1])])))

    def queries(self, texts: list[str]) -> np.ndarray:
        return self._encode(texts, self._prompt("query"))

    def _encode(self, texts: list[str], prompt: str) -> np.ndarray:
        size = 256 if max(map(len, texts)) < 30 else 32
        options = {"batch_size": size, "normalize_embeddings": True, "show_progress_bar": False}
        return self.loaded.encode(texts, prompt=prompt, **options).astype(np.float32)

    def _prompt(self, *names: str) -> str:
        return next(filter(None, map(self.loaded.prompts.get, (*names, self.loaded.default_prompt_name))), "")

    def _pieces(self, text: str, prompt: str) -> list[str]:
        """Halved, at the space nearest the middle, until each piece fits."""
        limit, middle = self.loaded.max_seq_length or np.inf, len(text) // 2
        if len((prompt + text).encode()) + 4 < limit or len(text) < 2:  # no token is shorter than a byte
            return [text]
        if len(text) < 20 * limit and len(self.loaded.tokenizer(prompt + text, verbose=False)["input_ids"]) <= limit:
            return [text]
        spaces = (middle // 2 + space.start() for space in re.finditer(r"\s", text[middle // 2 : middle + middle // 2]))
        cut = min(spaces, key=lambda place: abs(place - middle), default=middle) or middle
        return self._pieces(text[:cut], prompt) + self._pieces(text[cut:], prompt)


class ImageEncoder(Encoder):
    """A transformers model: SigLIP, CLIP, or one with no text side, such as DINOv2."""

    part_size = 16

    @staticmethod
    def load(name: str, revision: str | None, device: str) -> torch.nn.Module:
        from transformers import AutoModel, AutoProcessor

        options: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
        model = AutoModel.from_pretrained(name, **options).to(device, torch.float32)
        model.processor = AutoProcessor.from_pretrained(name, **options)
        if not hasattr(getattr(model.processor, "image_processor", model.processor), "image_mean"):
            raise InputError("It is no model of images. Try the encoder 'images'.")
        return model

    @torch.no_grad()
    def items(self, items: Sequence[Any]) -> np.ndarray:
        """Paths or PIL images. One that cannot be read gets NaN."""
        model, vectors = self.loaded, {}
        for position, image in enumerate(map(read_image, items)):  # one at a time, as photographs are large
            if image is not None:
                vectors[position] = model.processor(images=[image], return_tensors="pt")["pixel_values"]
        pixels = torch.cat([*vectors.values()] or [self._blank_pixels()]).to(self.device)
        found = self._vectors(getattr(model, "get_image_features", model)(pixel_values=pixels))
        result = np.full((len(items), found.shape[1]), np.nan, np.float32)
        result[list(vectors)] = found[: len(vectors)]
        return result

    @torch.no_grad()
    def queries(self, texts: list[str]) -> np.ndarray | None:
        model = self.loaded
        if not hasattr(model, "get_text_features"):
            return None
        length = model.config.text_config.max_position_embeddings  # SigLIP was trained on texts padded to this
        captions = [f"a photo of {text}.".lower() for text in texts]
        tokens = model.processor.tokenizer(
            captions, padding="max_length", max_length=length, truncation=True, return_tensors="pt"
        )
        return self._vectors(model.get_text_features(**tokens.to(self.device)))

    def _blank_pixels(self) -> torch.Tensor:
        from PIL import Image

        return self.loaded.processor(images=[Image.new("RGB", (64, 64))], return_tensors="pt")["pixel_values"]

    @staticmethod
    def _vectors(output: Any) -> np.ndarray:
        pooled = output if isinstance(output, torch.Tensor) else getattr(output, "pooler_output", None)
        return unit_rows((output.last_hidden_state.mean(1) if pooled is None else pooled).flatten(1).cpu().numpy())


@lru_cache(maxsize=2)
def _load(load: Callable[..., Any], name: str, revision: str | None, device: str, last_change: int) -> tuple[Any, int]:
    """The model, and a checksum of its weights that does not depend on their names or order."""
    from transformers.utils import logging

    logging.disable_progress_bar()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # a layer that the file lacks is drawn at random
        model = load(name, revision, device)
    return model, sum(
        zlib.crc32(weight.detach().float().cpu().contiguous().numpy().data) for weight in model.parameters()
    )


def _last_change(name: str) -> int:
    return max((file.stat().st_mtime_ns for file in Path(name).rglob("*")), default=0)


def _hub_revision(name: str) -> str | None:
    from huggingface_hub import try_to_load_from_cache

    found = None if Path(name).is_dir() else try_to_load_from_cache(name, "config.json")
    return Path(found).parent.name if isinstance(found, str) else None


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise InputError('An encoder needs more packages. In the clone, run pip install ".[encoders]".') from None
    except Exception as error:  # the hub's client, the network and a wrong folder each have errors of their own
        cause = next(iter(str(error).splitlines()), type(error).__name__)
        raise InputError(f"The encoder {name!r} could not be loaded: {cause}") from error
