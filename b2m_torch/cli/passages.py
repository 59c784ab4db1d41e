"""b2m passages"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from b2m_torch._utils.options import usable_device
from b2m_torch.cli.shared import Device, Embeddings, Encoding, Header, open_project, printable, refuse_overwriting
from b2m_torch.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from b2m_torch.tagger.fitted import FittedTagger


def passages(
    model: Annotated[Path, Argument(help="A labelling project's folder, or a tagger's file.")],
    data: Annotated[
        Path | None, Argument(help="A file or a folder of new items. Without it, a project takes its own.")
    ] = None,
    tag: Annotated[
        list[str] | None, Option(help="Repeat for more. Without one, the tags that each item is given.")
    ] = None,
    n: Annotated[int, Option("-n", "--number", min=1, help="How many passages for each item and tag.")] = 1,
    out: Annotated[
        Path | None,
        Option(help="The table to write: .csv, .tsv, .xlsx, .parquet, .jsonl or .sav. Without it, they print."),
    ] = None,
    embeddings: Embeddings = None,
    encoding: Encoding = None,
    header: Header = None,
    device: Device = "cpu",
) -> None:
    """Show the passages that speak most for each item's tags. They are the model's choice."""
    from b2m_torch.io.writing import check_table_path, write_table
    from b2m_torch.tagger.passages import table_passages
    from b2m_torch.tagger.tables import NewItems, TableJob

    if out:
        refuse_overwriting(out, model, *[data] if data else [])
        check_table_path(out)
    if data:
        job = TableJob(_tagger(model, device), NewItems(data, embeddings, encoding, header=header))
        table = table_passages(job, tag or None, n)
        if out:
            write_table(table.assign(source="model"), out)
    elif not model.is_dir():
        raise InputError(f"{model} is no project's folder. A tagger's file takes a file of items after it.")
    elif embeddings or encoding or header is not None:
        raise InputError("--embeddings, --encoding and --header are for a file of new items.")
    else:
        table = open_project(model, device).passages(tag or None, n, out=out)
    if out:
        print(f"Wrote {len(table):,} passages to {out}. They are the model's choice.")
    else:
        _print(table)


def _tagger(model: Path, device: str) -> "FittedTagger":
    from b2m_torch.tagger import files
    from b2m_torch.tagger.fitted import FittedTagger
    from b2m_torch.tagger.tagger import fitted_of

    if model.is_dir():
        return fitted_of(open_project(model, device).tagger())
    saved = files.read(model).to(usable_device(device))
    if not isinstance(saved, FittedTagger):
        raise InputError("Passages are parts of texts, and this model learns from no text.")
    return saved


def _print(table: "pd.DataFrame") -> None:
    if table.empty:
        print("There are no passages, as no text is given a tag. --tag shows the best for a tag all the same.")
        return
    print("These passages are the model's choice. Scores are from 0 to 1.")
    for name, row in zip(table.iloc[:, 0], table.to_dict("records"), strict=True):
        page = f", page {row['page']}" if row.get("page") else ""
        print("\n" + printable(f"{name}{page}: {row['tag']} ({row['score']:.2f})"))
        print("  " + printable(" ".join(row["text"].split())))
