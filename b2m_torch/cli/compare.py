"""b2m compare"""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from b2m_torch.cli.shared import (
    Device,
    Embeddings,
    Encoding,
    Header,
    LabelColumn,
    print_table,
    refuse_overwriting,
)
from b2m_torch.errors import listed

N_SHOWN = 10
VERDICTS = {
    "better": "Safe to ship: the new tagger is better.",
    "no worse": "Safe to ship: the new tagger is no worse, to within 0.01 of F1.",
    "worse": "Not safe to ship: the new tagger is worse.",
    "worse on some tags": "Look before you ship: the new tagger is worse on {}.",
    "unclear": "These items cannot tell whether it is safe to ship. More items with true tags would.",
}


def compare(
    old: Annotated[Path, Argument(help="The tagger in use: its file, or a project's folder.")],
    new: Annotated[Path, Argument(help="The one that would take its place.")],
    data: Annotated[Path, Argument(help="Items, with true tags if you have them.")],
    out: Annotated[Path | None, Option(help="A table for all items that change.")] = None,
    label_column: LabelColumn = None,
    embeddings: Embeddings = None,
    encoding: Encoding = None,
    header: Header = None,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    device: Device = "cpu",
) -> None:
    """Say what a new tagger would change and, where the file has true tags, whether it is safe to ship."""
    from b2m_torch.io.writing import check_table_path, write_table
    from b2m_torch.labelling import comparing

    if out:
        refuse_overwriting(out, old, new, data)
        check_table_path(out)
    result = comparing.compare(
        old,
        new,
        data,
        device=device,
        embeddings=embeddings,
        encoding=encoding,
        header=header,
        label_column=label_column,
    )
    changes = result.pop("changes")
    if out:
        write_table(changes, out)
    if as_json:
        print(json.dumps(result | {"changed": len(changes)}, indent=2, ensure_ascii=False))
        return
    print(f"{len(changes):,} of {result['items']:,} items change ({len(changes) / result['items']:.1%}).\n")
    shown = changes.drop(columns=["old", "new"])[:N_SHOWN].astype(str)
    print_table([{name: cell[:60] for name, cell in row.items()} for row in shown.to_dict("records")])
    _print_figures(result, has_changes=len(changes) > 0)


def _print_figures(result: dict[str, Any], *, has_changes: bool) -> None:
    def shown(f1: dict[str, float] | None) -> str:
        return "{old:.3f} to {new:.3f}: {difference:+.3f} ({low:+.3f} to {high:+.3f})".format(**f1) if f1 else ""

    scores = result["scores"]
    print_table(
        [
            {"tag": tag, "gained": gained, "lost": result["lost"][tag]}
            | ({"F1": shown(scores["tags"].get(tag))} if scores else {})
            for tag, gained in result["gained"].items()
            if gained or result["lost"][tag]
        ]
    )
    for kind in ("added", "removed"):
        if result[kind]:
            print(f"Tags that were {kind}, and are not scored: {listed(result[kind])}.")
    if scores:
        print(f"Micro F1 on the {scores['items']:,} items with true tags that are new to both, with a 95% interval")
        print(f"for the difference: {shown(scores['f1'])}")
    if not has_changes:
        print("Safe to ship, as far as these items show: nothing changes.")
    elif scores:
        print(VERDICTS[scores["verdict"]].format(listed(scores["worse_tags"])))
    else:
        print("No item that is new to both has true tags, so nothing says which is right. Read the changes.")
