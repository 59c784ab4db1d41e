"""Parquet and Arrow, with what a Hugging Face set says of its columns."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import compute, parquet

from b2m_torch._utils.limits import check_file_size, check_memory, check_size
from b2m_torch.errors import InputError
from b2m_torch.io.files import open_bytes, rows_held
from b2m_torch.io.headers import named_frame
from b2m_torch.io.table import TEXT, Uncopied
from b2m_torch.io.values import text_cells


def read_arrow(path: Path, *, is_parquet: bool, part_rows: int | None = None) -> Iterator[pa.Table]:
    """Parquet can come in parts. Anything else is one table."""
    with open_bytes(path, part_rows=part_rows if is_parquet and path.suffix.lower() == ".parquet" else None) as stream:
        try:
            if not is_parquet:
                is_file = stream.read(6) == b"ARROW1"
                stream.seek(0)
                yield (pa.ipc.open_file if is_file else pa.ipc.open_stream)(stream).read_all()
                return
            about = (file := parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)).metadata
            n_bytes = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
            held = rows_held(part_rows, about.num_rows, n_bytes)
            _check(held, about.num_columns)
            check_file_size(n_bytes * held // max(about.num_rows, 1))
            if held == about.num_rows:
                yield file.read(use_threads=False)
            else:
                for batch in file.iter_batches(held, use_threads=False):
                    yield pa.Table.from_batches([batch], file.schema_arrow)
        except pa.ArrowException as error:
            kind = "Parquet" if is_parquet else "Arrow"
            raise InputError(f"The file is cut off or is not {kind} ({str(error).splitlines()[0]})") from None


def arrow_parts(tables: Iterable[pa.Table]) -> Iterator[pd.DataFrame]:
    """`arrow_cells` of each, with the rows numbered through."""
    start = 0
    for cells in map(arrow_cells, tables):
        yield cells.set_axis(cells.index + start)
        start += len(cells)


def arrow_cells(table: pa.Table) -> pd.DataFrame:
    """A class's number becomes its name. `attrs["classes"]` has all of a column's names, used or not."""
    _check(*table.shape)
    classes, columns, pictures = _class_names(table.schema), [], Uncopied()
    for name, column in zip(table.column_names, table.columns, strict=True):
        if name in classes:
            columns.append(text_cells(_named(column.to_pylist(), classes[name], name), pictures))
        elif pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            columns.append(compute.cast(column, pa.string()).fill_null("").to_pandas().astype(TEXT))
        else:
            columns.append(text_cells(column.to_pylist(), pictures))
    cells = named_frame(pd.DataFrame(dict(enumerate(columns))), table.column_names)
    cells.attrs |= {"classes": classes, "pictures": pictures}
    return cells.set_axis(cells.index + 1)


def _check(n_rows: int, n_columns: int) -> None:
    check_size(rows=n_rows, features=n_columns)
    check_memory(32 * n_rows * n_columns, "Reading the file", "Save the numbers as .npz")


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """Of the columns that are a ClassLabel or a list of them. One that only says no or yes stays 0 and 1."""
    found = {}
    with suppress(KeyError, TypeError, ValueError, AttributeError, IndexError, RecursionError):
        for name, feature in json.loads(schema.metadata[b"huggingface"])["info"]["features"].items():
            while isinstance(feature, list) or "feature" in feature:
                feature = feature[0] if isinstance(feature, list) else feature["feature"]
            if feature.get("_type") == "ClassLabel" and not _is_no_and_yes(
                names := list(map(str, feature["names"])), name
            ):
                found[name] = names
    return found


def _is_no_and_yes(names: list[str], column: str) -> bool:
    lower = [name.lower() for name in names]
    return len(names) == 2 and (lower in (["0", "1"], ["false", "true"], ["no", "yes"]) or lower[1] == column.lower())


def _named(values: list[Any], names: list[str], column: str) -> list[Any]:
    """−1 stands for a hidden label. Lists that all have a 0 or a 1 for each name go by position."""
    lists = [value for value in values if isinstance(value, list)]
    if any(isinstance(part, list) for own in lists for part in own):  # such as one for each annotator
        return [value and _named(value, names, column) for value in values]
    is_bits = all(len(own) == len(names) and set(own) <= {0, 1} for own in lists) and any(
        len(set(own)) < len(own) for own in lists
    )

    def named(value: Any) -> Any:
        if value is None or value in (-1, [-1]):
            return None
        numbers = value if isinstance(value, list) else [value]
        numbers = [place for place, bit in enumerate(numbers) if bit] if is_bits else numbers
        if strange := [number for number in numbers if number not in range(len(names))]:
            raise InputError(f"The column {column!r} has the class {strange[0]!r}, but only {len(names)} names.")
        return [names[int(number)] for number in numbers] if isinstance(value, list) else names[int(value)]

    return list(map(named, values))
