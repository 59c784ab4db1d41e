"""People's answers, with their items, to take away."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from b2m_torch.io.tag_cells import tag_cells
from b2m_torch.io.writing import check_table_path, write_table
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.labelling.store.queries import Store
from b2m_torch.storage.atomic import replacing


def answer_table(store: Store) -> pd.DataFrame:
    """`labels` and `unknown` are lists of tags. `audit` marks the answers that the model never learned from."""
    answers = Answers(store)
    names, table = np.array(answers.tags.names, object), store.items(answers.items).reset_index()
    table = table.rename(columns={name: f"{name} (item)" for name in ("unknown", "audit", "by")})
    lists = {
        "labels": [names[row == 1].tolist() for row in answers.said],
        "unknown": [names[np.isnan(row)].tolist() for row in answers.said],
    }
    people = ["; ".join(filter(None, answers.authors(item))) for item in answers.standing]
    return table.assign(
        **{name: pd.Series(cells, dtype=object) for name, cells in lists.items()}, by=people, audit=answers.is_audit
    )


def history(store: Store) -> pd.DataFrame:
    answers, ids = Answers(store), store.ids()
    standing = {id(answer) for people in answers.standing.values() for answer in people.values()}
    columns: dict[str, Any] = {
        "item_id": [ids[answer.item] for answer in answers.all],
        "labels": tag_cells(answers.tags.labels(answer.verdicts for answer in answers.all), answers.tags.names),
        "time": [answer.time for answer in answers.all],
        "file": [answer.path or "" for answer in answers.all],
        "current": np.array([id(answer) in standing for answer in answers.all], bool),
        "by": [answer.person for answer in answers.all],
    }
    return pd.DataFrame(columns).drop(columns=[] if any(columns["by"]) else "by")


def write_answers(table: pd.DataFrame, tags: list[str], path: Path) -> None:
    """A format without lists gets cells as in a sheet."""
    if (suffix := check_table_path(path)) == ".parquet":
        import pyarrow as pa

        # Stated, since a column of empty lists has no type to be seen.
        types = {"labels": pa.list_(pa.string()), "unknown": pa.list_(pa.string()), "audit": pa.bool_()}
        with replacing(path) as draft:
            table.to_parquet(
                draft, index=False, schema=pa.schema({name: types.get(name, pa.string()) for name in table})
            )
        return
    if suffix != ".jsonl":
        y = [
            np.where(np.isin(tags, row.unknown), np.nan, np.isin(tags, row.labels))
            for row in table[["labels", "unknown"]].itertuples()
        ]
        table = table.drop(columns="unknown").assign(labels=tag_cells(np.array(y), tags))
    write_table(table, path)
