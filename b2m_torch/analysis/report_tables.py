"""The tables that a report holds as CSV files."""

import tempfile
from pathlib import Path

import pandas as pd

from b2m_torch.analysis.findings import Difference
from b2m_torch.analysis.pairs import Pair
from b2m_torch.analysis.shares import Share
from b2m_torch.io.writing import write_table


def of_shares(names: list[str], tags: list[int], by: str, parts: dict[str, Share]) -> pd.DataFrame:
    tables = []
    for part, own in parts.items():
        figures = {"share": own.value, "low": own.low, "high": own.high, "items": own.n_items, "basis": own.basis}
        table = pd.DataFrame({"tag": names} | figures).iloc[tags]
        if by:
            table.insert(1, f"{by} (item)" if by in table else by, part)
        tables.append(table)
    return pd.concat(tables).sort_index(kind="stable")


def of_differences(names: list[str], found: list[Difference]) -> pd.DataFrame:
    rows = []
    for own in found:
        contrast = own.contrast
        row = {"tag": names[own.tag], "split": contrast.section, "part": contrast.name, "share": own.share.value}
        row |= {"compared with": contrast.other_name, "its share": own.other_share.value}
        row |= {"low": own.share.low, "high": own.share.high}
        row |= {"its low": own.other_share.low, "its high": own.other_share.high}
        step = contrast.step
        rows.append(row | dict(zip(("came in", "earliest", "latest"), step or ("", "", ""), strict=True)))
    return pd.DataFrame(rows)


def of_pairs(names: list[str], pairs: list[Pair], overall: Share) -> pd.DataFrame:
    rows = [(names[own.tag], names[own.other], *own.among, overall.value[own.other]) for own in pairs]
    return pd.DataFrame(rows, columns=["tag", "other tag", "share among the first", "low", "high", "share among all"])


def as_csv(table: pd.DataFrame) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        write_table(table.round(4), path := Path(folder, "table.csv"))
        return path.read_bytes()
