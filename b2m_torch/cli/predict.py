"""b2m predict"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from b2m_torch._utils.options import usable_device
from b2m_torch.cli.shared import (
    DATA_HELP,
    Device,
    Embeddings,
    Encoding,
    LabelColumns,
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
    labels: LabelColumns = None,
    embeddings: Embeddings = None,
    precision: Annotated[
        float | None, Option(help="Accept only tags that reach it, such as 0.95. Others go to to_check.")
    ] = None,
    encoding: Encoding = None,
    device: Device = "cpu",
) -> None:
    """Write each row's tags and the probability of each label."""
    from b2m_torch.io.files import settling

    refuse_overwriting(out, model, *[data] if data else [])
    if model.is_dir():
        table = open_project(model, device).predict(
            data, out, embeddings=embeddings, precision=precision, encoding=encoding
        )
        n_rows, scores = len(table), table.attrs.get("scores")
    elif data is None or embeddings is not None or precision is not None:
        advice = "A model file takes a data file after it, and no embeddings or precision."
        raise InputError(f"{model} is no project's folder. {advice}")
    else:
        with settling(encoding):
            n_rows, scores = _with_model_file(model, data, labels, out, device)
    print(f"Wrote {n_rows:,} rows to {out}")
    if scores:
        print_scores(scores, "\nAgainst the file's own tags")


def _with_model_file(model: Path, data: str, labels: str | None, out: Path, device: str) -> tuple[int, Any]:
    import numpy as np

    from b2m_torch.evaluation.audit import scores
    from b2m_torch.io.read import read_dataset
    from b2m_torch.io.writing import check_table_path, prediction_table, write_table
    from b2m_torch.tagger.loading import load
    from b2m_torch.tagger.steps import note_evidence, tagged_table
    from b2m_torch.tagger.tagger import Tagger

    check_table_path(out)
    fitted = load(model).to(usable_device(device))
    if isinstance(fitted, Tagger):
        table, y, given = tagged_table(fitted.parts, data)
        write_table(table, out)
        return len(table), None if np.isnan(y).all() else scores(y, given, list(fitted.tags))
    dataset = read_dataset(data, labels=[] if labels == "" else labels, schema=fitted.metadata.get("schema"))
    probabilities, thresholds = fitted.predict_proba(dataset.x).cpu().numpy(), fitted.thresholds().cpu().numpy()

    # A model saved from Python knows no names.
    names = fitted.metadata.get("label_names", dataset.label_names)
    if len(names) != probabilities.shape[1]:
        names = [f"label_{number}" for number in range(probabilities.shape[1])]
    note_evidence(fitted, names)
    write_table(prediction_table(dataset.ids, names, probabilities, probabilities > thresholds), out)
    is_scored = dataset.y.shape == probabilities.shape and not np.isnan(dataset.y).all()
    return len(probabilities), scores(dataset.y, probabilities > thresholds, names) if is_scored else None
