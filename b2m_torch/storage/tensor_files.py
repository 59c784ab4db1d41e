"""Versioned files of tensors and plain values, which are read without running code."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from scipy import sparse

from b2m_torch._utils.limits import check_memory
from b2m_torch.errors import InputError
from b2m_torch.storage.atomic import replacing
from b2m_torch.storage.versions import current_version, migrate


def write_file(path: str | PathLike[str], kind: str, content: dict[str, Any], *, compress: bool = False) -> None:
    whole = {"format": f"b2m_torch.{kind}", "version": current_version(kind), **content}
    with replacing(path) as draft:
        try:
            with draft.open("wb") as file:
                (_save_compressed if compress else torch.save)(whole, file)
        except RuntimeError as error:  # how torch reports a full disk
            raise error.__context__ if isinstance(error.__context__, OSError) else error from None
        if unsafe := torch.serialization.get_unsafe_globals_in_checkpoint(draft):
            raise InputError(f"Only tensors and plain Python values can be saved, not {unsafe[0]}.")


def _save_compressed(content: dict[str, Any], file: IO[bytes]) -> None:
    """The same archive, deflated, which torch reads as it is. Tables over hashed words are nearly all one value."""
    torch.save(content, plain := io.BytesIO())
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(file, "w") as target:
        for name in source.namelist():
            if not name.endswith("serialization_id"):  # without it and the times, equal contents give equal files
                target.writestr(zipfile.ZipInfo(name), source.read(name), zipfile.ZIP_DEFLATED, 1)


def read_file(path: str | PathLike[str], kind: str, *other_kinds: str) -> dict[str, Any]:
    """The content, brought to the current version of its format."""
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}.")
    not_ours = InputError(f"{path} is not a {kind} saved by b2m_torch, or it is cut off or damaged.")
    try:
        with zipfile.ZipFile(path) as archive:  # torch.load does not verify the archive's checksums
            check_memory(sum(member.file_size for member in archive.infolist()), f"Reading {path}", "It may be damaged")
            # It would take a member with the flag of a folder for unset memory, and no checksum covers that flag.
            if archive.testzip() is not None or any(member.external_attr & 0x10 for member in archive.infolist()):
                raise not_ours
        with torch.sparse.check_sparse_tensor_invariants(), warnings.catch_warnings(action="ignore"):
            content = torch.load(path, map_location="cpu", weights_only=True, mmap=kind == "cache")
    except (PermissionError, InputError):
        raise
    except Exception as error:  # a damaged file can raise nearly anything
        raise not_ours from error
    kinds = {f"b2m_torch.{name}": name for name in (kind, *other_kinds)}
    if not isinstance(content, dict) or str(content.get("format")) not in kinds:
        raise not_ours
    with complete(path):
        migrate(path, kinds[content["format"]], content.get("version"), content)
    return content


@contextmanager
def complete(path: str | PathLike[str]) -> Iterator[None]:
    """Turn a missing or misshapen part of a file's content into one line."""
    try:
        yield
    except (KeyError, TypeError, AttributeError, RuntimeError, IndexError) as error:
        raise InputError(f"{path} lacks a part, or does not match what it is loaded into.") from error


def packed(value: Any) -> Any:
    """A NumPy array or a CSR matrix in a form that a file can hold. Other values pass."""
    if isinstance(value, sparse.csr_matrix):
        return {
            "shape": tuple(map(int, value.shape)),
            "parts": list(map(packed, (value.data, value.indices, value.indptr))),
        }
    return torch.from_numpy(np.require(value, requirements=["C", "W"])) if isinstance(value, np.ndarray) else value


def unpacked(value: Any) -> Any:
    if not isinstance(value, dict):
        return value.numpy() if isinstance(value, torch.Tensor) else value
    matrix = sparse.csr_matrix(tuple(map(unpacked, value["parts"])), value["shape"])
    matrix.check_format()
    return matrix
