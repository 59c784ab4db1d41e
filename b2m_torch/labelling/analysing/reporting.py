"""What goes into a project's report."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from b2m_torch._utils.options import one_of
from b2m_torch.analysis.report import MOST_TAGS, Content, Example, rendered
from b2m_torch.analysis.splits import PERIODS, Split, by_period, date_columns, dates_in
from b2m_torch.data.images import thumbnail
from b2m_torch.errors import InputError, how, listed, note
from b2m_torch.io.cell_kinds import ADDRESS, CLOCK, length_in_words
from b2m_torch.io.column_names import is_internal, is_of_birth, is_personal
from b2m_torch.io.dates import has_dates
from b2m_torch.io.table import folded
from b2m_torch.labelling.analysing.counting import Counting
from b2m_torch.labelling.claims.measuring import audit_scores
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.storage.atomic import replacing
from b2m_torch.tagger.fitted import cases_of
from b2m_torch.tagger.passages import best_passages

MOST_VALUES, MOST_COLUMNS, MOST_PERIODS = 12, 4, 36
LONGEST_HEADING = 5  # words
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
    counting = Counting(snapshot)
    features, present, census = snapshot.features, snapshot.features.present, counting.census
    notes = []
    if by is None:
        names = [
            name for name in categories(snapshot, features.items(present)) if _may_be_shown(name, counting.cells[name])
        ][:MOST_COLUMNS]
        splits = [counting.split(name, day_first=day_first) for name in names]
        try:
            splits = _by_a_period(counting, date_column, day_first) + splits
        except InputError as error:
            if date_column:
                raise
            note(f"The report has no trends. {error}")
            notes.append("Changes over time are left out, as the items' dates could be read in more than one way.")
    else:
        splits = [counting.split(name, date_column, day_first) for name in by]
    for split in splits:
        if split.warning:
            note(split.warning)
    p, said, overall = snapshot.pool_predicted.p, snapshot.answers.of(present), census.share()
    is_given = snapshot.tagger.decider(p, snapshot.known(present)).tags
    trust = {
        "answered": int((~np.isnan(said)).all(1).sum()),
        "learned": len(snapshot.labelled),
        "guessed": len(snapshot.guesses.items),
        "audit": audit_scores(counting.judged) if counting.is_audited else None,
        "limits": _limits(counting),
    }
    if words := counting.limits(overall.basis):
        note(words)
    typical = {
        tag: _typical(present, p[:, tag] * is_given[:, tag], said[:, tag] == 1)
        for tag in np.argsort(-overall.value, kind="stable")[:MOST_TAGS].tolist()
    }
    title = title or features.folder.resolve().name
    content = Content(title, snapshot.scheme, census, is_given, splits, _examples(snapshot, typical), trust, notes)
    with replacing(out) as draft:
        draft.write_text(rendered(content), encoding="utf-8")


def _may_be_shown(name: str, cells: pd.Series) -> bool:
    """Unasked, as the headings of a split: not people, and not what they wrote."""
    is_written = max(map(length_in_words, cells.unique())) > LONGEST_HEADING
    return not (is_written or is_internal(name) or any(map(is_personal, name.split("/"))))


def _limits(counting: Counting) -> str:
    """For a reader who can take none of the steps that would end them."""
    if not counting.is_audited:
        return ""
    scope = counting.judged.audit.scope(counting.snapshot.scheme.names)
    if n_unclear := scope["unanswered"] + scope["unsure"]:
        return f"People skipped or were unsure of {n_unclear:,} of the checked items, so the ranges are wider."
    return ""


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
        if 1 < len(own) <= min(most_values, len(cells) / 10)
        and not pd.Series(own).str.fullmatch(f"{CLOCK}|{ADDRESS}").any()
        and not has_dates(cells[name])
    ]


def _by_a_period(counting: Counting, date_column: str | None, day_first: bool | None) -> list[Split]:
    """The shortest that leaves each enough items, and that most dates are exact enough for."""
    cells = counting.cells
    found = [date_column] if date_column else [name for name in date_columns(cells) if not is_of_birth(name)]
    if not found:
        return []
    dates = dates_in(cells, found[0], day_first)
    if len(found) > 1:
        advice = how("To take another, give --date-column (date_column= in Python).", "Choose under “Dates from”.")
        note(f"Each of {listed(found)} has dates, and the report takes {found[0]!r}. {advice}")
    exactness = dates.exactness[dates.days.notna()].median()
    for period, needed in PERIODS.items():
        split = counting.of_present(by_period(dates, period))
        if exactness <= needed and len(split.parts) <= min(MOST_PERIODS, len(cells) / ITEMS_IN_A_PERIOD):
            break
    return [split] if len(split.parts) > 1 or split.warning else []


def _examples(snapshot: Snapshot, typical: dict[int, dict[int, bool]]) -> dict[int, list[Example]]:
    """For each tag, the first of its `typical` items that differ."""
    features, layout = snapshot.features, snapshot.features.layout
    passages = _best_passages(snapshot, typical)
    examples = {}
    for tag, items in typical.items():
        found = dict[str, Example]()
        for item, is_confirmed in items.items():
            if len(found) == N_EXAMPLES:
                break
            cells = features.as_read([item]).iloc[0]
            path = cells.get(layout.image_column)
            text = " ".join(" ".join(cells[layout.outgoing_columns]).split())
            passage = passages.get((item, tag), text)
            if passage != text:
                shown = passage
            elif text or path:
                shown = text[:LONGEST] + "…" * (len(text) > LONGEST)
            else:
                shown = f"Item {cells.name}"
            picture = thumbnail(path, PICTURE_SIDE) if path else None
            found.setdefault(path or shown, Example(shown, picture, is_confirmed, passage != text))
        examples[tag] = list(found.values())
    return examples


def _typical(present: np.ndarray, p: np.ndarray, is_confirmed: np.ndarray) -> dict[int, bool]:
    """The items that the model is surest of, with people's first, and whether a person gave each the tag."""
    rows = np.argsort(-(p + is_confirmed), kind="stable")[: 5 * N_EXAMPLES]
    return {int(present[row]): bool(is_confirmed[row]) for row in rows if p[row] or is_confirmed[row]}


def _best_passages(snapshot: Snapshot, typical: dict[int, dict[int, bool]]) -> dict[tuple[int, int], str]:
    """By item and tag, for texts that are too long to quote. The model reads only their outgoing columns for it."""
    features, names = snapshot.features, snapshot.scheme.names
    if not features.layout.outgoing_columns:
        return {}
    positions = sorted({item for items in typical.values() for item in items if len(features.outgoing[item]) > LONGEST})
    if not positions:
        return {}
    items = features.collection(np.array(positions)).items(snapshot.scheme)
    items = replace(items, texts=items.outgoing)
    cases = cases_of(items, *features.featuriser.with_passages(items, features.cache.folder), features.layout)
    wanted = np.column_stack([np.isin(positions, list(typical.get(tag, ()))) for tag in range(len(names))])
    best = best_passages(snapshot.tagger, items, cases, wanted)
    return {(positions[own.item], names.index(own.tag)): " ".join(own.text.split()) for own in best.itertuples()}
