"""The methods of a `LabellingProject` that propose themes, and make tags of them."""

from typing import Annotated, Any

import pandas as pd
from pydantic import Field

from b2m_torch._utils.options import Count, checked
from b2m_torch._utils.progress import showing
from b2m_torch.labelling.methods.base import ProjectBase
from b2m_torch.labelling.sheets.theme_lists import choices_of, stop_words_of, theme_table
from b2m_torch.labelling.store import themes
from b2m_torch.labelling.store.database import transaction

MOST_THEMES = 200


class Theming(ProjectBase):
    @checked
    def themes(
        self, n: Annotated[Count, Field(le=MOST_THEMES)] = 40, *, teacher: Any = None, stop_words: Any = ()
    ) -> pd.DataFrame:
        """Propose up to n overlapping themes that the tags do not cover, the clearest first.

        The columns are theme, description, share and item_ids, and the index has their numbers. A `teacher`, which must
        be an `LLM`, gets a few texts of each, and names it. Long texts go by their passages. `stop_words` are words and
        phrases that name no theme. Non-answers and boilerplate are not among the themes, but in `themes_set_aside`.
        """
        from b2m_torch.labelling.analysing.proposing import propose

        words = stop_words_of(stop_words)
        with showing():
            propose(self._snapshot(), n, teacher, words)
        return self._theme_table(is_set_aside=False)

    def themes_set_aside(self) -> pd.DataFrame:
        """The non-answers and boilerplate that `themes` last found, in a table like its own. They can be kept too."""
        return self._theme_table(is_set_aside=True)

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

    def _theme_table(self, *, is_set_aside: bool) -> pd.DataFrame:
        with transaction(self.folder) as store:
            table = theme_table(store)
        return table[table["is_set_aside"] == is_set_aside].drop(columns=["n_items", "is_set_aside"])
