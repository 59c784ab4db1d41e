"""What is slow to work out, kept in a project's folder. It never changes a result, and can be deleted."""

import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from b2m_torch.errors import InputError
from b2m_torch.features.kernel import RowKernel
from b2m_torch.models.default.label_head import LabelHead
from b2m_torch.storage.tensor_files import read_file, write_file


class Cache:
    """An entry is found only under the key, the code and the hyperparameters that it was made with."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, name: str, key: object) -> Any:
        with suppress(InputError, KeyError, OSError):  # missing, damaged or of another release
            content = read_file(self.folder / f"{name}.pt", "cache")
            return content["value"] if content["key"] == _stamp(key) else None
        return None

    def put(self, name: str, key: object, value: Any) -> None:
        with suppress(OSError):  # a full disk costs only time
            write_file(self.folder / f"{name}.pt", "cache", {"key": _stamp(key), "value": value})


def _stamp(key: object) -> str:
    return repr([_source_digest(), RowKernel.hyperparameters, LabelHead.hyperparameters, key])


@cache
def _source_digest() -> str:
    """Of all the package's code. Its version would miss a change between two commits."""
    files = sorted(Path(__file__).parents[2].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
