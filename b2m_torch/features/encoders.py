"""Pretrained models that turn texts or images into vectors of unit length."""

import re
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import chain, zip_longest
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch

from b2m_torch._utils.progress import carry_on, report
from b2m_torch.data.images import read_image
from b2m_torch.errors import InputError
from b2m_torch.features.name_hints import spoken, unit_rows
from b2m_torch.features.pretrained import cache_first, explaining, hub_revision, last_change, loaded_once

SHORT_NAMES = {
    "english": "sentence-transformers/all-MiniLM-L6-v2",
    "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "images": "google/siglip-base-patch16-224",
}
NO_TOPIC = ("something", "other things", "a topic")  # tags are centred with these, so that even one tag has a direction
E5 = re.compile(r"(?i)(?<![a-z0-9])e5[-_](small|base|large)(?!.*instruct)")  # whose prefixes are only in their cards
E5_PROMPTS = {"query": "query: ", "document": "passage: "}
BATCH_TOKENS = 2048  # on a CPU, so that a batch stays in its cache
PADDING_SHARE = 0.04  # of a full batch, which costs about as much as one more call does
RECIPE = 2  # 1 gave E5 no prefixes, took a Router's default route, and used a pooler even if it was untrained
Task = Literal["query", "document"]


def full_name(name: str | PathLike[str]) -> str:
    """The hub's name, or a folder's whole path. A folder of pictures called `images` does not hide that short name."""
    folder = Path(name)
    if name in SHORT_NAMES and not any((folder / file).is_file() for file in ("config.json", "modules.json")):
        return SHORT_NAMES[str(name)]
    return str(folder.resolve() if folder.is_dir() else name)


def is_for_images(name: str) -> bool:
    if (name := full_name(name)) in SHORT_NAMES.values():
        return name == SHORT_NAMES["images"]
    with explaining(name):
        from transformers import AutoConfig

        config = cache_first(AutoConfig.from_pretrained, name, None, "config.json")
    return hasattr(config, "vision_config") or hasattr(config, "num_channels")


