"""From named columns to a data set, either working out a schema or following one."""

from collections.abc import Sequence

import numpy as np

from b2m_torch.data.dataset import MultiLabelDataset, Schema
from b2m_torch.errors import InputError
from b2m_torch.io.feature_columns import describe_features, encode_features, feature_names
from b2m_torch.io.files import listed, note
from b2m_torch.io.id_columns import find_id_columns, machine_rows, worth_learning_from
from b2m_torch.io.label_columns import (
    align_labels,
    infer_label_columns,
    is_tag_column,
    named_label_columns,
    read_tag_column,
    read_yes_no_columns,
)
from b2m_torch.io.table import Table, refuse_cells


def dataset_from_table(table: Table, labels: str | Sequence[str] | None, schema: Schema | None) -> MultiLabelDataset:
    if len(table.cells) == 0:
        raise InputError("There are no rows of data.")
    _refuse_totals(table)
    if schema is None:
        note_machine_labels(table)
    y, schema = _work_out_schema(table, labels) if schema is None else (_labels_for(schema, table, labels), schema)
    x = encode_features(table, schema["columns"], as_sparse=schema["sparse"])
    return MultiLabelDataset(
        x, y, schema["labels"], feature_names=feature_names(schema["columns"]), ids=_ids(table, schema), schema=schema
    )


def note_machine_labels(table: Table) -> None:
    if len(guessed := machine_rows(table)):
        note(f"The tags of {len(guessed):,} rows are a model's predictions, and not people's answers.")


def _refuse_totals(table: Table) -> None:
    if table.numbers is None and table.names:
        first_column = table.text(table.names[0])
        is_total = first_column.str.lower().str.rstrip(":").isin(["total", "totals", "grand total", "sum"])
        if is_total.iloc[-1] and is_total.sum() == 1:
            refuse_cells(first_column, is_total, "starts what looks like a row of totals. Remove the row.")


def _work_out_schema(table: Table, labels: str | Sequence[str] | None) -> tuple[np.ndarray, Schema]:
    label_columns = infer_label_columns(table) if labels is None else named_label_columns(table, labels)
    tag_column = label_columns[0] if is_tag_column(table, label_columns) else None
    if tag_column:
        y, label_names = read_tag_column(table, tag_column)
    else:
        y, label_names = read_yes_no_columns(table, label_columns), label_columns

    ids = find_id_columns(table, _without(table.names, label_columns))
    if ids:
        note(f"Taken as ids, which are no features: {listed(ids)}.")
    columns = describe_features(table, worth_learning_from(table, _without(table.names, label_columns + ids)))
    return y, {
        "labels": label_names,
        "tag_column": tag_column,
        "id_column": ids[0] if ids else None,
        "sparse": table.is_sparse or any(column["kind"] == "text" for column in columns),
        "columns": columns,
    }


def _labels_for(schema: Schema, table: Table, labels: str | Sequence[str] | None) -> np.ndarray:
    if "columns" not in schema:
        raise InputError("The model was fitted on features without names, so it needs an svmlight or .npz file.")
    if labels is None:
        tag_column = schema["tag_column"] and table.lookup.find(schema["tag_column"])
        features = {table.lookup.find(column["name"]) for column in schema["columns"]}
        names = [name for name in map(table.lookup.find, schema["labels"]) if name and name not in features]
    else:
        names = named_label_columns(table, labels)
        tag_column = names[0] if is_tag_column(table, names) else None
    if not tag_column:
        return align_labels(read_yes_no_columns(table, names), names, schema["labels"], fill=np.nan)
    y, tags = read_tag_column(table, tag_column, schema["labels"])
    return align_labels(y, tags, schema["labels"], fill=np.nan)


def _ids(table: Table, schema: Schema) -> list[str] | None:
    name = schema["id_column"] and table.lookup.find(schema["id_column"])
    if not name:  # a file to predict may bring ids that the training file did not have
        used = [*schema["labels"], schema["tag_column"] or "", *(column["name"] for column in schema["columns"])]
        spare = _without(table.names, [table.lookup.find(name) or "" for name in used])
        name = next(iter(find_id_columns(table, spare)), None)
    return table.text(name).tolist() if name else None


def _without(names: list[str], others: list[str]) -> list[str]:
    excluded = set(others)
    return [name for name in names if name not in excluded]
