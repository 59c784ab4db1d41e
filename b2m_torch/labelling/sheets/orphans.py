"""Sheets whose handing out a restore may have lost. Nothing in a sheet says whether it was an audit's or a hunt's."""

from collections.abc import Iterable

from b2m_torch.errors import listed
from b2m_torch.labelling.sheets.reading import Sheet
from b2m_torch.labelling.store.backups import HAS_LOST_WORK
from b2m_torch.labelling.store.queries import Store


def faults_of_orphan(store: Store, sheet: Sheet, unknown: Iterable[str]) -> list[str]:
    """`unknown` are the ids of the items that the sheet answers, and that were neither handed out nor answered."""
    ids = list(unknown)
    was_handed_out = sheet.column("suggested", []) is not None or bool(sheet.times)  # only an export has times
    if not (ids and was_handed_out and store.settings().get(HAS_LOST_WORK)):
        return []
    return [
        f"{sheet.name}: Since its restore, the project has no record of handing out {listed(ids)}. If this is the "
        "sheet of an audit or a hunt, hand out a new one, as these answers would be taken for an ordinary batch's. "
        "If it is an ordinary batch, pass --override."
    ]