class Encoder:
    """Loaded on first use. `weights` is the checksum, and `revision` the hub's commit, of the model first used.

    Vectors go on being made by the `recipe` of the first use, so that stored ones and new ones match.
    """

    part_size: int  # how many items are stored at a time

    def __init__(
        self,
        name: str,
        weights: int | None = None,
        revision: str | None = None,
        recipe: int = 1,
        *,
        device: str = "cpu",
    ) -> None:
        self.name, self.weights, self.revision, self.device = name, weights, revision, device
        self.recipe = RECIPE if weights is None else recipe

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "loaded"}

    def record(self) -> dict[str, Any]:
        """The arguments that give this encoder again, or a refusal."""
        if self.weights is None:
            _ = self.loaded
        return {"name": self.name, "weights": self.weights, "revision": self.revision, "recipe": self.recipe}

    @property
    def key(self) -> str:
        """The same for two encoders that give the same vectors."""
        return "{weights}-{recipe}".format(**self.record()).removesuffix("-1")

    @cached_property
    def loaded(self) -> Any:
        report("Loading the encoder, which is downloaded the first time")
        with explaining(self.name):
            load = partial(
                loaded_once, self.load, self.name, self.recipe, self.device, last_change=last_change(self.name)
            )
            model, weights = load(None)
            if self.weights is None:
                self.weights, self.revision = weights, hub_revision(self.name)
            elif weights != self.weights and self.revision:
                model, weights = load(self.revision)
        if weights != self.weights:
            raise InputError(
                f"The weights of the encoder {self.name!r} have changed since it was first used here, so new vectors "
                "would not match the old ones. Put the earlier weights back, or start anew with these."
            )
        return model

    @staticmethod
    def load(name: str, recipe: int, device: str, revision: str | None) -> torch.nn.Module:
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
    def load(name: str, recipe: int, device: str, revision: str | None) -> torch.nn.Module:
        from sentence_transformers import SentenceTransformer

        return cache_first(partial(SentenceTransformer, device=device), name, revision, "modules.json")

    def items(self, items: Sequence[str]) -> np.ndarray:
        """A text that is too long for the model is the mean of its pieces, weighted by their length."""
        prompt = self._prompt("document")
        pieces = [self._pieces(text, prompt) for text in items]
        flat = list(chain.from_iterable(pieces))
        vectors = self._encode(flat, "document") * np.array([[len(piece) + 1] for piece in flat], np.float32)
        return unit_rows(np.add.reduceat(vectors, np.cumsum([0, *map(len, pieces[:-1])])))

    def queries(self, texts: list[str]) -> np.ndarray:
        return self._encode(texts, "query")

    @property
    def tells_tasks_apart(self) -> bool:
        """Whether its vectors differ from those of the first recipe."""
        return self.recipe > 1 and (
            bool(E5.search(self.name)) or any(type(own).__name__ == "Router" for own in self.loaded)
        )

    @property
    def limit(self) -> float:
        """In tokens. Static embeddings have none."""
        return self.loaded.max_seq_length or np.inf

    def _encode(self, texts: list[str], task: Task) -> np.ndarray:
        options = {"prompt": self._prompt(task), "normalize_embeddings": True, "show_progress_bar": False}
        options |= {"task": task} if self.recipe > 1 else {}
        batches = batches_by_length(self._lengths(texts), self.device)
        parts = []
        for rows in batches:
            carry_on()
            parts.append(self.loaded.encode([texts[row] for row in rows], batch_size=len(rows), **options))
        return np.concatenate(parts, dtype=np.float32)[np.argsort(np.concatenate(batches))]

    def _lengths(self, texts: list[str]) -> list[int]:
        if self.limit == np.inf or len(texts) == 1:
            return [1] * len(texts)
        lengths: list[int] = []
        for start in range(0, len(texts), 256):
            carry_on()
            lengths += self.loaded.tokenizer(texts[start : start + 256], return_length=True, verbose=False)["length"]
        return lengths

    def _prompt(self, task: Task) -> str:
        names = (task, *("passage", "corpus") * (task == "document"), self.loaded.default_prompt_name)
        usual = E5_PROMPTS[task] if self.recipe > 1 and E5.search(self.name) else ""
        return next(filter(None, map(self.loaded.prompts.get, names)), usual)

    def _pieces(self, text: str, prompt: str) -> list[str]:
        """Halved, at the space nearest the middle, until each piece fits."""
        limit, middle = self.limit, len(text) // 2
        if len((prompt + text).encode()) + 4 < limit or len(text) < 2:  # no token is shorter than a byte
            return [text]
        carry_on()
        if len(text) < 20 * limit and len(self.loaded.tokenizer(prompt + text, verbose=False)["input_ids"]) <= limit:
            return [text]
        spaces = (middle // 2 + space.start() for space in re.finditer(r"\s", text[middle // 2 : middle + middle // 2]))
        cut = min(spaces, key=lambda place: abs(place - middle), default=middle) or middle
        return self._pieces(text[:cut], prompt) + self._pieces(text[cut:], prompt)


def batches_by_length(lengths: Sequence[int], device: str) -> list[list[int]]:
    """Positions, in batches of nearly equal lengths in tokens. Padding costs as much as text does."""
    most = BATCH_TOKENS if torch.device(device).type == "cpu" else 8 * BATCH_TOKENS
    batches: list[list[int]] = []
    longest = padding = 0
    for row in np.argsort(np.negative(lengths), kind="stable").tolist():
        padding += longest - lengths[row]
        if not batches or longest * (len(batches[-1]) + 1) > most or padding > PADDING_SHARE * most:
            batches.append([])
            longest, padding = lengths[row], 0
        batches[-1].append(row)
    return batches


class FirstToken(torch.nn.Module):
    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return tokens[:, 0]


class ImageEncoder(Encoder):
    """A transformers model: SigLIP, CLIP, or one with no text side, such as DINOv2."""

    part_size = 16

    @staticmethod
    def load(name: str, recipe: int, device: str, revision: str | None) -> torch.nn.Module:
        from transformers import AutoModel, AutoProcessor

        model, about = cache_first(
            partial(AutoModel.from_pretrained, output_loading_info=True), name, revision, "config.json"
        )
        untrained = sorted(key for key in about["missing_keys"] if not key.endswith("mask_token")) * (recipe > 1)
        if others := [key for key in untrained if not key.startswith("pooler.")]:
            raise InputError(f"It has no weights for {others[0]}.")
        if untrained:  # a classifier's checkpoint, whose head read the first token
            model.pooler = FirstToken()
        model.processor = cache_first(AutoProcessor.from_pretrained, name, revision, "config.json")
        if not hasattr(getattr(model.processor, "image_processor", model.processor), "image_mean"):
            raise InputError("It is no model of images. Try the encoder 'images'.")
        return model.to(device)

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
