"""An open project's figures, reports and files. It has a worker of its own, so that no pick waits for them."""

import tempfile
from pathlib import Path
from typing import Any

from b2m_torch.analysis.codebook import write_page
from b2m_torch.analysis.report import rendered
from b2m_torch.analysis.splits import PERIODS, date_columns
from b2m_torch.analysis.weights import possible_weights
from b2m_torch.io.column_names import is_of_birth
from b2m_torch.io.writing import write_table
from b2m_torch.labelling.analysing import reporting
from b2m_torch.labelling.analysing.codebooks import codebook_of
from b2m_torch.labelling.analysing.counting import Counting
from b2m_torch.labelling.analysing.report_choices import Choices
from b2m_torch.labelling.analysing.tabulating import analysis_table
from b2m_torch.labelling.claims import tagging
from b2m_torch.labelling.history.entries import Entry
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.live import new_items, quality, stand_in, teacher_steps
from b2m_torch.labelling.live.teacher_orders import Order
from b2m_torch.labelling.project import LabellingProject
from b2m_torch.tagger import files

MOST_SHOWN_PARTS = 60


class Analyst:
    def __init__(self, folder: Path, device: str = "cpu") -> None:
        self._folder = folder
        self._device = device
        self._latest: Snapshot | None = None

    def quality(self) -> dict[str, Any]:
        return quality.report(self._now())

    def curve(self) -> dict[str, Any]:
        return quality.curve(self._now())

    def promises(self) -> list[dict[str, Any]]:
        return quality.by_precision(self._now())

    def teacher_size(self, order: Order) -> dict[str, Any]:
        return teacher_steps.size_of(self._now(), order)

    def splits(self) -> dict[str, Any]:
        """What the shares can be split and weighted by."""
        snapshot = self._now()
        cells = snapshot.features.items(snapshot.features.present)
        dates = date_columns(cells)
        return {
            "periods": list(PERIODS) if dates else [],
            "dates": sorted(dates, key=is_of_birth),
            "may_swap": not all(cells[name].str.match(r"\d{4}|$").all() for name in dates),  # the day and the month
            "has_trends": not all(map(is_of_birth, dates)),
            "columns": reporting.categories(snapshot, cells, most_values=MOST_SHOWN_PARTS),
            "usual_columns": reporting.usual_columns(snapshot, cells),
            "weights": possible_weights(cells),
        }

    def shares(self, by: str | None, weights: str | None, dates: dict[str, Any]) -> dict[str, Any]:
        counting = Counting(self._now(), weights)
        splits = [counting.split(by, **dates)] if by else []
        table = counting.shares(splits)
        table = table.rename(columns={table.columns[1]: "part"}) if by else table.assign(part="")
        return {
            "rows": table.astype(object).where(table.notna(), None).to_dict("records"),
            "limits": counting.limits(table["basis"].to_numpy()),
            "unread": splits[0].warning if splits else "",
            "unused_weights": counting.about_unused_weights,
            "weighted_by": counting.weight_column,
        }

    def report(self, choices: Choices) -> dict[str, Any]:
        """The file's `html`, and the items that it has `quoted`."""
        content = reporting.content_of(self._now(), choices)
        quoted = {own.item_id: own.text for examples in content.examples.values() for own in examples}
        return {"html": rendered(content), "quoted": list(quoted.items())}

    def look_at_items(self, path: Path, encoding: str | None) -> dict[str, Any]:
        return new_items.look_at(self._now(), path, encoding)

    def add_items(self, person: str, path: Path, encoding: str | None, seen: int, with_clashing: bool) -> Entry:
        return new_items.add(self._folder, self._device, person, path, encoding, seen, with_clashing)

    def fill_in_example(self, kind: stand_in.Kind, person: str) -> Entry:
        return stand_in.fill_in(LabellingProject(self._folder, device=self._device), kind, person)

    def file(self, name: str, precision: float | None) -> bytes:
        """tagged, answers or analysis, with a table's suffix, or tagger.pt or codebook.html."""
        with tempfile.TemporaryDirectory() as folder:
            if (path := Path(folder) / name).stem == "tagged":
                write_table(tagging.tagged(self._now(), precision), path)
            elif path.stem == "analysis":
                write_table(analysis_table(self._now()), path)
            elif path.stem == "codebook":
                write_page(codebook_of(self._now()), path)
            elif path.stem == "tagger":
                files.save(tagging.for_export(self._now(), precision), path)
            else:
                LabellingProject(self._folder).export(path)
            return path.read_bytes()

    def _now(self) -> Snapshot:
        """With the model that the commands have."""
        self._latest = Snapshot.of(self._folder, self._device, self._latest)
        return self._latest
