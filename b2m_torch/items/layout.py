"""What a user says of a table's columns, and the layout that comes of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import pandas as pd

from b2m_torch.data.texts import readable
from b2m_torch.errors import listed, note
from b2m_torch.io.column_names import is_title
from b2m_torch.io.files import comma_list


@dataclass(frozen=True)
class Columns:
    """Names in a table. None and () leave a role to a guess, and '' says that no column has it."""

    id: str | None = None
    texts: Sequence[str] = ()
    image: str | None = None
    features: Sequence[str] = ()
    labels: str | Sequence[str] | None = None  # one column of tags, or a yes/no column for each
    guesses: str | None = None

    def __post_init__(self) -> None:
        texts = [self.texts] if isinstance(self.texts, str) else self.texts or ()
        object.__setattr__(self, "texts", list(filter(None, texts)))
        object.__setattr__(self, "features", comma_list(self.features))

    @property
    def names(self) -> list[str]:
        single = filter(None, [self.id, self.image, self.guesses])
        return [*self.texts, *self.features, *comma_list(self.labels), *single]


@dataclass(frozen=True)
class Layout:
    """How any table becomes items, once the first has been seen. Projects and taggers store its fields."""

    source_columns: list[str]  # those that are kept with an item, as the table names them
    columns: list[str]  # the same as our sheets name them
    text_columns: list[str]  # among `columns`, as is the image's
    image_column: str | None
    feature_columns: list[dict[str, Any]] | None  # from `describe_features`
    vector_width: int | None  # of ready embeddings
    id_column: str | None
    label_column: str | None
    guess_column: str | None
    optional_columns: list[str] = field(default_factory=list)  # learned from unasked, so later tables may lack them
    main_text: str | None = None  # as the table names it

    @classmethod
    def among(cls, stored: dict[str, Any]) -> "Layout":
        return cls(**{own.name: stored[own.name] for own in fields(cls) if own.name in stored})

    @property
    def chosen(self) -> Columns:
        source = dict(zip(self.columns, self.source_columns, strict=True))
        texts, image = [source[name] for name in self.text_columns], self.image_column and source[self.image_column]
        features = [column["name"] for column in self.feature_columns or ()]
        return Columns(self.id_column, texts, image, features, self.label_column, self.guess_column)

    @property
    def list_column(self) -> str | None:
        """The one that a plain list of texts or images stands for."""
        chosen = self.chosen
        return chosen.image or min(chosen.texts, key=self.optional_columns.__contains__, default=None)

    @property
    def outgoing_columns(self) -> list[str]:
        """All that may be sent or quoted: the texts that the user has named, or else the main one and its title."""
        texts = list(zip(self.text_columns, self.chosen.texts, strict=True))
        unasked = set(self.optional_columns) - {self.main_text}
        return [name for name, source in texts if source not in unasked or is_title(source)]

    def note_what_goes(self) -> None:
        """Unless there is no other column."""
        if len(self.columns) > 1 and self.outgoing_columns:
            note(f"Of each item, the teacher gets only {listed(self.outgoing_columns)}.")

    def texts(self, cells: pd.DataFrame) -> list[str] | None:
        """Each item's text, of all its columns of text."""
        return _joined(cells[self.text_columns])

    def outgoing(self, cells: pd.DataFrame) -> list[str] | None:
        return _joined(cells[self.outgoing_columns])

    def as_read(self, cells: pd.DataFrame) -> pd.DataFrame:
        """The items' cells for people: with the text of HTML in its place."""
        return cells.assign(**{name: cells[name].map(readable) for name in self.text_columns})

    @property
    def summary(self) -> str:
        chosen = self.chosen
        columns = listed([*chosen.texts, *filter(None, [chosen.image]), *chosen.features])
        return "The model learns from " + " and ".join(
            filter(None, [columns, "the embeddings" * bool(self.vector_width)])
        )


def _joined(cells: pd.DataFrame) -> list[str] | None:
    return ["\n".join(map(readable, row)) for row in cells.to_numpy()] if cells.shape[1] else None
