"""b2m themes"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from b2m_torch.cli.ask import BatchSize, Guidelines, ModelName, Url, teacher_at
from b2m_torch.cli.shared import Device, Project, open_project, print_table, printable
from b2m_torch.errors import InputError
from b2m_torch.teachers.replies import BATCH_SIZE

if TYPE_CHECKING:
    import pandas as pd


def themes(
    project: Project,
    n: Annotated[int, Option("-n", "--number", min=1, help="The most themes to propose.")] = 40,
    out: Annotated[Path | None, Option(help="A new table to edit, and then to give to --keep.")] = None,
    keep: Annotated[
        str | None, Option(metavar="THEMES", help="Make tags of these: numbers such as 1,4,7, or a table.")
    ] = None,
    drop: Annotated[str | None, Option(metavar="THEMES", help="Do not propose these again.")] = None,
    stop_words: Annotated[
        str, Option(metavar="WORDS", help="Words and phrases that name no theme, with commas between them.")
    ] = "",
    url: Url = None,
    model: ModelName = None,
    guidelines: Guidelines = None,
    batch_size: BatchSize = BATCH_SIZE,
    device: Device = "cpu",
) -> None:
    """Propose themes that the tags do not cover, or keep some as tags. With an LLM, that names them."""
    from b2m_torch.io.writing import SUFFIXES, check_table_path, write_table
    from b2m_torch.labelling.sheets.theme_lists import theme_table
    from b2m_torch.labelling.store.database import transaction

    def named(chosen: str) -> Path | list[str]:
        suffix = Path(chosen).suffix.lower()  # a theme's name may have one too, as asp.net does
        is_table = suffix in SUFFIXES or (suffix and Path(chosen[:255]).is_file())
        return Path(chosen) if is_table else [own.strip() for own in chosen.split(",") if own.strip()]

    opened = open_project(project, device)
    if keep or drop:
        if out or url or stop_words:
            raise InputError("First propose themes, and then keep or drop some in a command of its own.")
        if keep:
            print(printable(f"Kept as tags: {'; '.join(opened.keep_themes(named(keep)))}"))
        if drop:
            opened.drop_themes(named(drop))
            print("The dropped themes will not be proposed again.")
        return
    if out and check_table_path(out) and out.exists():
        raise InputError(f"{out} is there already, and may hold your edits. Choose another name, or move it away.")
    opened.themes(n, teacher=teacher_at(url, model, guidelines, batch_size), stop_words=stop_words)
    with transaction(project) as store:
        table = theme_table(store, with_examples=True).reset_index()
    aside = table[table["is_set_aside"]]
    table = table[~table["is_set_aside"]].drop(columns=["n_items", "is_set_aside"])
    _print_themes(table)
    if len(aside):
        print("\nSet aside, and kept in the same way:")
        _print_themes(aside)
    if out:
        write_table(
            table.assign(
                share=table["share"].round(4), examples=[" | ".join(own.values()) for own in table["examples"]]
            ),
            out,
        )
        print(f"In {out}, delete rows, change names, or give several one name. Then run b2m themes with --keep {out}.")
    else:
        print("To make tags of some, run b2m themes with --keep and their numbers.")


def _print_themes(table: "pd.DataFrame") -> None:
    print_table(
        [
            {"number": own.number, "theme": own.theme, "share": f"{own.share:.1%}", "description": own.description[:80]}
            for own in table.itertuples()
        ]
    )
