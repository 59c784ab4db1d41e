"""Gradient descent on soft targets. docs/how-tuning-works.md has the recipe."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from b2m_torch._utils.inference_mode import ordinary_tensors
from b2m_torch._utils.progress import report
from b2m_torch.errors import InputError
from b2m_torch.features.encoders import batches_by_length
from b2m_torch.tuning.network import Network, head_layers

BATCH_ROWS = 16
WINDOW_ROWS = 400  # among which texts of similar lengths are put together
BODY_RATE = 0.06  # over the width: 1.6 · 10⁻⁴ for MiniLM
HEAD_RATE = 0.03  # over the length of the head's inputs
LONGEST_SPLICED = 60  # words
NAMED_SHARE = 0.3  # of spliced texts: they pass on what the model knows from the tags' names
WARM_UP = 0.1  # of the steps
RIDGE = 0.03  # of the inputs' mean variance


class Material(NamedTuple):
    texts: list[str]  # each fits the network's window
    targets: np.ndarray  # probabilities, (N, L)
    times: np.ndarray  # how often each is seen, (N,)


class Trainer:
    def __init__(self, network: Network, material: Material, seed: int) -> None:
        """It fits the last layer alone, so that a random one does not wreck the encoder in the first steps."""
        self.network, self._generator = network, np.random.default_rng(seed)
        report("Fine-tuning the encoder", 0.0)
        self._last = head_layers(network.module)[-1]
        inputs = self._head_inputs(material.texts).double()
        targets = torch.from_numpy(material.targets).to(inputs)
        logits = targets.clamp(min=2e-3).log() if network.is_one_group else targets.logit(2e-3)
        x = inputs - inputs.mean(0)
        gram = x.T @ x
        ridge = (
            RIDGE * max(gram.trace(), inputs.square().sum() / 10) / len(gram)
        )  # nearly equal inputs must not be blown up
        weight = torch.linalg.solve(gram + ridge * torch.eye(len(gram)).to(x), x.T @ logits)
        self._last.weight.data.copy_(weight.T)
        self._last.bias.data.copy_(logits.mean(0) - inputs.mean(0) @ weight)
        self._input_length = float(inputs.norm(dim=1).mean())

    @ordinary_tensors()
    def train(self, material: Material, progress: tuple[float, float]) -> None:
        """AdamW, with a rate that rises and then falls to 0. `progress` is the whole job's, before and after."""
        module, tokens = self.network.module, self.network.tokens(material.texts)
        targets = torch.from_numpy(material.targets).to(module.device, torch.float32)
        batches = self._batches(np.array(list(map(len, tokens))), material.times)
        last = list(self._last.parameters())
        body = [
            weight for weight in module.parameters() if weight.requires_grad and all(weight is not own for own in last)
        ]
        groups = [
            {"params": body, "lr": BODY_RATE / self._last.in_features},
            {"params": last, "lr": HEAD_RATE / self._input_length},
        ]
        optimiser = torch.optim.AdamW(groups, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser,
            lambda step: min((step + 1) / len(batches) / WARM_UP, (1 - step / len(batches)) / (1 - WARM_UP), 1),
        )
        loss = cross_entropy if self.network.is_one_group else binary_cross_entropy_with_logits
        with torch.enable_grad(), torch.random.fork_rng(devices=[module.device] * (module.device.type == "cuda")):
            torch.manual_seed(self._generator.integers(2**31))  # for dropout
            module.train()
            for step, rows in enumerate(batches):
                report("Fine-tuning the encoder", float(np.interp(step, [0, len(batches)], progress)))
                with torch.autocast(module.device.type, torch.bfloat16, enabled=_has_bfloat16(module.device)):
                    logits = self.network.logits([tokens[row] for row in rows])
                loss(logits, targets[rows], reduction="sum").div(BATCH_ROWS).backward()
                torch.nn.utils.clip_grad_norm_(body, 1.0)
                optimiser.step()
                schedule.step()
                optimiser.zero_grad()
            module.eval()
        self.network.keep_weights()

    def _batches(self, lengths: np.ndarray, times: np.ndarray) -> list[list[int]]:
        """A text's turns are spread evenly over the run."""
        rows, turns = np.repeat(np.arange(len(times)), times), np.concatenate(list(map(np.arange, times)))
        rows, batches = rows[np.argsort((turns + self._generator.random(len(rows))) / times[rows])], []
        for window in np.array_split(rows, -(-len(rows) // WINDOW_ROWS)):
            parts = np.array_split(window[np.argsort(lengths[window])], -(-len(window) // BATCH_ROWS))
            batches += [parts[place].tolist() for place in self._generator.permutation(len(parts))]
        return batches

    def _head_inputs(self, texts: list[str]) -> Tensor:
        """(N, width)."""
        inputs: list[Tensor] = []
        with self._last.register_forward_pre_hook(lambda _, given: inputs.append(given[0])):
            self.network.of_windows(texts)
        if inputs[0].ndim != 2:
            raise InputError(f"The encoder {self.network.encoder.name!r} is of a kind that cannot be fine-tuned here.")
        batches = batches_by_length(list(map(len, self.network.tokens(texts))), self.network.encoder.device)
        return torch.cat(inputs)[np.argsort(np.concatenate(batches))]


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))


def spliced(texts: list[str], names: list[str], n: int, generator: np.random.Generator) -> list[str]:
    """Each is a stretch of one text followed by one of another. Some have one of the `names` in between."""

    def stretch(text: str) -> str:
        words = text.split() if " " in text else list(text)
        size = max(round(min(len(words), LONGEST_SPLICED) * generator.uniform(0.25, 0.75)), 1)
        start = generator.integers(max(len(words) - size, 0) + 1)
        return (" " * (" " in text)).join(words[start : start + size])

    between = np.where(generator.random(n) < NAMED_SHARE, generator.choice([f" {name} " for name in names], n), " ")
    pairs = generator.integers(len(texts), size=(n, 2))
    return [
        stretch(texts[one]) + name + stretch(texts[other])
        for (one, other), name in zip(pairs, between.tolist(), strict=True)
    ]
