"""b2m fit"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from b2m_torch._utils.options import usable_device
from b2m_torch.cli.shared import (
    DATA_HELP,
    Device,
    LabelColumns,
    ModelName,
    ModelOptions,
    Seed,
    TopLabels,
    parse_options,
    read_labelled,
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
    seed: Seed = 0,
    device: Device = "cpu",
) -> None:
    """Fit a model to the rows that have labels. The other rows help to prepare the features."""
    import numpy as np

    refuse_overwriting(out, data)
    fitted = make_model(model, **{"seed": seed} | parse_options(model_options)).to(usable_device(device))
    dataset = read_labelled(data, labels, top_labels)
    answered = np.flatnonzero(~np.isnan(dataset.y).all(1))
    if not len(answered):
        raise InputError(f"{data}: No row has a known label, so there is nothing to learn from.")
    fitted.fit(dataset.x[answered], dataset.y[answered], unlabeled=dataset.x)
    fitted.metadata = {"label_names": dataset.label_names, "schema": dataset.schema}
    fitted.save(out)
    print(f"Fitted {model} to {len(answered)} rows with {len(dataset.label_names)} labels, and wrote {out}")
