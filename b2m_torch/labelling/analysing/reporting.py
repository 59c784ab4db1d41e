"""What goes into a project's report."""

from pathlib import Path

import numpy as np
import pandas as pd

from b2m_torch._utils.options import one_of
from b2m_torch.analysis.report import MOST_TAGS, Content, Example, Split, rendered
from b2m_torch.analysis.splits import PERIODS, date_columns, split
from b2m_torch.data.images import thumbnail
from b2m_torch.errors import InputError, note
from b2m_torch.io.table import Names, folded
from b2m_torch.items.id_columns import TIME_OR_ADDRESS
from b2m_torch.labelling.analysing.counting import FEWEST_AUDITED, census_of, limits
from b2m_torch.labelling.learning.promises import audit_scores
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.storage.atomic import replacing

MOST_VALUES, MOST_COLUMNS, MOST_PERIODS = 12, 4, 36
ITEMS_IN_A_PERIOD = 30  # on average, at least
N_EXAMPLES, LONGEST, PICTURE_SIDE = 2, 200, 200


def write_report(
    snapshot: Snapshot,
    out: Path,
    title: str | None,
    by: list[str] | None,
    date_column: str | None,
    day_first: bool | None,
) -> None:
    one_of("file type for a report", out.suffix.lower(), (".html", ".htm"))
    features, present, census, notes = snapshot.features, snapshot.features.present, census_of(snapshot), []
    cells, audit = features.items(present), snapshot.ledger.audit
    if by is None:
        splits = [Split(name, split(cells, name), False) for name in categories(snapshot, cells)[:MOST_COLUMNS]]
        try:
            splits = _by_a_period(cells, date_column, day_first) + splits
        except InputError as error:
            if date_column:
                raise
            note(f"The report has no trends. {error}")
            notes.append("Changes over time are left out, as the items' dates could be read in more than one way.")
    else:
        are_periods = [
            folded(name) in PERIODS and bool(date_column or not Names(cells.columns).find(name)) for name in by
        ]
        splits = [
            Split(name, split(cells, name, date_column, day_first), own)
            for name, own in zip(by, are_periods, strict=True)
        ]
    is_given, overall = snapshot.tagger.decider(census.p, snapshot.known(present)).tags, census.share()
    trust = {
        "answered": int((~np.isnan(census.y)).all(1).sum()),
        "learned": len(snapshot.labelled),
        "guessed": len(snapshot.guesses.items),
        "audit": audit_scores(snapshot) if len(audit.items) >= FEWEST_AUDITED else None,
        "limits": limits(snapshot, overall.basis).replace("audit", "random check").removesuffix(" Top it up."),
    }
    examples = {
        tag: _typical(snapshot, census.p[:, tag] * is_given[:, tag], census.y[:, tag] == 1)
        for tag in np.argsort(-overall.value, kind="stable")[:MOST_TAGS].tolist()
    }
    content = Content(
        title or features.folder.resolve().name, snapshot.scheme, census, is_given, splits, examples, trust, notes
    )
    with replacing(out) as draft:
        draft.write_text(rendered(content), encoding="utf-8")


def categories(snapshot: Snapshot, cells: pd.DataFrame, most_values: int = MOST_VALUES) -> list[str]:
    """Columns with a few values that many items share, and that are no addresses."""
    layout = snapshot.features.layout
    values = {
        name: cells[name].map(folded).unique()
        for name in cells
        if name not in (*layout.text_columns, layout.image_column)
    }
    return [
        name
        for name, own in values.items()
        if 1 < len(own) <= min(most_values, len(cells) / 10) and not pd.Series(own).str.fullmatch(TIME_OR_ADDRESS).any()
    ]


def _by_a_period(cells: pd.DataFrame, date_column: str | None, day_first: bool | None) -> list[Split]:
    """The shortest that leaves each enough items."""
    if date_column is None and not date_columns(cells):
        return []
    date_column = date_column or date_columns(cells)[0]
    for period in PERIODS:
        if len(parts := split(cells, period, date_column, day_first)) <= min(
            MOST_PERIODS, len(cells) / ITEMS_IN_A_PERIOD
        ):
            break
    return [Split(period, parts, True)] if len(parts) > 1 else []


def _typical(snapshot: Snapshot, p: np.ndarray, is_confirmed: np.ndarray) -> list[Example]:
    """Those that the model is surest of, with people's first."""
    features, found = snapshot.features, dict[str, Example]()
    for row in np.argsort(-(p + is_confirmed), kind="stable")[: 5 * N_EXAMPLES]:
        if (p[row] or is_confirmed[row]) and len(found) < N_EXAMPLES:
            cells = features.as_read(features.present[[row]]).iloc[0]
            text, path = (
                " ".join(" ".join(cells[features.layout.text_columns]).split()),
                cells.get(features.layout.image_column),
            )
            shown = text[:LONGEST] + "…" * (len(text) > LONGEST) if text or path else f"Item {cells.name}"
            found[path or shown] = Example(
                shown, thumbnail(path, PICTURE_SIDE) if path else None, bool(is_confirmed[row])
            )
    return list(found.values())
