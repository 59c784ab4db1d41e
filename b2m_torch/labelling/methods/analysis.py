"""The methods of a `LabellingProject` that say what is in its collection."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import Field

from b2m_torch._utils.options import Flag, Integer, check, checked
from b2m_torch.labelling.analysing.report_choices import MOST_QUOTES, N_QUOTES, Choices
from b2m_torch.labelling.methods.base import ProjectBase


class Analysing(ProjectBase):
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

    def drift(
        self, items: Any, *, embeddings: Any = None, encoding: str | None = None, header: bool | None = None
    ) -> dict[str, Any]:
        """Whether new items differ from those that the model learned from and was audited on. Nothing is added.

        Gives `differs`, its `p_value`, the verdict `in_words`, and the items that are `most_unlike` the project's.
        Where texts are long, the `text` of each is its most unlike passage, from `start` to `end`.
        """
        from b2m_torch.labelling.analysing.drifting import of_new_items
        from b2m_torch.tagger.tables import NewItems

        return of_new_items(self._snapshot(), NewItems(items, embeddings, encoding, header=header))

    @checked
    def report(
        self,
        out: str | PathLike[str],
        *,
        title: str | None = None,
        summary: str | None = None,
        by: str | Sequence[str] | None = None,
        period: str | None = None,
        tags: str | Sequence[str] | None = None,
        quotes: Annotated[Integer, Field(ge=0, le=MOST_QUOTES)] = N_QUOTES,
        not_quoted: str | Sequence[str] | None = None,
        weights: str | None = None,
        date_column: str | None = None,
        day_first: Flag | None = None,
    ) -> None:
        """Write one HTML file with the findings, the shares, typical items, and how far all that can be trusted.

        Args:
            summary: your own words, as plain text above the findings.
            by: as for `shares`, but each gets a section of its own. By default, the columns with up to twelve values.
            period: week, month, quarter or year; "auto" for one that suits the dates, or "none" for no trends.
                By default it is "auto", unless `by` is given.
            tags: those to report on. By default all.
            quotes: how many typical items to quote for each tag.
            not_quoted: the ids of items that must not be quoted.
            weights: a column of a survey's weights.
        """
        from b2m_torch.labelling.analysing.reporting import write_report

        choices = Choices(
            title=title,
            summary=check("summary", summary, str | None),
            by=None if by is None else [name for name in _names(by) if name],
            period=period,
            tags=None if tags is None else _names(tags),
            quotes=quotes,
            not_quoted=[str(item_id) for item_id in _names(not_quoted)],
            weights=weights,
            date_column=date_column,
            day_first=day_first,
        )
        write_report(self._snapshot(), Path(out), choices)


def _names(by: str | Sequence[str] | None) -> list[str]:
    if by is None:
        return []
    return list(dict.fromkeys([by] if isinstance(by, str) else by))
