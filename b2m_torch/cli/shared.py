"""Options and checks that several commands have."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from b2m_torch.errors import InputError
from b2m_torch.registry.names import MODELS

if TYPE_CHECKING:
    from b2m_torch.data.scheme import Scheme
    from b2m_torch.labelling.project import LabellingProject

DATA_HELP = "A data file, or one of synthetic, enron, bibtex, corel5k and delicious."

ModelName = Annotated[str, Option(metavar="NAME", help=f"One of {', '.join(MODELS)}.")]
ModelOptions = Annotated[
    list[str] | None, Option("--model-option", metavar="NAME=VALUE", help="An option of the model. Repeat for more.")
]
Seed = Annotated[int, Option(help="Fixes everything that is random.")]
Device = Annotated[str, Option(metavar="NAME", help="Where to compute: cpu, or a GPU such as cuda or cuda:1.")]
Labels = Annotated[
    str | None,
    Option(
        metavar="TAGS", help="The tags, separated by commas or semicolons, or the name of a column that lists them."
    ),
]
LabelColumn = Annotated[
    str | None,
    Option(metavar="COLUMN", help="The table's answers: a column of tags, or yes/no columns with commas between."),
]
Precision = Annotated[float | None, Option(help="Accept only tags that reach it, such as 0.95. Others go to to_check.")]
TopLabels = Annotated[int | None, Option(min=1, metavar="N", help="Keep only the N most frequent labels.")]
Project = Annotated[Path, Argument(help="The project's folder.")]
Header = Annotated[bool | None, Option(help="Whether the table's first row has names.", show_default=False)]
Embeddings = Annotated[Path | None, Option(help="Ready features as .npy or .npz, in the order of the table's rows.")]
TagsFile = Annotated[
    Path | None, Option(help="The tags: one on each line, or a table of tag, description, group, parent.")
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Of text files that are not UTF-8, such as cp1252 or utf-16.")
]


def open_project(folder: Path, device: str = "cpu") -> "LabellingProject":
    from b2m_torch.labelling.project import LabellingProject

    return LabellingProject(folder, device=device)


def tags_from(labels: str | None, file: Path | None, encoding: str | None) -> "str | Scheme | None":
    from b2m_torch.io.tag_lists import read_tag_list

    if file is not None and labels is not None:
        raise InputError("Give --labels or --labels-file, not both.")
    return labels if file is None else read_tag_list(file, encoding)


def printable(value: object) -> str:
    """On one line, and with nothing that a terminal would obey."""
    return "".join(
        character if character.isprintable() or character in "\u200c\u200d" else " " for character in str(value)
    )


def print_table(rows: list[dict[str, Any]]) -> None:
    if rows:
        lines = [
            [name[:1].upper() + name[1:] for name in rows[0]],
            *(list(map(printable, row.values())) for row in rows),
        ]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        print("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines), end="\n\n")


def print_scores(scores: dict[str, Any], title: str) -> None:
    def shown(figure: dict[str, float] | None) -> str:
        return "too few examples" if figure is None else "{value:.2f} ({low:.2f} to {high:.2f})".format(**figure)

    print(f"{title}, with 95% intervals.")
    print("Precision is the share of given tags that are right, and recall the share of true tags that are found.")
    rows = [("All tags", scores["overall"]), *scores["tags"].items()]
    print_table(
        [
            {"tag": tag, "examples": own["examples"], **{k: shown(own[k]) for k in ("precision", "recall", "f1")}}
            for tag, own in rows
        ]
    )


def parse_options(pairs: list[str] | None) -> dict[str, Any]:
    """Values are read as in TOML, and any other is a word."""
    options = {}
    for pair in pairs or []:
        name, equals, value = map(str.strip, pair.partition("="))
        if not equals:
            raise InputError(f"An option has the form NAME=VALUE, not {pair!r}.")
        try:
            options[name] = tomllib.loads(f"value = {value.lower()}")["value"]
        except tomllib.TOMLDecodeError:
            options[name] = value
    return options


def refuse_overwriting(out: Path, *inputs: str | Path) -> None:
    for path in map(Path, inputs):
        if out.exists() and path.exists() and out.samefile(path):
            raise InputError(f"--out would overwrite the input {path}. Choose another name.")
