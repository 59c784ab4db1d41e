"""Features from texts. They are worked out in parts, and a part that is on disk is not worked out again."""

import hashlib
import json
import zipfile
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import track
from scipy import sparse

from b2m_torch.data.rows import Matrix, stack
from b2m_torch.errors import InputError
from b2m_torch.io.storage import replacing

N_BUCKETS = 2**19
OPENING = 200  # characters; further on, n-grams would cost ten times what the words do, and add little
TOKEN = r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]|\w+|[^\w\s]"  # scripts with no spaces go by the character


class Counts:
    """Words and punctuation marks, and the character 2- to 4-grams of the opening. The model adds the idf weights.

    They are hashed, so that a text's counts do not depend on the other texts.
    """

    name, part_size = "counts 1", 5000

    def __call__(self, texts: list[str]) -> Matrix:
        from sklearn.feature_extraction.text import HashingVectorizer

        shared = {"n_features": N_BUCKETS, "alternate_sign": False, "norm": None, "dtype": np.float32}
        words = HashingVectorizer(token_pattern=TOKEN, **shared).transform(texts)
        grams = HashingVectorizer(analyzer="char_wb", ngram_range=(2, 4), **shared)
        return words + grams.transform(text[:OPENING] for text in texts)


class Encoder:
    """A sentence-transformers model, by its name on the hub or its folder."""

    part_size = 512

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, texts: list[str]) -> Matrix:
        return load_encoder(self.name).encode(texts, show_progress_bar=False).astype(np.float32)


@lru_cache(maxsize=1)
def load_encoder(name: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise InputError('An encoder needs the text extra. In the clone, run pip install ".[text]".') from None
    try:
        return SentenceTransformer(name, trust_remote_code=False)
    except Exception as error:  # the hub's client, the network and a wrong folder each have errors of their own
        cause = next(iter(str(error).splitlines()), type(error).__name__)
        raise InputError(f"The encoder {name!r} could not be loaded: {cause}") from error


def text_features(texts: list[str], method: Counts | Encoder, folder: Path | None) -> Matrix:
    """(M, D). A part's file in `folder` is named by its texts and the method, so it is never stale."""
    parts = [texts[start : start + method.part_size] for start in range(0, len(texts), method.part_size)]
    names = [hashlib.sha256(json.dumps([method.name, part]).encode()).hexdigest()[:32] for part in parts]
    paths = [folder and folder / f"{name}.npz" for name in names]
    found = [_read_part(path) if path else None for path in paths]

    missing = [number for number, matrix in enumerate(found) if matrix is None]
    console = Console(stderr=True)
    is_shown = console.is_terminal and len(missing) > isinstance(method, Counts)  # one part of counts takes no time
    for number in track(missing, "Reading the texts", console=console, disable=not is_shown):
        found[number] = matrix = method(parts[number])
        if path := paths[number]:
            with replacing(path) as draft:
                np.savez(draft, x=matrix) if isinstance(matrix, np.ndarray) else sparse.save_npz(draft, matrix, False)
    if folder and missing:
        for outdated in set(folder.glob("[!.]*.npz")) - set(paths):
            outdated.unlink(missing_ok=True)
    return stack([matrix for matrix in found if matrix is not None])


def _read_part(path: Path) -> Matrix | None:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            if "x" in arrays:
                return arrays["x"]
            matrix = sparse.csr_matrix((arrays["data"], arrays["indices"], arrays["indptr"]), tuple(arrays["shape"]))
        matrix.check_format()
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None
    return matrix
