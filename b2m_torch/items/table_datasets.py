"""From named columns to a data set, either working out a schema or following one."""

from collections.abc import Sequence

import numpy as np

from b2m_torch.data.dataset import MultiLabelDataset, Schema
from b2m_torch.errors import InputError, listed, note
from b2m_torch.io.table import Table, is_missing, refuse_cells
from b2m_torch.io.tag_columns import align_labels, read_labels
from b2m_torch.items.choosing import learnable_columns
from b2m_torch.items.feature_columns import describe_features, encode_features, feature_names
from b2m_torch.items.id_columns import id_column_of, machine_rows
from b2m_torch.items.label_columns import Answered, choose_answers, read_yes_no_columns


def dataset_from_table(table: Table, labels: str | Sequence[str] | None, schema: Schema | None) -> MultiLabelDataset:
    if len(table.cells) == 0:
        raise InputError("There are no rows of data.")
    _refuse_totals(table)
    y, schema = _work_out_schema(table, labels) if schema is None else (_labels_for(schema, table, labels), schema)
    x = encode_features(table, schema["columns"], as_sparse=schema["sparse"])
    used = [*schema["labels"], schema["tag_column"] or "", *(column["name"] for column in schema["columns"])]
    id_column = id_column_of(table, schema["id_column"], used)
    ids, names = table.text(id_column).tolist() if id_column else None, feature_names(schema["columns"])
    return MultiLabelDataset(x, y, schema["labels"], feature_names=names, ids=ids, schema=schema)


def _refuse_totals(table: Table) -> None:
    if table.numbers is None and table.names:
        first_column = table.text(table.names[0])
        is_total = first_column.str.lower().str.rstrip(":").isin(["total", "totals", "grand total", "sum"])
        if is_total.iloc[-1] and is_total.sum() == 1:
            refuse_cells(first_column, is_total, "starts what looks like a row of totals. Remove the row.")


def _work_out_schema(table: Table, labels: str | Sequence[str] | None) -> tuple[np.ndarray, Schema]:
    if len(guessed := machine_rows(table)):
        note(f"The tags of {len(guessed):,} rows are a model's predictions, and not people's answers.")
    answered = choose_answers(table, labels, needed=True)
    y, label_names = _labels(table, answered)
    ids, names = learnable_columns(table, answered)
    if ids:
        note(f"Taken as ids, which are no features: {listed(ids)}.")
    columns = describe_features(table, names)
    return y, {
        "labels": label_names,
        "tag_column": answered.tag_column,
        "id_column": ids[0] if ids else None,
        "sparse": table.is_sparse or any(column["kind"] == "text" for column in columns),
        "columns": columns,
    }


def _labels_for(schema: Schema, table: Table, labels: str | Sequence[str] | None) -> np.ndarray:
    if "columns" not in schema:
        raise InputError("The model was fitted on features without names, so it needs an svmlight or .npz file.")
    if labels is None:
        features = {table.lookup.find(column["name"]) for column in schema["columns"]}
        names = [name for name in map(table.lookup.find, schema["labels"]) if name and name not in features]
        answered = Answered(schema["tag_column"] and table.lookup.find(schema["tag_column"]), names)
    else:
        answered = choose_answers(table, labels)
    return align_labels(*_labels(table, answered, schema["labels"]), schema["labels"], fill=np.nan)


def _labels(table: Table, answered: Answered, known: Sequence[str] = ()) -> tuple[np.ndarray, list[str]]:
    if not (name := answered.tag_column):
        return read_yes_no_columns(table, list(answered.yes_no)), list(answered.yes_no)
    cells, tags = table.text(name), answered.tags(table, known)
    if 0 < (count := (is_missing(cells) & (cells != "?")).sum()) < len(cells):
        note(f"Labels are unknown where {name!r} is blank or NA ({count:,} of the rows). Write none if no tag applies.")
    return read_labels(cells, tags), tags
