"""Multi-label svmlight: `label,label index:value index:value`, with an optional `rows features labels` header.

scikit-learn's loader is not used: it drops a row that has no labels and no features, and its errors name no line.
"""

import math
import re
from array import array
from itertools import islice
from pathlib import Path

import numpy as np
from scipy import sparse

from b2m_torch._utils.limits import check_labels, check_size
from b2m_torch.data.dataset import MultiLabelDataset, Schema
from b2m_torch.errors import InputError, note
from b2m_torch.io.files import open_text
from b2m_torch.io.tag_columns import align_labels

HEADER = re.compile(r"\s*(\d{1,18})\s+(\d{1,18})\s+(\d{1,18})\s*")


def looks_like_svmlight(path: Path, encoding: str | None) -> bool:
    with open_text(path, encoding) as text:
        return any(re.fullmatch(r"[\d, ]*(\s*\b\d++:[-+.\deE]++)+\s*(#.*\s*)?", line) for line in islice(text, 20))


def read_svmlight(path: Path, encoding: str | None, schema: Schema | None) -> MultiLabelDataset:
    x, label_sets, header = _parse(path, encoding)
    n_rows, n_features, n_labels = header or (len(label_sets), None, None)
    if n_rows != len(label_sets):
        raise InputError(f"The header promises {n_rows:,} rows, but there are {len(label_sets):,}.")
    if n_rows == 0:
        raise InputError("There are no rows of data.")

    labels = np.array([label for labels in label_sets for label in labels], dtype=int)
    label_range = _index_range(labels, n_labels, "labels")
    check_labels(n_rows, len(label_range))
    y = np.zeros((n_rows, len(label_range)), dtype=np.float32)
    y[np.repeat(np.arange(n_rows), [len(labels) for labels in label_sets]), labels - label_range.start] = 1
    names = [str(label) for label in label_range]

    if schema is None:
        indices = _index_range(x.indices, n_features, "features")
        check_size(features=len(indices))
        if not indices:
            raise InputError("No row has a feature.")
        schema = {"labels": names, "sparse": True, "width": len(indices), "first_index": indices.start}
    elif labels.size:
        y = align_labels(y, names, schema["labels"], fill=0)
    else:
        y = align_labels(y[:, :0], [], schema["labels"], fill=np.nan)
    start, stop, n_values = schema["first_index"], schema["first_index"] + schema["width"], x.nnz
    x.resize(n_rows, stop)
    x = x[:, start:]
    if x.nnz < n_values:
        note(f"Feature indices outside {start} to {stop - 1} are left out, as the model does not know them.")
    return MultiLabelDataset(x if schema["sparse"] else x.toarray(), y, schema["labels"], schema=schema)


def _index_range(used: np.ndarray, declared: int | None, what: str) -> range:
    """Files count from 0 or from 1. With a header it is 0 unless that cannot be, and without one only if 0 is used."""
    lowest, highest = int(used.min(initial=1)), int(used.max(initial=-1))
    if declared is None:
        return range(lowest, highest + 1)
    start = lowest if highest >= declared else 0
    if highest >= start + declared:
        raise InputError(f"The header promises {declared:,} {what}, but index {highest:,} is used.")
    return range(start, start + declared)


def _parse(path: Path, encoding: str | None) -> tuple[sparse.csr_matrix, list[list[int]], tuple[int, ...] | None]:
    header = None
    label_sets: list[list[int]] = []
    values, columns, row_ends = array("d"), array("i"), array("q", [0])
    with open_text(path, encoding) as text:
        for number, line in enumerate(text, start=1):
            content, comment, _ = line.rstrip("\n").partition("#")
            if not content.strip():
                if comment or content != " ":
                    continue
                note("A line of one space is read as a row with no labels and no features.")
            if not header and not label_sets and (sizes := HEADER.fullmatch(content)):
                header = tuple(map(int, sizes.groups()))
                check_size(rows=header[0], features=header[1], labels=header[2])
                continue
            labels, features = _parse_row(content, number)
            check_size(rows=len(label_sets) + 1, features=max(features, default=0), labels=max(labels, default=0))
            label_sets.append(labels)
            columns.extend(features)
            values.extend(features.values())
            row_ends.append(len(values))
    shape = (len(label_sets), max(columns, default=0) + 1)
    return sparse.csr_matrix((values, columns, row_ends), shape=shape).sorted_indices(), label_sets, header


def _parse_row(line: str, number: int) -> tuple[list[int], dict[int, float]]:
    tokens = re.sub(r",\s+", ",", line).split()
    labels: list[int] = []
    features: dict[int, float] = {}
    for position, token in enumerate(tokens):
        index, colon, value = token.partition(":")
        try:
            if position == 0 and not colon:
                labels = [int(label) for label in token.split(",")]
                is_valid = min(labels) >= 0
            else:
                is_valid = int(index) >= 0 and int(index) not in features and math.isfinite(float(value))
                features[int(index)] = float(value)
        except ValueError:
            is_valid = False
        if not is_valid:
            raise InputError(
                f"Row {number}: {token[:40]!r} is neither label numbers such as 0,3 nor a new index:value pair."
            )
    return labels, features
