"""The methods of a `LabellingProject` that give what a paper needs: a table to analyse, and a codebook."""

from os import PathLike
from pathlib import Path

import pandas as pd

from b2m_torch._utils.options import Flag, checked, one_of
from b2m_torch.io.writing import TABLE_OUTPUTS, write_table
from b2m_torch.labelling.methods.base import ProjectBase
from b2m_torch.labelling.sheets.handing_out import check_output_path
from b2m_torch.labelling.store.database import transaction

PAGE_SUFFIXES = (".html", ".htm")


class Publishing(ProjectBase):
    @checked
    def analysis_table(self, out: str | PathLike[str] | None = None, *, day_first: Flag | None = None) -> pd.DataFrame:
        """A row for each item, with its own columns in their types, and all that a regression on its tags needs.

        `audit_chance` is its chance of being drawn, and `answer_weight` how many items its answer stands for. For each
        tag, TAG is 0 or 1 as in the tagged file, and model_TAG the model's own probability. audit_TAG is the audit's
        answer and answer_TAG any person's; both are missing where there is none.

        Args:
            out: a .csv, .tsv, .xlsx, .parquet, .jsonl or .sav file for it.
            day_first: whether 01/02/2025 is in February, if the other dates do not tell.
        """
        from b2m_torch.labelling.analysing.tabulating import analysis_table

        if out is not None:
            self._check_table_file(Path(out))
        table = analysis_table(self._snapshot(), day_first)
        if out is not None:
            write_table(table, Path(out))
        return table

    @checked
    def codebook(self, out: str | PathLike[str] | None = None) -> pd.DataFrame:
        """A row for each tag: its group, parent, description, counts, agreement, audited scores and examples.

        `attrs["method"]` is a paragraph on how the tags were made. `out` is a table's file, or a .html page to print.
        """
        from b2m_torch.analysis.codebook import write_page
        from b2m_torch.labelling.analysing.codebooks import codebook_of

        path = None if out is None else Path(out)
        if path and one_of("file type to write", path.suffix.lower(), PAGE_SUFFIXES + TABLE_OUTPUTS) in TABLE_OUTPUTS:
            self._check_table_file(path)
        codebook = codebook_of(self._snapshot())
        table = codebook.table()
        if path and path.suffix.lower() in PAGE_SUFFIXES:
            write_page(codebook, path)
        elif path:
            write_table(table.round(4), path)
        return table

    def _check_table_file(self, path: Path) -> None:
        with transaction(self.folder) as store:
            check_output_path(store, path)
