"""The commands of a labelling project, but for status and predict."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from b2m_torch.cli.shared import (
    Device,
    Embeddings,
    Encoding,
    Header,
    LabelColumn,
    Precision,
    Project,
    Seed,
    TagsFile,
    open_project,
    printable,
    tags_from,
)
from b2m_torch.cli.table_options import BlankIsNone, IgnoreColumns, TableOptions, with_table_options
from b2m_torch.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

POOL_HELP = "A .csv, .tsv, .xlsx, .parquet or .jsonl table, a folder of images, or embeddings as .npy or .npz."
Tags = Annotated[
    str | None, Option(metavar="TAGS", help="Tags, separated by commas or, if they hold commas, by semicolons.")
]
Person = Annotated[str | None, Option(metavar="NAME", help="Who answers. Each person's answers are kept apart.")]
Sheet = Annotated[Path, Option(help="The sheet to write, such as batch.xlsx or batch.csv; .json for Label Studio.")]
Override = Annotated[
    bool,
    Option("--override", help="Take answers that were corrected or settled since, or a batch that a restore lost."),
]
ItemIds = Annotated[list[str], Argument(help="The items' ids.")]


@with_table_options
def init(
    project: Project,
    pool: Annotated[Path, Option(help=POOL_HELP)],
    id_column: Annotated[str | None, Option(metavar="COLUMN", help="Without one, items are numbered.")] = None,
    overlap: Annotated[float, Option(metavar="SHARE", help="Of each named person's batch, for a second too.")] = 0,
    seed: Seed = 0,
    device: Device = "cpu",
    *,
    table: TableOptions,
) -> None:
    """Start a labelling project from a collection of items."""
    from b2m_torch.labelling.project import LabellingProject

    options: dict[str, Any] = table.keywords() | {
        "id_column": id_column,
        "overlap": overlap,
        "seed": seed,
        "device": device,
    }
    status = counts_of(LabellingProject.create(project, pool, **options).folder)
    print(f"{project} has {status['pool']:,} items, {len(status['tags'])} tags and {status['labelled']:,} answers.")


def add(
    project: Project,
    pool: Annotated[Path | None, Option(help="More items, with the columns of the first pool.")] = None,
    labels: Tags = None,
    labels_file: TagsFile = None,
    label_column: LabelColumn = None,
    blank_is_none: BlankIsNone = False,
    ignore_columns: IgnoreColumns = "",
    embeddings: Embeddings = None,
    encoding: Encoding = None,
    header: Header = None,
    override: Override = False,
    device: Device = "cpu",
) -> None:
    """Add items or tags to a project. Changed answers of items that it has already are taken, as by teach."""
    opened, tags = open_project(project, device), tags_from(labels, labels_file, encoding)
    if pool is None and tags is None:
        raise InputError("Name what to add: items with --pool, or tags with --labels.")
    if pool is None:
        print(
            printable(
                f"Added the tags {'; '.join(opened.add_tags(tags or ''))}. On the answers so far, they are unknown."
            )
        )
    else:
        n_new = opened.add_items(
            pool,
            embeddings=embeddings,
            labels=tags,
            label_column=label_column,
            blank_is_none=blank_is_none,
            ignore_columns=ignore_columns,
            encoding=encoding,
            header=header,
            override=override,
        )
        print(f"Added {n_new:,} items{'' if tags is None else ', and the tags'}.")


def next_batch(
    project: Project,
    out: Sheet,
    n: Annotated[int, Option("-n", "--number", min=1, help="How many items.")] = 25,
    tag: Annotated[str | None, Option(help="Hunt this tag: take the items likeliest to have it.")] = None,
    search: Annotated[str | None, Option(metavar="PHRASE", help="Take items that have this phrase.")] = None,
    answered: Annotated[bool, Option("--answered", help="With --tag: only answered items that leave it open.")] = False,
    like: Annotated[str | None, Option(metavar="ID", help="Take the items nearest to this one.")] = None,
    by: Person = None,
    overlap: Annotated[float | None, Option(metavar="SHARE", help="Of the batch, from other people's items.")] = None,
    device: Device = "cpu",
) -> None:
    """Hand out the items that are most worth labelling, with suggested tags."""
    steering: dict[str, Any] = {"tag": tag, "search": search, "like": like, "answered": answered}
    _announce(open_project(project, device).next(n, out, by=by, overlap=overlap, **steering), out)


def audit(
    project: Project,
    out: Sheet,
    n: Annotated[int, Option("-n", "--number", min=1, help="How many items.")] = 200,
    by: Person = None,
) -> None:
    """Hand out a random sample, whose answers measure the model and are never learned from."""
    batch = open_project(project).audit(n, out, by=by)
    _announce(
        batch, out, "Answer all of them: skipping the hard ones would flatter the model. Write none if no tag applies."
    )


def counts_of(folder: Path) -> dict[str, Any]:
    """The part of a project's status that needs no model."""
    from b2m_torch.labelling.status import Ledger, status
    from b2m_torch.labelling.store.database import transaction

    with transaction(folder) as store:
        return status(Ledger.of(store))


