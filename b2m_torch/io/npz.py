"""NumPy archives with the arrays `x`, `y` and, if they like, `label_names` and `ids`."""

from pathlib import Path

import numpy as np
from scipy import sparse

from b2m_torch._utils.limits import check_size
from b2m_torch.data.dataset import Matrix, MultiLabelDataset, Schema
from b2m_torch.errors import InputError, listed
from b2m_torch.io.files import open_zip
from b2m_torch.io.tag_columns import align_labels

CSR_PARTS = ("data", "indices", "indptr", "shape")  # as scipy.sparse.save_npz names them


def read_npz(path: Path, schema: Schema | None) -> MultiLabelDataset:
    arrays = _load(path)
    x = _features(arrays)
    if "y" not in arrays and schema is None:
        raise InputError(f"There is no array y with the labels, only {listed(list(arrays))}.")
    y = _numeric_matrix(arrays.get("y", np.empty((x.shape[0], 0))), "y")
    check_size(rows=x.shape[0], features=x.shape[1], labels=y.shape[1])
    _refuse_entries(y, (y != 0) & (y != 1) & ~np.isnan(y), "y", "is not 1, 0 or NaN")
    names = _texts(arrays, "label_names", y.shape[1])

    if schema is None:
        names = names or [str(label) for label in range(y.shape[1])]
        schema = {"labels": names, "sparse": sparse.issparse(x), "width": x.shape[1], "first_index": 0}
    elif x.shape[1] != schema["width"]:
        raise InputError(f"x has {x.shape[1]:,} columns, but the model was fitted on {schema['width']:,}.")
    elif names or y.shape[1] != len(schema["labels"]):
        y = align_labels(y, names or [str(label) for label in range(y.shape[1])], schema["labels"], fill=np.nan)
    if schema["sparse"]:
        x = sparse.csr_matrix(x)
    elif not isinstance(x, np.ndarray):
        x = x.toarray()
    return MultiLabelDataset(x, y, schema["labels"], ids=_texts(arrays, "ids", x.shape[0]), schema=schema)


def read_array(path: Path) -> Matrix:
    """The features in a .npy file, or in an archive that has x or only one array."""
    if path.suffix.lower() == ".npz":
        arrays = _load(path)
        return _features({"x": arrays.popitem()[1]} if len(arrays) == 1 else arrays)
    try:
        return _numeric_matrix(np.lib.format.open_memmap(path, mode="r"), "The array")
    except ValueError as error:
        raise InputError(f"This is cut off, or is no .npy file of numbers ({error}).") from None


def _load(path: Path) -> dict[str, np.ndarray]:
    with open_zip(path) as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
        try:
            return {name.lower(): np.asarray(archive[name]) for name in archive.files}
        except ValueError as error:
            raise InputError(
                f"An array is cut off or holds Python objects, which are never loaded ({error})."
            ) from None


def _features(arrays: dict[str, np.ndarray]) -> Matrix:
    if "x" in arrays:
        x = _numeric_matrix(arrays["x"], "x")
        _refuse_entries(x, ~np.isfinite(x), "x", "is a missing feature value")
    elif all(part in arrays for part in CSR_PARTS) and arrays.get("format", np.array("csr")).astype(str) == "csr":
        try:
            x = sparse.csr_matrix(tuple(arrays[part] for part in CSR_PARTS[:3]), shape=tuple(arrays["shape"]))
            x.check_format(full_check=True)
        except (ValueError, TypeError) as error:
            raise InputError(f"The sparse matrix is damaged ({error}).") from None
        if (bad := np.flatnonzero(~np.isfinite(x.data))).size:
            row = np.searchsorted(arrays["indptr"], bad[0], side="right") - 1
            raise InputError(f"x[{row}, {arrays['indices'][bad[0]]}] is a missing feature value.")
    else:
        raise InputError(f"There is no array x with the features and no CSR matrix, only {listed(list(arrays))}.")
    if 0 in x.shape:
        raise InputError(f"x is empty: its shape is {x.shape}.")
    return x


def _numeric_matrix(values: np.ndarray, name: str) -> np.ndarray:
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise InputError(f"{name} must be a matrix of numbers, but has shape {values.shape} and type {values.dtype}.")
    return values


def _refuse_entries(values: np.ndarray, is_bad: np.ndarray, name: str, problem: str) -> None:
    if is_bad.any():
        row, column = np.unravel_index(is_bad.argmax(), is_bad.shape)
        raise InputError(f"{name}[{row}, {column}] = {values[row, column]} {problem}.")


def _texts(arrays: dict[str, np.ndarray], name: str, length: int) -> list[str] | None:
    if name not in arrays:
        return None
    if arrays[name].shape != (length,):
        raise InputError(f"{name} must have {length:,} entries, but has shape {arrays[name].shape}.")
    return arrays[name].astype(str).tolist()
