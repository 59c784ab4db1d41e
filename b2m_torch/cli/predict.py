"""b2m predict"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from b2m_torch._utils.options import usable_device
from b2m_torch.cli.ask import Guidelines, ModelName, Url, teacher_at
from b2m_torch.cli.shared import (
    DATA_HELP,
    Device,
    Embeddings,
    Encoding,
    LabelColumn,
    Labels,
    Precision,
    open_project,
    print_scores,
    refuse_overwriting,
)
from b2m_torch.errors import InputError


def predict(
    model: Annotated[Path, Argument(help="A labelling project's folder, or a model file as b2m fit writes it.")],
    out: Annotated[Path, Option(help="The table to write: .csv, .tsv, .xlsx, .parquet or .jsonl.")],
    data: Annotated[
        str | None, Argument(help=f"{DATA_HELP} It needs no labels. Without it, a project tags its own items.")
    ] = None,
    labels: Labels = None,
    label_column: LabelColumn = None,
    embeddings: Embeddings = None,
    precision: Precision = None,
    encoding: Encoding = None,
    url: Url = None,
    llm: ModelName = None,
    guidelines: Guidelines = None,
    share: Annotated[
        float | None, Option(help="The share of the items that the LLM is asked about, such as 0.3.")
    ] = None,
    device: Device = "cpu",
) -> None:
    """Write each row's tags and the probability of each label. If the data has true tags, score them."""
    from b2m_torch.io.writing import check_table_path, write_table
    from b2m_torch.tagger.loading import load
    from b2m_torch.tagger.tables import Help, NewItems, tagged_by_file

    refuse_overwriting(out, model, *[data] if data else [])
    teacher = teacher_at(url, llm, guidelines)
    new = NewItems(data, embeddings, encoding, labels, label_column)
    if model.is_dir():
        options = {name: value for name, value in new._asdict().items() if name != "source"}
        table = open_project(model, device).predict(
            data, out, precision=precision, teacher=teacher, share=share, **options
        )
    elif data is None or precision is not None:
        advice = "A model file takes a data file after it. A precision is set by b2m export."
        raise InputError(f"{model} is no project's folder. {advice}")
    else:
        check_table_path(out)
        write_table(table := tagged_by_file(load(model).to(usable_device(device)), new, Help(teacher, share)), out)
    print(f"Wrote {len(table):,} rows to {out}")
    if "scores" in table.attrs:
        print_scores(table.attrs["scores"], "\nAgainst the file's own tags")
