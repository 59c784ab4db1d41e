"""A tagger in production: its speed beside the bare encoder, its memory, its file and its service.

FOLDER is a collection as in tagging.py. The tagger learns from 100 answers, and has the first 1,000 texts as its pool.
`speed` also tries ONNX Runtime, if onnx and onnxruntime are installed.
"""

import argparse
import copy
import random
import statistics
import string
import subprocess
import sys
import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from importlib.util import find_spec
from json import dumps
from pathlib import Path

import numpy as np
import pandas as pd
import protocol
import torch

from b2m_torch import Tagger
from b2m_torch.evaluation.metrics import evaluate, micro_f1
from b2m_torch.features.pretrained import QuickLinear
from b2m_torch.tagger.arguments import read_answers
from b2m_torch.tagger.decider import Decisions
from b2m_torch.tagger.tagger import fitted_of

N_POOL, N_CLIENTS, SECONDS = 1000, 16, 6
N_TIMED = 2000
N_TURNS = 3
BARE = "The bare encoder"
TOKEN_INPUTS = ["input_ids", "attention_mask", "token_type_ids"]


def fitted(items: pd.DataFrame, tags: dict[str, str], encoder: str | None, n_pool: int | None = N_POOL) -> Tagger:
    return Tagger(tags, encoder=encoder).fit(
        items["text"][:100], items["labels"][:100], unlabeled=items["text"][:n_pool]
    )


def speed(items: pd.DataFrame, tags: dict[str, str], folder: Path) -> None:
    """One fitted tagger, with its encoder run in several ways. They take turns, and each figure is a median."""
    from sentence_transformers import SentenceTransformer

    tagger = fitted_of(fitted(items, tags, "english"))
    encoder = tagger.featuriser.encoder
    new = items[N_POOL : N_POOL + N_TIMED]
    texts = new["text"].tolist()
    y = read_answers(new["labels"], tagger.scheme, len(new))
    bare = SentenceTransformer(encoder.name, device="cpu")
    models = {
        "The tagger": encoder.loaded,
        "With torch's own linear layers": bare,
        "With oneDNN's linear layers": through_onednn(bare),
        "With torch's int8": torch.ao.quantization.quantize_dynamic(bare, {torch.nn.Linear}),
    }
    if find_spec("onnx") and find_spec("onnxruntime"):
        in_float32, in_int8 = exported_to_onnx(bare, folder)
        models["With ONNX Runtime"] = through_onnx_runtime(bare, in_float32)
        models["With ONNX Runtime's int8"] = through_onnx_runtime(bare, in_int8)
    else:
        print("For the rows of ONNX Runtime, run pip install onnx onnxruntime.", file=sys.stderr)
    for model in models.values():
        model.encode(texts[:50])

    seconds = defaultdict(list)
    decisions = {}
    for _ in range(N_TURNS):
        with timed(seconds[BARE]):
            bare.encode(texts)
        for title, model in models.items():
            encoder.loaded = model
            with timed(seconds[title]):
                decisions[title] = tagger.tagged(tagger.read(texts)).decisions

    print(f"Instructions: {torch.backends.cpu.get_cpu_capability()}. Threads: {torch.get_num_threads()}.")
    of_quality = ["Micro F1", "Macro AP", "Texts whose tags change", "Largest change of a probability"]
    protocol.print_header([f"{len(texts):,} texts", "CPU seconds", "Over the bare encoder", *of_quality])
    for title, own in seconds.items():
        ratio = np.median(np.divide(own, seconds[BARE]))
        cells = [""] * len(of_quality) if title == BARE else quality(y, decisions[title], decisions["The tagger"])
        protocol.print_row(title, f"{np.median(own):.1f}", f"{ratio:.2f}", *cells)


@contextmanager
def timed(seconds: list[float]) -> Iterator[None]:
    """Appends the block's CPU time to `seconds`."""
    start = time.process_time()
    yield
    seconds.append(time.process_time() - start)


def quality(y: np.ndarray, own: Decisions, usual: Decisions) -> list[str]:
    """How good these decisions are for the labels y, (M, L), and how far from the usual ones."""
    return [
        f"{micro_f1(y, own.tags):.4f}",
        f"{evaluate(y, own.p)['macro_ap']:.4f}",
        f"{(own.tags != usual.tags).any(1).sum():,}",
        f"{np.abs(own.p - usual.p).max():.5f}",
    ]


def through_onednn(bare: torch.nn.Module) -> torch.nn.Module:
    """A copy whose linear layers run through oneDNN, whatever the tagger would choose on this processor."""
    model = copy.deepcopy(bare)
    for layer in model.modules():
        if type(layer) is torch.nn.Linear:
            layer.__class__ = QuickLinear
    return model


class TokenVectors(torch.nn.Module):
    """A transformer with only tensors in and out, as an export needs."""

    def __init__(self, transformer: torch.nn.Module) -> None:
        super().__init__()
        self.transformer = transformer

    def forward(self, *tokens: torch.Tensor) -> torch.Tensor:
        """From the TOKEN_INPUTS, each (texts, tokens), to (texts, tokens, E)."""
        return self.transformer(**dict(zip(TOKEN_INPUTS, tokens, strict=True))).last_hidden_state


