"""The commands of a labelling project, but for status and predict."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from b2m_torch.cli.shared import Device, Embeddings, Project, Seed, open_project, printable
from b2m_torch.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

POOL_HELP = "A .csv, .tsv, .xlsx, .parquet or .jsonl table, or embeddings as .npy or .npz."
Tags = Annotated[
    str | None, Option(metavar="TAGS", help="Tags, separated by commas or, if they hold commas, by semicolons.")
]
TagsFile = Annotated[Path | None, Option(help="A text file with one tag on each line, in place of --labels.")]


def init(
    project: Project,
    pool: Annotated[Path, Option(help=POOL_HELP)],
    labels: Tags = None,
    labels_file: TagsFile = None,
    id_column: Annotated[str | None, Option(metavar="COLUMN", help="Without one, items are numbered.")] = None,
    text_column: Annotated[list[str] | None, Option(metavar="COLUMN", help="Repeat it for several.")] = None,
    feature_columns: Annotated[
        str | None, Option(metavar="COLUMNS", help="Numbers or categories to learn from, in place of texts.")
    ] = None,
    label_column: Annotated[str | None, Option(metavar="COLUMN", help="Answers that exist already.")] = None,
    embeddings: Embeddings = None,
    encoder: Annotated[
        str | None, Option(metavar="NAME", help="A sentence-transformers model or its folder, in place of TF-IDF.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Start a labelling project from a collection of items."""
    from b2m_torch.labelling.project import LabellingProject

    status = LabellingProject.create(
        project,
        pool,
        labels=_tags(labels, labels_file),
        id_column=id_column,
        text_column=text_column or (),
        feature_columns=feature_columns or (),
        label_column=label_column,
        embeddings=embeddings,
        encoder=encoder,
        seed=seed,
    ).status()
    print(f"{project} has {status['pool']:,} items, {len(status['tags'])} tags and {status['labelled']:,} answers.")


def add(
    project: Project,
    pool: Annotated[Path | None, Option(help="More items, with the columns of the first pool.")] = None,
    labels: Tags = None,
    labels_file: TagsFile = None,
    embeddings: Embeddings = None,
) -> None:
    """Add items or tags to a project."""
    opened, tags = open_project(project), _tags(labels, labels_file)
    if pool is None and tags is None:
        raise InputError("Name what to add: items with --pool, or tags with --labels.")
    if tags is not None:
        print(f"Added the tags {'; '.join(opened.add_tags(tags))}. On the answers so far, they are unknown.")
    if pool is not None:
        print(f"Added {opened.add_items(pool, embeddings=embeddings):,} items.")


def next_batch(
    project: Project,
    out: Annotated[Path, Option(help="The sheet to write, such as batch.xlsx or batch.csv; .json for Label Studio.")],
    n: Annotated[int, Option("-n", "--number", min=1, help="How many items.")] = 25,
    device: Device = "cpu",
) -> None:
    """Hand out the items that are most worth labelling, with suggested tags."""
    from b2m_torch.labelling.handing_out import HELP, configuration_path

    batch = open_project(project, device).next(n, out)
    print(f"Wrote batch {batch.attrs['batch']}, of {len(batch)} items, to {out}")
    print(f"Its labelling configuration is {configuration_path(out)}" if out.suffix.lower() == ".json" else HELP)


def teach(
    project: Project, files: Annotated[list[Path], Argument(help="Filled-in sheets, or Label Studio exports.")]
) -> None:
    """Take the answers in sheets: all of them or, after an error, none."""
    print(open_project(project).teach(*files))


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
    """List the answers that the model finds least likely, to catch slips."""
    table = open_project(project, device).review(n, out)
    if out:
        print(f"Wrote {len(table)} answers to {out}. Fill in labels only where the given answer is wrong.")
    else:
        _show(table.drop(columns=["suggested", "labels"]))


def history(project: Project, out: Annotated[Path | None, Option(help="A table to write.")] = None) -> None:
    """List every answer that was ever taken, with its time and file."""
    table = open_project(project).history(out)
    print(f"Wrote {len(table):,} answers to {out}") if out else _show(table)


def _show(table: "pd.DataFrame") -> None:
    print(table.map(printable).to_string(index=False, max_colwidth=70) if len(table) else "There are no answers yet.")


def _tags(labels: str | None, file: Path | None) -> str | list[str] | None:
    from b2m_torch.io.files import open_text, reading

    if file is None:
        return labels
    if labels is not None:
        raise InputError("Give --labels or --labels-file, not both.")
    with reading(file), open_text(file) as text:
        return text.read().splitlines()
