"""The fine-tuned classifier: one of transformers' own, on the weights of a text encoder."""

import copy
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from b2m_torch._utils.inference_mode import ordinary_tensors
from b2m_torch._utils.progress import carry_on
from b2m_torch.errors import InputError
from b2m_torch.features.encoders import TextEncoder, batches_by_length
from b2m_torch.features.pretrained import checksum, quickened, quietly
from b2m_torch.features.vector_cache import encoded
from b2m_torch.tuning.windows import window_spans

MOST_TOKENS = 256  # of a window; the cost of training grows faster than their number


class Network:
    """If the labels are one group, they get a softmax, and else a sigmoid each.

    With `reads_all`, a label's score is its highest in any window of a text. Without, it is that of the text's opening:
    a network that was stored with no such entry has learned from openings alone.

    `weights` are those that training changes, in 16 bits. The words' own vectors stay the encoder's: they are half of
    the weights, and a changed one would give away that its word had occurred.
    """

    part_size = 1024

    def __init__(
        self,
        encoder: TextEncoder,
        n_labels: int,
        is_one_group: bool,
        weights: dict[str, Tensor] | None = None,
        reads_all: bool = False,
    ) -> None:
        self.encoder, self.n_labels, self.is_one_group, self.weights = encoder, n_labels, is_one_group, weights or {}
        self.reads_all = reads_all
        self._remembered: dict[str, np.ndarray] = {}  # probabilities by text; it only saves time

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "module"} | {"_remembered": {}}

    def content(self) -> dict[str, Any]:
        return {
            "n_labels": self.n_labels,
            "is_one_group": self.is_one_group,
            "weights": self.weights,
            "reads_all": self.reads_all,
        }

    def on(self, encoder: Any) -> "Network":
        """The same network on another copy of its encoder, such as one on another device."""
        return Network(encoder, **self.content())

    def remember(self, texts: Any, cache: Path) -> None:
        """Work these texts out once, as they will be asked for again and again."""
        if not self._remembered:
            p = encoded(self, texts, cache, "texts for the tuned network")
            self._remembered = dict(zip(texts, p, strict=True))

    def probabilities(self, texts: list[str]) -> np.ndarray:
        """(M, L), for one text or more."""
        new = [text for text in texts if text not in self._remembered]
        found = dict(zip(new, encoded(self, new, None, "texts"), strict=True)) if new else {}
        return np.stack([found[text] if text in found else self._remembered[text] for text in texts])

    @cached_property
    def key(self) -> str:
        return str(checksum(self.weights.values()))

    @cached_property
    @ordinary_tensors()
    def module(self) -> Any:
        from transformers import AutoModelForSequenceClassification

        if (base := self.encoder.loaded.transformers_model) is None:
            raise InputError(f"The encoder {self.encoder.name!r} is no transformer, so it cannot be fine-tuned.")
        config = copy.deepcopy(base.config)
        config.num_labels = self.n_labels
        config.dtype = torch.float32  # bfloat16 would round the trained weights as they are loaded
        config.problem_type = f"{'single' if self.is_one_group else 'multi'}_label_classification"
        try:
            with quietly(), torch.random.fork_rng(devices=[]):
                module = AutoModelForSequenceClassification.from_config(config, trust_remote_code=False)
        except ValueError:
            raise InputError(f"transformers has no classifier for the encoder {self.encoder.name!r}.") from None
        module.base_model.load_state_dict(base.state_dict(), strict=False)
        for layer in head_layers(module)[:-1]:  # they start by passing the first token's vector on
            nn.init.eye_(layer.weight)
            if layer.bias is not None:  # ModernBERT's has none
                nn.init.zeros_(layer.bias)
        module.get_input_embeddings().requires_grad_(False)
        module.load_state_dict(self.weights, strict=False)
        return quickened(module).to(self.encoder.device).eval()

    def keep_weights(self) -> None:
        """After training."""
        trained = {name: weight for name, weight in self.module.named_parameters() if weight.requires_grad}
        self.weights = {name: weight.detach().half().cpu() for name, weight in trained.items()}
        self.module.load_state_dict(self.weights, strict=False)
        vars(self).pop("key", None)
        self._remembered = {}

    @property
    def n_tokens(self) -> int:
        return int(min(self.encoder.limit, MOST_TOKENS))

    def fits(self, text: str) -> bool:
        """Whether one window holds it."""
        return len(self.encoder.loaded.tokenizer(text, verbose=False)["input_ids"]) <= self.n_tokens

    def opening(self, text: str) -> str:
        """Enough of a text to fill its first window."""
        return text[: 40 * self.n_tokens]

    def windows(self, text: str) -> list[str]:
        """All that it reads of a text."""
        if not self.reads_all:
            return [self.opening(text)]
        carry_on()
        return [text[start:end] for start, end in window_spans(text, self.fits)]

    def tokens(self, windows: Sequence[str]) -> list[list[int]]:
        return self.encoder.loaded.tokenizer(list(windows), truncation=True, max_length=self.n_tokens)["input_ids"]

    def logits(self, tokens: list[list[int]]) -> Tensor:
        """(B, L), for one batch."""
        carry_on()
        batch = self.encoder.loaded.tokenizer.pad({"input_ids": tokens}, return_tensors="pt")
        return self.module(**batch.to(self.module.device)).logits.float()

    def items(self, items: Sequence[str]) -> np.ndarray:
        """The probabilities for one part of the texts, (M, L)."""
        by_text = list(map(self.windows, items))
        windows = [window for own in by_text for window in own]
        starts = range(0, len(windows), self.part_size)
        p = np.concatenate([self.of_windows(windows[start : start + self.part_size]) for start in starts])
        sizes = np.array(list(map(len, by_text)))
        best = np.maximum.reduceat(p, sizes.cumsum() - sizes)
        if self.is_one_group:
            best[sizes > 1] /= best[sizes > 1].sum(1, keepdims=True)
        return best

    @torch.no_grad()
    def of_windows(self, windows: Sequence[str]) -> np.ndarray:
        """The probabilities for each, (W, L)."""
        batches = batches_by_length(list(map(len, tokens := self.tokens(windows))), self.encoder.device)
        logits = torch.cat([self.logits([tokens[row] for row in rows]) for rows in batches])
        p = logits.softmax(1) if self.is_one_group else logits.sigmoid()
        return p.cpu().numpy()[np.argsort(np.concatenate(batches))]


def head_layers(module: Any) -> list[nn.Linear]:
    """Those after the transformer's own. The last gives the logits."""
    body = f"{module.base_model_prefix}."
    layers = ((name, layer) for name, layer in module.named_modules() if isinstance(layer, nn.Linear))
    return [layer for name, layer in layers if not name.startswith(body) or name.startswith(f"{body}pooler.")]
