"""b2m simulate"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from b2m_torch._utils import options
from b2m_torch._utils.options import check, one_of, usable_device
from b2m_torch.cli.shared import (
    DATA_HELP,
    Device,
    ModelName,
    ModelOptions,
    Seed,
    TopLabels,
    parse_options,
)
from b2m_torch.cli.table_options import TableOptions, with_table_options
from b2m_torch.registry import names

STRATEGY_HELP = f"One of {', '.join(names.STRATEGIES)}. By default, the one that suits the model."
SUMMARY_STEPS = 4


@with_table_options
def simulate(
    data: Annotated[str, Argument(help=DATA_HELP)] = "synthetic",
    model: ModelName = "b2m",
    strategy: Annotated[str | None, Option(metavar="NAME", help=STRATEGY_HELP)] = None,
    budget: Annotated[int, Option(min=1, help="How many rows get labels.")] = 300,
    batch_size: Annotated[int, Option(min=1, help="Rows in each round.")] = 25,
    model_options: ModelOptions = None,
    strategy_options: Annotated[
        list[str] | None, Option("--strategy-option", metavar="NAME=VALUE", help="An option of the strategy.")
    ] = None,
    top_labels: TopLabels = None,
    seed: Seed = 0,
    device: Device = "cpu",
    out: Annotated[Path, Option(help="The folder for curve.png and curve.csv.")] = Path("b2m-results"),
    *,
    table: TableOptions,
) -> None:
    """Run active learning on labelled data, and score it on held-out rows."""
    model, seed = one_of("model", model, names.MODELS), check("seed", seed, options.Seed)
    strategy = one_of("strategy", strategy or names.MODELS[model].strategy, names.STRATEGIES)
    names.check_pair(model, names.MODELS[model].offers, strategy)

    from rich.console import Console
    from rich.progress import track

    from b2m_torch.evaluation import simulation
    from b2m_torch.features.featuriser import Featuriser
    from b2m_torch.items.labelled import LabelledItems
    from b2m_torch.learner import ActiveLearner
    from b2m_torch.tagger.encoding import encoder_for, readable_part

    fitter = names.make_model(model, **{"seed": seed} | parse_options(model_options))
    picker = names.make_strategy(strategy, **parse_options(strategy_options))
    usable_device(device)
    dataset, groups = table.read(data, top_labels), []
    if isinstance(dataset, LabelledItems):
        scheme, layout, groups = dataset.scheme, dataset.collection.layout, dataset.scheme.members
        featuriser = Featuriser(scheme.descriptions, encoder_for(layout, table.encoder, device))
        found = readable_part(replace(dataset.collection, y=scheme.usable(dataset.y)), featuriser.encoder)
        split = simulation.split_items(found.items(scheme), found.y, featuriser, *simulation.split_rows(found, seed))
    else:
        split = simulation.split(dataset, seed)
    n_pool, n_labels = split.pool_labels.shape
    learner = ActiveLearner(
        split.pool, n_labels, model=fitter, strategy=picker, groups=groups, seed=seed, device=device
    )
    baseline = ActiveLearner(split.pool, n_labels, model="frequency", groups=groups, seed=seed)
    out.mkdir(parents=True, exist_ok=True)

    progress = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    progress.print(f"{dataset.name}: {n_labels} labels, {n_pool} rows to pick from, {len(split.test_labels)} held out")
    if budget > n_pool:
        progress.print(f"Note: the budget is cut to the pool's {n_pool} rows.")
        budget = n_pool
    scores, method = {}, f"{model}/{strategy}"
    steps = simulation.simulate(learner, split, budget, batch_size)
    total = -(-budget // batch_size)
    for step in track(steps, "Learning", total, console=progress, transient=True, disable=not progress.is_terminal):
        scores[method, step.n_labelled] = latest = simulation.score(learner, split)
        progress.print(f"{step.n_labelled:>5} of {budget} rows labelled, macro AUC {latest['macro_auc']:.3f}")
    for step in simulation.simulate(baseline, split, budget, batch_size):
        scores.setdefault(("frequency/random", step.n_labelled), simulation.score(baseline, split))
    _report(scores, f"{dataset.name}: scores on held-out rows", out)


def _report(scores: dict[tuple[str, int], Any], title: str, out: Path) -> None:
    """Print and save the scores, which are by method and labelled rows."""
    import pandas as pd

    from b2m_torch.evaluation.metrics import METRICS
    from b2m_torch.evaluation.simulation import evenly_spaced
    from b2m_torch.io.writing import write_table
    from b2m_torch.plots import curves

    table = pd.DataFrame.from_dict(scores, orient="index").rename_axis(["method", "labelled"])
    rows = table.reset_index()
    write_table(rows, out / "curve.csv")
    with curves.plain_text():
        looks = curves.styles({method: method.split("/")[0] for method in rows["method"]})
        panels = [curves.Panel(curves.titled(name, own), table[name]) for name, own in METRICS.items()]
        curves.save(curves.figure(panels, looks, title), out / "curve.png")

    shown = rows[rows["labelled"].isin(evenly_spaced(rows["labelled"].unique(), SUMMARY_STEPS))]
    titles = {"labelled": "Rows", "method": "Method", **METRICS}
    shown = shown.sort_values("labelled", kind="stable")[list(titles)].rename(columns=titles)
    print(shown.to_string(index=False, float_format="%.3f", na_rep="n/a"))
    print(f"\nLearning curve: {out / 'curve.png'}\nEvery round:    {out / 'curve.csv'}")
