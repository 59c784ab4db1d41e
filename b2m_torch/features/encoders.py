"""Pretrained models that turn texts or images into vectors of unit length."""

import copy
import json
import re
import zlib
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import chain, zip_longest
from os import PathLike
from pathlib import Path
from typing import Any, Literal
from weakref import WeakKeyDictionary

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

# Stored probes were made of these, so a change to any of them would refuse every stored encoder.
PROBE_TEXT = "Why was I charged TWICE for the Café's parcel no. 42? Größe, доставка, 配送!"
PROBE_WORDS = 12  # from the encoder's own vocabulary
PROBE_DIRECTIONS = 8
# Of vectors of unit length. Rounding to half precision moves a probe by 0.002, and a new prompt by 0.3.
PROBE_TOLERANCE = 0.02
TAG_TOLERANCE = 0.03  # tags' vectors are centred, which magnifies rounding
_PROBES: WeakKeyDictionary[torch.nn.Module, list[float]] = WeakKeyDictionary()  # of each model that is loaded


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

    Vectors go on being made by the `recipe` of the first use, so that stored ones and new ones match. `probe` has a few
    numbers that it then gave for a fixed input. They show a change that leaves the weights alone, as of the pooling.
    """

    part_size: int  # how many items are stored at a time
    probe: list[float] | None = None  # earlier releases recorded none

    def __init__(
        self,
        name: str,
        weights: int | None = None,
        revision: str | None = None,
        recipe: int = 1,
        probe: list[float] | None = None,
        *,
        device: str = "cpu",
    ) -> None:
        self.name = name
        self.weights = weights
        self.revision = revision
        self.probe = probe
        self.device = device
        self.recipe = RECIPE if weights is None else recipe

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("loaded", "_checked_tags")}

    def record(self) -> dict[str, Any]:
        """The arguments that give this encoder again, or a refusal."""
        if self.weights is None:
            _ = self.loaded
        record: dict[str, Any] = {
            "name": self.name,
            "weights": self.weights,
            "revision": self.revision,
            "recipe": self.recipe,
        }
        if self.probe is not None:
            record["probe"] = self.probe
        return record

    def full_record(self) -> dict[str, Any]:
        """The record, with today's probe if it had none."""
        if self.probe is None:
            self.probe = self._probe_of(self.loaded)
        return self.record()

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
                self.probe = self._probe_of(model)
                self.weights = weights
                self.revision = hub_revision(self.name)
            elif self.revision and (weights != self.weights or not self._matches_probe(model)):
                model, weights = load(self.revision)
        if weights != self.weights:
            raise InputError(
                f"The weights of the encoder {self.name!r} have changed since it was first used here, so new vectors "
                "would not match the old ones. Put the earlier weights back, or start anew with these."
            )
        if not self._matches_probe(model):
            raise self._changed_settings()
        return model

    def check_tag_vectors(self, tags: dict[str, str], stored: np.ndarray | None) -> None:
        """Refuse an encoder with no recorded probe if it no longer gives the `stored` vectors of these tags, (L, E)."""
        if self.probe is not None or stored is None:
            return
        checked = (tuple(tags.items()), stored.tobytes())
        if checked in self._checked_tags:
            return
        vectors = self.tags(tags)
        if vectors is None or vectors.shape != stored.shape:
            raise self._changed_settings()
        if (np.linalg.norm(vectors - stored, axis=1) > TAG_TOLERANCE).any():
            raise self._changed_settings()
        self._checked_tags.add(checked)

    @cached_property
    def _checked_tags(self) -> set[object]:
        """The tags and vectors that have passed `check_tag_vectors`."""
        return set()

    def _changed_settings(self) -> InputError:
        return InputError(
            f"The settings of the encoder {self.name!r}, such as its pooling, prompts, tokenizer or image processor, "
            "have changed since it was first used here, so new vectors would not match the old ones. Put the earlier "
            "files back, or start anew with these."
        )

    def _matches_probe(self, model: torch.nn.Module) -> bool:
        """Whether the model gives the recorded probe, if there is one."""
        if self.probe is None:
            return True
        try:
            probe = self._probe_of(model)
        except torch.OutOfMemoryError:
            raise
        except (ValueError, IndexError, RuntimeError) as error:  # such as an image's size that the model cannot take
            raise self._changed_settings() from error
        return len(probe) == len(self.probe) and np.allclose(probe, self.probe, rtol=0, atol=PROBE_TOLERANCE)

    def _probe_of(self, model: torch.nn.Module) -> list[float]:
        """The probe of a model that has not been accepted yet. It is worked out once for each process."""
        if model not in _PROBES:
            trial = copy.copy(self)
            trial.loaded = model
            _PROBES[model] = [round(float(number), 4) for number in trial._measure()]
        return list(_PROBES[model])

    def _measure(self) -> list[float]:
        """The numbers of a probe: settings that must stay as they are, and sketches of a fixed input's vectors."""
        raise NotImplementedError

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

    def _measure(self) -> list[float]:
        vocabulary = self._vocabulary()
        checksum = zlib.crc32(json.dumps(vocabulary).encode())
        words = [token for _, token in vocabulary if token.isalpha()]
        sample = words[:: len(words) // PROBE_WORDS + 1]
        text = " ".join([PROBE_TEXT, *sample[::2], *map(str.upper, sample[1::2])])
        limit = 0 if self.limit == np.inf else self.limit
        return [limit, checksum, *_sketch(self._encode([text], "document")), *_sketch(self._encode([text], "query"))]

    def _vocabulary(self) -> list[tuple[int, str]]:
        """Each token after its number, in order. Special ones are left out, as libraries differ on them."""
        tokenizer = getattr(self.loaded, "tokenizer", None)
        if tokenizer is None or not hasattr(tokenizer, "get_vocab"):
            return []
        special = set(getattr(tokenizer, "all_special_tokens", ()))
        return sorted((number, token) for token, number in tokenizer.get_vocab().items() if token not in special)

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


def _sketch(vector: np.ndarray) -> list[float]:
    """A vector's products with a few fixed directions. Each moves about as far as the vector does."""
    places = np.arange(1, vector.size + 1)
    frequencies = np.arange(1, PROBE_DIRECTIONS + 1)
    directions = np.sqrt(2) * np.cos(np.outer(places**2, frequencies))
    return (vector.ravel() @ directions).tolist()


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

    @torch.no_grad()
    def _measure(self) -> list[float]:
        from PIL import Image

        # It is oblong, so that a crop shows, and smooth, so that libraries resize it alike.
        down, across = np.mgrid[0:1:96j, 0:1:160j]
        colours = np.stack([down, across, np.sin(3 * down + 5 * across) ** 2], axis=-1)
        picture = Image.fromarray((255 * colours).astype(np.uint8))
        model = self.loaded
        pixels = model.processor(images=[picture], return_tensors="pt")["pixel_values"]
        output = getattr(model, "get_image_features", model)(pixel_values=pixels.to(self.device))
        numbers = [*pixels.shape, *_sketch(self._vectors(output))]
        caption = self.queries([PROBE_TEXT])
        return numbers if caption is None else numbers + _sketch(caption)

    def _blank_pixels(self) -> torch.Tensor:
        from PIL import Image

        return self.loaded.processor(images=[Image.new("RGB", (64, 64))], return_tensors="pt")["pixel_values"]

    @staticmethod
    def _vectors(output: Any) -> np.ndarray:
        pooled = output if isinstance(output, torch.Tensor) else getattr(output, "pooler_output", None)
        return unit_rows((output.last_hidden_state.mean(1) if pooled is None else pooled).flatten(1).cpu().numpy())
