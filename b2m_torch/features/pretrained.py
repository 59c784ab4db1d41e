"""Loading a pretrained model: from the cache if it is there, once for each process, and made quick on a CPU."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from b2m_torch._utils.inference_mode import ordinary_tensors
from b2m_torch.errors import EncoderError


class QuickLinear(nn.Linear):
    """The same float32 product through oneDNN, as torch.compile has it. MKL can be much slower on AMD's processors."""

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cpu or x.dtype != torch.float32 or torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"):
            return super().forward(x)
        return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "")


def quickened(model: Any) -> Any:
    """In place, and in float32: a CPU is slow at 16 bits."""
    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"  # with AVX2 alone, oneDNN is the slower
    if has_avx512 and hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        for layer in model.modules():
            if type(layer) is nn.Linear:
                layer.__class__ = QuickLinear
    return model.float()


def cache_first(load: Callable[..., Any], name: str, revision: str | None, first_file: str) -> Any:
    """With no network, each question to the hub takes many seconds to fail. `load` fetches `first_file` first."""
    options = {"revision": revision, "trust_remote_code": False}
    if any(_cached(own, first_file, revision) for own in (name, f"sentence-transformers/{Path(name).name}")):
        with suppress(OSError, TypeError, ValueError):  # a download was cut short
            return load(name, local_files_only=True, **options)
    return load(name, **options)


@lru_cache(maxsize=2)
@ordinary_tensors()
def loaded_once(load: Callable[..., Any], *arguments: Any, last_change: int) -> tuple[Any, int]:
    """The model, and a checksum of its weights that does not depend on their names or order."""
    with quietly(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # a layer that the file lacks is drawn at random
        model = quickened(load(*arguments))
    return model, checksum(model.parameters())


def checksum(weights: Any) -> int:
    return sum(zlib.crc32(weight.detach().float().cpu().contiguous().numpy().data) for weight in weights)


def last_change(name: str) -> int:
    return max((file.stat().st_mtime_ns for file in Path(name).rglob("*")), default=0)


def hub_revision(name: str) -> str | None:
    return Path(found).parent.name if isinstance(found := _cached(name, "config.json"), str) else None


def _cached(name: str, file: str, revision: str | None = None) -> object:
    """The file's path, a mark if the model is known to lack it, or None."""
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # no name on the hub
        return None if Path(name).is_dir() else try_to_load_from_cache(name, file, revision=revision)
    return None


@contextmanager
def quietly() -> Iterator[None]:
    """Without transformers' bars, and its tables of the layers that a checkpoint has or lacks."""
    from transformers.utils import logging

    logging.disable_progress_bar()
    level = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(level)


@contextmanager
def explaining(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise EncoderError('An encoder needs more packages. In the clone, run pip install ".[encoders]".') from None
    except Exception as error:  # the hub's client, the network and a wrong folder each have errors of their own
        cause = next(iter(str(error).splitlines()), type(error).__name__)
        raise EncoderError(f"The encoder {name!r} could not be loaded: {cause}") from error
