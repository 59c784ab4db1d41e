"""b2m predict"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from b2m_torch._utils.options import usable_device
from b2m_torch.cli.ask import BatchSize, Guidelines, ModelName, Price, TokenBudget, Url, teacher_at
from b2m_torch.cli.shared import (
    DATA_HELP,
    Device,
    Embeddings,
    Encoding,
    Header,
    LabelColumn,
    Labels,
    Precision,
    open_project,
    print_scores,
    refuse_overwriting,
)
from b2m_torch.errors import InputError
from b2m_torch.teachers.replies import BATCH_SIZE


def predict(
    model: Annotated[Path, Argument(help="A labelling project's folder, or a model file as b2m fit writes it.")],
    out: Annotated[Path, Option(help="The table to write: .csv, .tsv, .xlsx, .parquet, .jsonl or .sav.")],
    data: Annotated[
        str | None, Argument(help=f"{DATA_HELP} It needs no labels. Without it, a project tags its own items.")
    ] = None,
    labels: Labels = None,
    label_column: LabelColumn = None,
    embeddings: Embeddings = None,
    precision: Precision = None,
    encoding: Encoding = None,
    header: Header = None,
    url: Url = None,
    llm: ModelName = None,
    guidelines: Guidelines = None,
    batch_size: BatchSize = BATCH_SIZE,
    token_budget: TokenBudget = None,
    price: Price = None,
    share: Annotated[
        float | None, Option(help="The share of the items that the LLM is asked about, such as 0.3.")
    ] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to send the parts to.")] = None,
    device: Device = "cpu",
) -> None:
    """Write each row's tags and the probability of each label. If the data has true tags, score them.

    A long file is tagged in parts. If the command is stopped, the same one goes on from there.
    """
    from b2m_torch.io.writing import check_table_path, write_table
    from b2m_torch.tagger import files
    from b2m_torch.tagger.cascade import Cascade, asking
    from b2m_torch.tagger.fitted import FittedTagger
    from b2m_torch.tagger.streaming import guesses_file, tag_file
    from b2m_torch.tagger.tables import NewItems, TableJob, tagged_features

    refuse_overwriting(out, model, *[data] if data else [])
    check_table_path(out)
    teacher = teacher_at(url, llm, guidelines, batch_size, project=model, token_budget=token_budget, price=price)
    new = NewItems(data, embeddings, encoding, labels, label_column, header)
    if model.is_dir():
        project = open_project(model, device)
        options: dict[str, Any] = new._asdict() | {"precision": precision, "teacher": teacher, "share": share}
        if options.pop("source"):
            result = project.predict_file(data, out, scheduler=scheduler, **options)
        elif scheduler:
            raise InputError("--scheduler is for a file of new items. A project has encoded its own already.")
        else:
            result = {"rows": len(project.predict(None, out, **options)), "scores": None}
    elif data is None or precision is not None:
        advice = "A model file takes a data file after it. A precision is set by b2m export."
        raise InputError(f"{model} is no project's folder. {advice}")
    elif isinstance(saved := files.read(model).to(usable_device(device)), FittedTagger):
        cascade = Cascade.of(teacher, share, partial(asking, scheme=saved.scheme, kept_in=guesses_file(out)))
        saved.check_takes(cascade)
        tagged = tag_file(TableJob(saved, new, cascade=cascade), out, files.file_id(model), scheduler)
        result = {"rows": tagged.n_rows, "scores": tagged.scores}
    elif embeddings is not None or teacher or scheduler:
        raise InputError("This model takes no embeddings, no teacher and no scheduler.")
    else:
        write_table(table := tagged_features(saved, new), out)
        result = {"rows": len(table), "scores": table.attrs.get("scores")}
    print(f"Wrote {result['rows']:,} rows to {out}")
    if result["scores"]:
        print_scores(result["scores"], "\nAgainst the file's own tags")
