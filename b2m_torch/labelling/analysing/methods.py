"""The methods of a `LabellingProject` that say what is in its collection."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import pandas as pd
from pydantic import Field

from b2m_torch._utils.options import Count, Flag, checked
from b2m_torch._utils.progress import showing
from b2m_torch.labelling.sheets.theme_lists import choices_of, theme_table
from b2m_torch.labelling.store import themes
from b2m_torch.labelling.store.database import transaction
from b2m_torch.labelling.store.queries import Store

if TYPE_CHECKING:
    from b2m_torch.labelling.learning.snapshot import Snapshot

MOST_THEMES = 200


class Analysing:
    folder: Path

    @checked
    def themes(self, n: Annotated[Count, Field(le=MOST_THEMES)] = 40, *, teacher: Any = None) -> pd.DataFrame:
        """Propose up to n overlapping themes that the tags do not cover, the clearest first.

        The columns are theme, description, share and item_ids, and the index has their numbers. A `teacher`, which must
        be an `LLM`, gets a few texts of each, and names it. Long texts go by their passages.
        """
        from b2m_torch.labelling.analysing.proposing import propose

        with showing():
            propose(self._snapshot(), n, teacher)
        with transaction(self.folder) as store:
            return theme_table(store)

    def keep_themes(self, chosen: Any) -> list[str]:
        """Make tags of proposed themes, and give their names. Their items are a hint, and never answers.

        `chosen` is rows of the table that `themes` gave, a file of them, their numbers or names, or a dictionary from
        those to new names. Themes with one name are merged, into any tag that has it.
        """
        choices = choices_of(chosen)
        with self._changing() as store:
            return themes.keep(store, choices)

    def drop_themes(self, chosen: Any) -> None:
        """They are named as for `keep_themes`, and are not proposed again."""
        choices = choices_of(chosen)
        with self._changing() as store:
            themes.drop(store, (choice.theme for choice in choices))

    @checked
    def shares(
        self,
        by: str | Sequence[str] | None = None,
        *,
        weights: str | None = None,
        date_column: str | None = None,
        day_first: Flag | None = None,
    ) -> pd.DataFrame:
        """Each tag's share of the items, with a 95% interval where an audit speaks for them.

        The columns are tag, those of `by`, share, low, high, items and basis.

        Args:
            by: columns, or week, month, quarter or year.
            weights: a column of a survey's weights. `items` stays the plain count.
            date_column: the one to take periods from, if several have dates, or if it has years or Excel's day numbers.
            day_first: whether 01/02/2025 is in February, if the other dates do not tell.
        """
        from b2m_torch.labelling.analysing.counting import Counting

        counting = Counting(self._snapshot(), weights)
        return counting.shares([counting.split(name, date_column, day_first) for name in _names(by)])

    def drift(self, items: Any, *, embeddings: Any = None, encoding: str | None = None) -> dict[str, Any]:
        """Whether new items differ from those that the model learned from and was audited on. Nothing is added.

        Gives `differs`, its `p_value`, the verdict `in_words`, and the items that are `most_unlike` the project's.
        Where texts are long, the `text` of each is its most unlike passage, from `start` to `end`.
        """
        from b2m_torch.labelling.analysing.drifting import of_new_items
        from b2m_torch.tagger.tables import NewItems

        return of_new_items(self._snapshot(), NewItems(items, embeddings, encoding))

    @checked
    def report(
        self,
        out: str | PathLike[str],
        *,
        title: str | None = None,
        by: str | Sequence[str] | None = None,
        date_column: str | None = None,
        day_first: Flag | None = None,
    ) -> None:
        """Write one HTML file with the shares, their changes, typical items, and how far all that can be trusted.

        `by` is as for `shares`, but each gets a section of its own. By default those are a period that suits the dates,
        and the columns with up to twelve values.
        """
        from b2m_torch.labelling.analysing.reporting import write_report

        write_report(self._snapshot(), Path(out), title, None if by is None else _names(by), date_column, day_first)

    def _snapshot(self, earlier: "Snapshot | None" = None) -> "Snapshot":
        raise NotImplementedError

    def _changing(self) -> AbstractContextManager[Store]:
        raise NotImplementedError


def _names(by: str | Sequence[str] | None) -> list[str]:
    return list(dict.fromkeys([by] if isinstance(by, str) else by or ()))
