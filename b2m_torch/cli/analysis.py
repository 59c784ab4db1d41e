"""b2m themes, shares, drift and report"""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from b2m_torch.cli.ask import Guidelines, ModelName, Url, teacher_at
from b2m_torch.cli.shared import Device, Embeddings, Encoding, Project, open_project, print_table, printable
from b2m_torch.errors import InputError

By = Annotated[
    list[str] | None, Option(metavar="NAME", help="A column, or week, month, quarter or year. Repeat for more.")
]
DateColumn = Annotated[str | None, Option(metavar="COLUMN", help="The column to take periods from.")]
Weights = Annotated[str | None, Option(help="A column of a survey's weights. '' says that there is none.")]
DayFirst = Annotated[bool | None, Option("--day-first/--month-first", help="How to read dates like 01/02/2025.")]


def themes(
    project: Project,
    n: Annotated[int, Option("-n", "--number", min=1, help="The most themes to propose.")] = 40,
    out: Annotated[Path | None, Option(help="A new table to edit, and then to give to --keep.")] = None,
    keep: Annotated[
        str | None, Option(metavar="THEMES", help="Make tags of these: numbers such as 1,4,7, or a table.")
    ] = None,
    drop: Annotated[str | None, Option(metavar="THEMES", help="Do not propose these again.")] = None,
    url: Url = None,
    model: ModelName = None,
    guidelines: Guidelines = None,
    device: Device = "cpu",
) -> None:
    """Propose themes that the tags do not cover, or keep some as tags. With an LLM, that names them."""
    from b2m_torch.io.writing import check_table_path, write_table
    from b2m_torch.labelling.sheets.theme_lists import theme_table
    from b2m_torch.labelling.store.database import transaction

    def named(chosen: str) -> Path | list[str]:
        return Path(chosen) if Path(chosen).suffix else [own.strip() for own in chosen.split(",") if own.strip()]

    opened = open_project(project, device)
    if keep or drop:
        if out or url:
            raise InputError("First propose themes, and then keep or drop some in a command of its own.")
        if keep:
            print(printable(f"Kept as tags: {'; '.join(opened.keep_themes(named(keep)))}"))
        if drop:
            opened.drop_themes(named(drop))
            print("The dropped themes will not be proposed again.")
        return
    if out and check_table_path(out) and out.exists():
        raise InputError(f"{out} is there already, and may hold your edits. Choose another name, or move it away.")
    opened.themes(n, teacher=teacher_at(url, model, guidelines))
    with transaction(project) as store:
        table = theme_table(store, with_examples=True).reset_index()
    print_table(
        [
            {"number": own.number, "theme": own.theme, "share": f"{own.share:.1%}", "description": own.description[:80]}
            for own in table.itertuples()
        ]
    )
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


def shares(
    project: Project,
    by: By = None,
    out: Annotated[Path | None, Option(help="A table to write them to.")] = None,
    weights: Weights = None,
    date_column: DateColumn = None,
    day_first: DayFirst = None,
    device: Device = "cpu",
) -> None:
    """Give each tag's share of the items, with a 95% interval where an audit speaks for them."""
    from b2m_torch.io.writing import write_table
    from b2m_torch.labelling.sheets.handing_out import check_output_path
    from b2m_torch.labelling.store.database import transaction

    opened = open_project(project, device)
    if out:
        with transaction(project) as store:
            check_output_path(store, out)
    table = opened.shares(by, weights=weights, date_column=date_column, day_first=day_first)
    if out:
        write_table(table.round(6), out)
        print(f"Wrote {len(table):,} rows to {out}")
    else:
        shown = {
            name: table[name].map(lambda own: f"{own:.1%}" if own == own else "") for name in ("share", "low", "high")
        }
        print_table(table.assign(**shown).to_dict("records"))


def drift(
    project: Project,
    data: Annotated[Path, Argument(help="New items, with the project's columns.")],
    embeddings: Embeddings = None,
    encoding: Encoding = None,
    as_json: Annotated[bool, Option("--json", help="Print it as JSON.")] = False,
    device: Device = "cpu",
) -> None:
    """Say whether new items differ from those that the model learned from, and show the most unlike ones."""
    result = open_project(project, device).drift(data, embeddings=embeddings, encoding=encoding)
    if as_json:
        print(json.dumps(result, indent=2, ensure_ascii=False))
        return
    print(f"{result['in_words']} (p = {result['p_value']:.3f})\n")
    if result["differs"]:
        rows = []
        for own in result["most_unlike"]:
            text = " ".join(own["text"].split()) if "start" in own else own["text"][:100]  # a passage is shown whole
            rows.append({"item": own["item_id"], "most unlike the project's": text})
        print_table(rows)


def report(
    project: Project,
    out: Annotated[Path, Option(help="The file to write.")] = Path("report.html"),
    title: Annotated[str | None, Option(help="By default the project's name.")] = None,
    by: By = None,
    date_column: DateColumn = None,
    day_first: DayFirst = None,
    device: Device = "cpu",
) -> None:
    """Write one HTML file with the shares, their changes, typical items, and how far to trust them."""
    open_project(project, device).report(out, title=title, by=by, date_column=date_column, day_first=day_first)
    print(f"Wrote {out}")
