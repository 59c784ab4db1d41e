"""b2m fit"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from b2m_torch._utils.options import usable_device
from b2m_torch.cli.shared import (
    DATA_HELP,
    Device,
    ModelName,
    ModelOptions,
    Seed,
    TopLabels,
    parse_options,
    refuse_overwriting,
)
from b2m_torch.cli.table_options import TableOptions, with_table_options
from b2m_torch.errors import InputError, note
from b2m_torch.registry.names import make_model


@with_table_options
def fit(
    data: Annotated[str, Argument(help=DATA_HELP)],
    out: Annotated[Path, Option(help="The model file to write, such as model.pt.")],
    model: ModelName = "b2m",
    model_options: ModelOptions = None,
    top_labels: TopLabels = None,
    seed: Seed = 0,
    device: Device = "cpu",
    *,
    table: TableOptions,
) -> None:
    """Fit a model, or for texts and images a tagger, to the rows that have labels. The others shape the features."""
    import numpy as np

    from b2m_torch.data.scheme import ONE_TAG_EACH, Scheme
    from b2m_torch.items.labelled import LabelledItems
    from b2m_torch.models.decisions import note_missing_evidence
    from b2m_torch.tagger import files
    from b2m_torch.tagger.fitted import FittedTagger

    refuse_overwriting(out, data)
    unfitted = make_model(model, **{"seed": seed} | parse_options(model_options)).to(usable_device(device))
    dataset = table.read(data, top_labels)
    if not len(answered := np.flatnonzero(~np.isnan(dataset.y).all(1))):
        raise InputError(f"{data}: No row has a known label, so there is nothing to learn from.")
    if isinstance(dataset, LabelledItems):
        scheme, found = dataset.scheme, dataset.collection
        tagger = FittedTagger.fit(scheme, found.layout, found.items(scheme), found.y, table.encoder, unfitted)
        files.save(tagger, out)
        note(f"{found.layout.summary}.")
    else:
        scheme = Scheme(dict.fromkeys(dataset.label_names, ""))
        groups = scheme.as_one_group().members if scheme.has_one_tag_each(dataset.y) else []
        unfitted.metadata = {"label_names": dataset.label_names, "schema": dataset.schema}
        unfitted.fit(dataset.x[answered], dataset.y[answered], unlabeled=dataset.x, groups=groups).save(out)
        if groups:
            note(ONE_TAG_EACH)
    note_missing_evidence(dataset.y, scheme.names)
    print(f"Fitted {model} to {len(answered)} rows with {len(scheme.names)} labels, and wrote {out}")
