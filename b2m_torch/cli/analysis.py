"""b2m shares, drift and report"""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from b2m_torch.cli.shared import Device, Embeddings, Encoding, Header, Project, open_project, print_table

By = Annotated[
    list[str] | None, Option(metavar="NAME", help="A column, or week, month, quarter or year. Repeat for more.")
]
DateColumn = Annotated[str | None, Option(metavar="COLUMN", help="The column to take periods from.")]
Weights = Annotated[str | None, Option(help="A column of a survey's weights. '' says that there is none.")]
DayFirst = Annotated[bool | None, Option("--day-first/--month-first", help="How to read dates like 01/02/2025.")]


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
    header: Header = None,
    as_json: Annotated[bool, Option("--json", help="Print it as JSON.")] = False,
    device: Device = "cpu",
) -> None:
    """Say whether new items differ from those that the model learned from, and show the most unlike ones."""
    result = open_project(project, device).drift(data, embeddings=embeddings, encoding=encoding, header=header)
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
    summary: Annotated[str | None, Option(help="Your own words, as plain text above the findings.")] = None,
    by: By = None,
    period: Annotated[
        str | None, Option(metavar="NAME", help="week, month, quarter, year, auto, or none for no trends.")
    ] = None,
    tag: Annotated[list[str] | None, Option(metavar="NAME", help="A tag to report on. Repeat for more.")] = None,
    quotes: Annotated[int, Option(help="How many typical items to quote for each tag.")] = 2,
    not_quoted: Annotated[list[str] | None, Option(metavar="ID", help="An item not to quote. Repeat for more.")] = None,
    weights: Weights = None,
    date_column: DateColumn = None,
    day_first: DayFirst = None,
    device: Device = "cpu",
) -> None:
    """Write one HTML file with the findings, the shares, typical items, and how far to trust them."""
    open_project(project, device).report(
        out,
        title=title,
        summary=summary,
        by=by,
        period=period,
        tags=tag,
        quotes=quotes,
        not_quoted=not_quoted,
        weights=weights,
        date_column=date_column,
        day_first=day_first,
    )
    print(f"Wrote {out}")