def _announce(batch: "pd.DataFrame", out: Path, advice: str | None = None) -> None:
    from b2m_torch.labelling.sheets.handing_out import configuration_path

    print(f"Wrote batch {batch.attrs['batch']}, of {len(batch)} items, to {out}")
    print(
        f"Its labelling configuration is {configuration_path(out)}"
        if out.suffix.lower() == ".json"
        else batch.attrs["help"]
        if advice is None
        else advice
    )


def remove(
    project: Project, ids: ItemIds, restore: Annotated[bool, Option("--restore", help="Bring them back.")] = False
) -> None:
    """Remove junk items. Their answers stay in the history."""
    open_project(project).remove_items(ids, restore=restore)
    print(f"{'Restored' if restore else 'Removed'} {len(ids)} items.")


def postpone(project: Project, ids: ItemIds) -> None:
    """Keep unanswered items back until no other is left, or until all batches are released."""
    open_project(project).postpone(ids)
    print(f"{counts_of(project)['postponed']} items are postponed.")


def export(
    project: Project,
    out: Annotated[Path, Option(help="A .csv, .xlsx, .jsonl or .parquet file for the answers, or .pt for the tagger.")],
    precision: Precision = None,
    format: Annotated[
        str | None,
        Option(metavar="NAME", help="transformers trains a classifier for that library. --out is its folder."),
    ] = None,
    device: Device = "cpu",
) -> None:
    """Write people's answers with their items, or the tagger."""
    table = open_project(project, device).export(out, precision=precision, format=format)
    print(f"Wrote {'the tagger' if format or out.suffix.lower() == '.pt' else f'{len(table):,} answers'} to {out}")


def tune(
    project: Project,
    undo: Annotated[
        bool, Option("--undo", help="Go back to the encoder as it came, and keep the network as a spare.")
    ] = False,
    redo: Annotated[bool, Option("--redo", help="Bring the spare network back.")] = False,
    device: Device = "cpu",
) -> None:
    """Fine-tune the text encoder, and keep it if it helps. It takes minutes, and labelling can go on meanwhile."""
    result = open_project(project, device).tune(undo=undo, redo=redo)
    if redo:
        print("The project uses its spare network again.")
    else:
        print(result or "The project uses its encoder as it came.")


def restore(project: Project) -> None:
    """Put the latest whole backup in the place of a damaged project's file."""
    from b2m_torch.labelling.project import LabellingProject

    print(f"Restored {project}, with {len(LabellingProject.restore(project).history()):,} answers.")


def teach(
    project: Project,
    files: Annotated[list[Path], Argument(help="Filled-in sheets, or Label Studio or Prodigy exports.")],
    by: Person = None,
    label_column: Annotated[
        str | None, Option(metavar="COLUMN", help="Another column than labels, or the name of Label Studio's choices.")
    ] = None,
    encoding: Encoding = None,
    override: Override = False,
) -> None:
    """Take the answers in sheets: all of them or, after an error, none."""
    print(open_project(project).teach(*files, by=by, label_column=label_column, encoding=encoding, override=override))


def release(
    project: Project,
    batches: Annotated[list[int] | None, Argument(help="The batches' numbers. Without any, all batches.")] = None,
) -> None:
    """Take batches back, so that their unanswered items can be handed out again."""
    print(f"Released {open_project(project).release(*batches or [])} items.")


def review(
    project: Project,
    n: Annotated[int, Option("-n", "--number", min=1, help="How many answers.")] = 20,
    out: Annotated[Path | None, Option(help="A sheet to write. Correct it under labels, and teach it.")] = None,
    device: Device = "cpu",
) -> None:
    """List answers that are in dispute or break a group, and then those that the model finds least likely."""
    table = open_project(project, device).review(n, out)
    if out:
        print(f"Wrote {len(table)} answers to {out}. In labels, correct an answer, or write ok to confirm it.")
    else:
        _show(table.drop(columns=["suggested", "labels"]), "There is nothing to review.")


def history(project: Project, out: Annotated[Path | None, Option(help="A table to write.")] = None) -> None:
    """List every answer that was ever taken, with its time and file."""
    table = open_project(project).history(out)
    print(f"Wrote {len(table):,} answers to {out}") if out else _show(table)


def _show(table: "pd.DataFrame", if_empty: str = "There are no answers yet.") -> None:
    print(table.map(printable).to_string(index=False, max_colwidth=70) if len(table) else if_empty)
