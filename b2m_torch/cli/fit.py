"""b2m fit"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from b2m_torch._utils.options import usable_device
from b2m_torch.cli.shared import (
    DATA_HELP,
    BlankIsNone,
    Device,
    EncoderName,
    Encoding,
    GuessColumn,
    Header,
    IgnoreColumns,
    ImageColumn,
    LabelColumns,
    ModelName,
    ModelOptions,
    Seed,
    TagsFile,
    TextColumns,
    TopLabels,
    parse_options,
    refuse_overwriting,
)
from b2m_torch.errors import InputError
from b2m_torch.registry.names import make_model


def fit(
    data: Annotated[str, Argument(help=DATA_HELP)],
    out: Annotated[Path, Option(help="The model file to write, such as model.pt.")],
    model: ModelName = "b2m",
    model_options: ModelOptions = None,
    labels: LabelColumns = None,
    top_labels: TopLabels = None,
    labels_file: TagsFile = None,
    text_column: TextColumns = None,
    image_column: ImageColumn = None,
    guess_column: GuessColumn = None,
    encoder: EncoderName = None,
    blank_is_none: BlankIsNone = False,
    ignore_columns: IgnoreColumns = "",
    encoding: Encoding = None,
    header: Header = None,
    seed: Seed = 0,
    device: Device = "cpu",
) -> None:
    """Fit a model, or for texts and images a tagger, to the rows that have labels. The others shape the features."""
    import numpy as np

    from b2m_torch.io.collection import Columns
    from b2m_torch.io.files import settling
    from b2m_torch.io.labelled import LabelledItems, read_labelled
    from b2m_torch.tagger.count_model import TaggerWithCountModel, fit_count_model
    from b2m_torch.tagger.steps import Fitted, fitted_model, model_of_dataset, note_evidence, prepared
    from b2m_torch.tagger.tagger import Tagger

    refuse_overwriting(out, data)
    unfitted = make_model(model, **{"seed": seed} | parse_options(model_options)).to(usable_device(device))
    named = Columns(texts=text_column or (), image=image_column, guesses=guess_column)
    with settling(encoding, header, named=[labels, text_column, image_column], ignored=ignore_columns):
        dataset = read_labelled(
            data,
            named=named,
            labels=labels,
            tag_list=labels_file,
            top_labels=top_labels,
            blank_is_none=blank_is_none,
            encoder=encoder,
        )
    if np.isnan(dataset.y).all():
        raise InputError(f"{data}: No row has a known label, so there is nothing to learn from.")
    if isinstance(dataset, LabelledItems):
        names, (found, views) = list(dataset.tags), prepared(dataset, encoder, device)
        pool = views(found.items(dataset.layout, names))
        fitted = fitted_model(unfitted, pool, np.arange(len(pool)), found.y, usable_device(device))
        parts = Fitted(dataset.layout, views, fitted)
        newer_options = labels_file, text_column, image_column, guess_column, encoder, blank_is_none, ignore_columns
        is_as_in_version_1 = not any(newer_options) and encoding is None and header is None
        count_model = fit_count_model(unfitted, data, labels, top_labels) if is_as_in_version_1 else None
        (TaggerWithCountModel.beside(parts, count_model) if count_model else Tagger.of(parts)).save(out)
    else:
        names, fitted = dataset.label_names, model_of_dataset(unfitted, dataset)
        fitted.save(out)
    note_evidence(fitted, names)
    print(f"Fitted {model} to {len(fitted.labels)} rows with {len(names)} labels, and wrote {out}")
