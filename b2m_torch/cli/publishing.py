"""b2m analysis-table and codebook"""

from pathlib import Path
from typing import Annotated

from typer import Option

from b2m_torch.cli.analysis import DayFirst
from b2m_torch.cli.shared import Device, Project, open_project


def analysis_table(
    project: Project,
    out: Annotated[Path, Option(help="The table to write: .csv, .tsv, .xlsx, .parquet, .jsonl or .sav.")],
    day_first: DayFirst = None,
    device: Device = "cpu",
) -> None:
    """Write a table for a regression: each item's columns, its tags, the model's figures and the audit's answers."""
    table = open_project(project, device).analysis_table(out, day_first=day_first)
    print(f"Wrote {len(table):,} rows to {out}")


def codebook(
    project: Project,
    out: Annotated[Path, Option(help="A .html page to print, or a table's file.")] = Path("codebook.html"),
    device: Device = "cpu",
) -> None:
    """Write each tag with its description, counts, agreement, audited precision and recall, and examples."""
    table = open_project(project, device).codebook(out)
    print(f"Wrote {len(table):,} tags to {out}")
