"""The options that say how to read a first table, which init, fit and simulate have alike."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from b2m_torch.cli.shared import Embeddings, Encoding, Header, LabelColumn, Labels, TagsFile, tags_from

if TYPE_CHECKING:
    from b2m_torch.data.dataset import MultiLabelDataset
    from b2m_torch.items.labelled import LabelledItems


def _column(about: str, *names: str) -> Any:
    return Option(*names, metavar="COLUMN", help=about, show_default=False)


BlankIsNone = Annotated[bool, Option("--blank-is-none", help="A blank answer says that no tag applies.")]
IgnoreColumns = Annotated[str, _column("Columns to leave out.", "--ignore-columns", "--ignore-column")]


@dataclass
class TableOptions:
    labels: Labels = None
    labels_file: TagsFile = None
    label_column: LabelColumn = None
    blank_is_none: BlankIsNone = False
    text_column: Annotated[list[str] | None, _column("The items' text. Repeat it for several.")] = None
    image_column: Annotated[str | None, _column("Paths of images, from the table's folder.")] = None
    feature_columns: Annotated[str, _column("Numbers or categories to learn from, with commas between.")] = ""
    guess_column: Annotated[str | None, _column("Guesses, such as an LLM's. They are never answers.")] = None
    ignore_columns: IgnoreColumns = ""
    embeddings: Embeddings = None
    encoder: Annotated[str | None, Option(help="english, multilingual, images, or a model's name or folder.")] = None
    encoding: Encoding = None
    header: Header = None

    def keywords(self) -> dict[str, Any]:
        """As `LabellingProject.create` takes them."""
        options = {name: value for name, value in vars(self).items() if name != "labels_file"}
        if self.labels_file and self.labels and self.label_column is None:  # then it can only name their column
            return options | {"labels": tags_from(None, self.labels_file, self.encoding), "label_column": self.labels}
        return options | {"labels": tags_from(self.labels, self.labels_file, self.encoding)}

    def read(self, data: str, top_labels: int | None) -> "MultiLabelDataset | LabelledItems":
        from b2m_torch.items.labelled import Request, read_labelled

        return read_labelled(data, Request(**self.keywords()), top_labels)


def with_table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Offer each field as an option, in place of the command's last parameter, `table`."""
    own, fields = (list(inspect.signature(each).parameters.values()) for each in (command, TableOptions))

    @wraps(command)
    def run(**given: Any) -> None:
        table = TableOptions(**{field.name: given.pop(field.name) for field in fields})
        command(**given, table=table)

    run.__signature__ = inspect.Signature(own[:-1] + fields)  # type: ignore[attr-defined]
    return run