def exported_to_onnx(bare: torch.nn.Module, folder: Path) -> tuple[Path, Path]:
    """The files of the encoder's transformer, in float32 and in int8."""
    from onnxruntime.quantization import quantize_dynamic

    transformer = copy.deepcopy(bare[0].auto_model)
    transformer.set_attn_implementation("eager")
    example = bare.tokenizer(["a text", "and a longer one"], padding=True, return_tensors="pt")
    in_float32 = folder / "float32.onnx"
    in_int8 = folder / "int8.onnx"
    torch.onnx.export(
        TokenVectors(transformer).eval(),
        tuple(example[name] for name in TOKEN_INPUTS),
        in_float32,
        input_names=TOKEN_INPUTS,
        dynamic_axes={name: {0: "texts", 1: "tokens"} for name in TOKEN_INPUTS},
        opset_version=17,
        dynamo=False,
    )
    # The weights get 7 bits, as AVX2's sums of 8-bit products can saturate.
    quantize_dynamic(in_float32, in_int8, ["MatMul"], per_channel=True, reduce_range=True)
    return in_float32, in_int8


def through_onnx_runtime(bare: torch.nn.Module, path: Path) -> torch.nn.Module:
    """A copy with the same tokenizer and pooling, whose transformer is the one in this file."""
    import onnxruntime
    from transformers.modeling_outputs import BaseModelOutput

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def forward(**tokens: torch.Tensor) -> BaseModelOutput:
        (vectors,) = session.run(None, {name: tokens[name].numpy() for name in TOKEN_INPUTS})
        return BaseModelOutput(torch.from_numpy(vectors))

    model = copy.deepcopy(bare)
    model[0].auto_model.forward = forward
    return model


def memory(items: pd.DataFrame, tags: dict[str, str], folder: Path) -> None:
    protocol.in_own_process(_prepare, items, tags, folder)
    protocol.print_header(["b2m predict", "Seconds", "Peak GB"])
    for suffix in ("csv", "jsonl", "parquet"):
        for n in (30_000, 300_000):
            protocol.measure_command(
                f"{n:,} rows of {suffix}", f"predict {folder}/t.pt {folder}/{n}.{suffix} --out {folder}/out.{suffix}"
            )


def _prepare(items: pd.DataFrame, tags: dict[str, str], folder: Path) -> None:
    fitted(items, tags, None).save(folder / "t.pt")
    for n in (30_000, 300_000):
        texts = items["text"].sample(n, replace=True, random_state=0)
        table = pd.DataFrame({"id": range(n), "text": [f"{text} {row}" for row, text in enumerate(texts)]})
        table.to_csv(folder / f"{n}.csv", index=False)
        table.to_json(folder / f"{n}.jsonl", orient="records", lines=True)
        table.to_parquet(folder / f"{n}.parquet")


def file(items: pd.DataFrame, tags: dict[str, str], folder: Path) -> None:
    protocol.print_header(["Encoder", "MB"])
    for encoder in (None, "english"):
        fitted(items, tags, encoder, None).save(folder / "t.pt")
        protocol.print_row(str(encoder), f"{(folder / 't.pt').stat().st_size / 1e6:.1f}")


@contextmanager
def serving(path: Path) -> Iterator[Callable[[], Callable[[list[str]], float]]]:
    """Gives a maker of clients. A client posts texts, and gives the seconds that it took."""
    command = [sys.executable, "-m", "b2m_torch", "serve", path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        address = server.stdout.readline().strip().removeprefix("http://")

        def client() -> Callable[[list[str]], float]:
            def post(texts: list[str]) -> float:
                start = time.perf_counter()
                connection.request("POST", "/predict", dumps({"items": texts}), {"Content-Type": "application/json"})
                (reply := connection.getresponse()).read()
                assert reply.status == 200
                return time.perf_counter() - start

            connection = HTTPConnection(address, timeout=900)
            return post

        try:
            client()(["to warm up"])
            yield client
        finally:
            server.kill()


def service(items: pd.DataFrame, tags: dict[str, str], folder: Path) -> None:
    texts, generator = items["text"][N_POOL:].tolist(), random.Random(0)
    largest = [
        " ".join("".join(generator.choices(string.ascii_lowercase, k=5)) for _ in range(333)) for _ in range(1000)
    ]

    def singles(post: Callable[[list[str]], float]) -> list[float]:
        end = time.perf_counter() + SECONDS
        return [post([generator.choice(texts)]) for _ in iter(lambda: time.perf_counter() < end, False)]

    protocol.print_header(
        ["Encoder", "One client, ms", "Its texts a second", f"With {N_CLIENTS}", "Slowest beside the largest, s"]
    )
    for encoder in (None, "english"):
        fitted(items, tags, encoder).save(folder / "t.pt")
        with ThreadPoolExecutor(N_CLIENTS) as threads, serving(folder / "t.pt") as client:
            alone, together = (
                singles(client()),
                sum(map(len, threads.map(singles, [client() for _ in range(N_CLIENTS)]))),
            )
            large, post, beside, end = (
                threads.submit(client(), largest),
                client(),
                [],
                time.perf_counter() + 3 * SECONDS,
            )
            while not large.done() and time.perf_counter() < end:
                beside.append(post([generator.choice(texts)]))
        rates = (f"{n / SECONDS:.0f}" for n in (len(alone), together))
        protocol.print_row(str(encoder), f"{1000 * statistics.median(alone):.0f}", *rates, f"{max(beside):.2f}")


def main() -> None:
    parts = {own.__name__: own for own in (speed, memory, file, service)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="+", choices=parts)
    options = parser.parse_args()
    items, tags = (pd.read_csv(options.folder / name, keep_default_na=False) for name in ("items.csv", "tags.csv"))
    for part in options.parts:
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            parts[part](items.replace({"labels": {"": "none"}}), dict(tags.to_numpy()), Path(folder))


if __name__ == "__main__":
    main()
