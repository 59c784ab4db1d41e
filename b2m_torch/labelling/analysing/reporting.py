"""What goes into a project's report."""

from pathlib import Path

import numpy as np
import pandas as pd

from b2m_torch._utils.options import one_of
from b2m_torch.analysis.report import MOST_TAGS, Content, rendered
from b2m_torch.analysis.splits import PERIODS, Split, by_period, date_columns, dates_in
from b2m_torch.analysis.weights import weight_columns
from b2m_torch.errors import InputError, how, listed, note
from b2m_torch.io.cell_kinds import ADDRESS, CLOCK, length_in_words
from b2m_torch.io.column_names import is_of_birth
from b2m_torch.io.dates import has_dates
from b2m_torch.io.table import Names, folded
from b2m_torch.items.private_columns import has_private_name
from b2m_torch.labelling.analysing.counting import Counting
from b2m_torch.labelling.analysing.private_parts import without_private_values
from b2m_torch.labelling.analysing.quoting import quotes
from b2m_torch.labelling.analysing.report_choices import AUTO, NONE, Choices
from b2m_torch.labelling.claims.measuring import audit_scores
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.made_up import about_made_up_answers
from b2m_torch.storage.atomic import replacing
from b2m_torch.tagger.passages import wanted_tags

MOST_VALUES, MOST_COLUMNS, MOST_PERIODS = 12, 4, 36
LONGEST_HEADING = 5  # words
ITEMS_IN_A_PERIOD = 30  # on average, at least


def write_report(snapshot: Snapshot, out: Path, choices: Choices) -> None:
    one_of("file type for a report", out.suffix.lower(), (".html", ".htm"))
    page = rendered(content_of(snapshot, choices))
    with replacing(out) as draft:
        draft.write_text(page, encoding="utf-8")


def content_of(snapshot: Snapshot, choices: Choices) -> Content:
    counting = Counting(snapshot, choices.weights)
    present, overall = snapshot.features.present, counting.census.share()
    tags = np.argsort(-overall.value, kind="stable").tolist()
    if choices.tags is not None:
        is_wanted = wanted_tags(choices.tags, snapshot.scheme)
        tags = [tag for tag in tags if is_wanted[tag]]
    if not tags:
        raise InputError("A report needs at least one tag.")
    drawn = tags[:MOST_TAGS] if choices.tags is None else tags
    splits, notes = _splits(counting, choices)
    if words := counting.limits(overall.basis[tags]):
        note(words)
    if counting.unused_weights:
        counting.note_unused_weights()
        notes.append(counting.about_unused_weights)
    is_given = snapshot.tagger.decider(snapshot.pool_predicted.p, snapshot.known(present)).tags
    trust = {
        "answered": int((~np.isnan(snapshot.answers.of(present))).all(1).sum()),
        "learned": len(snapshot.labelled),
        "guessed": len(snapshot.guesses.items),
        "audit": audit_scores(counting.judged) if counting.is_audited else None,
        "limits": _limits(counting),
    }
    return Content(
        title=choices.title or snapshot.features.folder.resolve().name,
        summary=(choices.summary or "").strip(),
        scheme=snapshot.scheme,
        census=counting.census,
        weight_column=counting.weight_column,
        is_given=is_given,
        tags=tags,
        drawn=drawn,
        splits=splits,
        fine_periods=_fine_periods(counting, splits),
        examples=quotes(snapshot, is_given, drawn, choices.quotes, choices.not_quoted or []),
        trust=trust,
        notes=notes + about_made_up_answers(snapshot.answers),
    )


def usual_columns(snapshot: Snapshot, cells: pd.DataFrame) -> list[str]:
    """Those that a report splits by unasked."""
    weights = weight_columns(cells)
    shown = [name for name in categories(snapshot, cells) if _may_be_shown(cells[name]) and name not in weights]
    return shown[:MOST_COLUMNS]


def _splits(counting: Counting, choices: Choices) -> tuple[list[Split], list[str]]:
    """The trends come first. Also gives what the report's reader should know if they had to be left out."""
    names = choices.by
    period = choices.period or (AUTO if names is None else NONE)
    one_of("period", period, (AUTO, NONE, *PERIODS))
    if names is None:
        usual = usual_columns(counting.snapshot, counting.cells[counting.census.is_present])
        names = [name for name in usual if name != counting.weight_column]
    splits, notes = [], []
    if period == AUTO:
        try:
            splits += _by_a_period(counting, choices.date_column, choices.day_first)
        except InputError as error:
            if choices.date_column:
                raise
            note(f"The report has no trends. {error}")
            notes.append("Changes over time are left out, as the items' dates could be read in more than one way.")
    elif period != NONE:
        dates = dates_in(counting.cells, choices.date_column, choices.day_first)
        splits.append(counting.of_present(by_period(dates, period)))
    # Where the period is settled apart from `by`, a column that is called "month" or "year" is just a column.
    is_settled = choices.period is not None or choices.by is None
    for name in names:
        column = Names(counting.cells.columns).find(name)
        is_column = is_settled and column is not None
        split = counting.split(name, None if is_column else choices.date_column, choices.day_first)
        splits.append(split if split.is_period else without_private_values(split, counting.cells[column]))
    splits = list({(split.name, split.is_period): split for split in splits}.values())
    for split in splits:
        if split.warning:
            note(split.warning)
    return splits, notes


def _fine_periods(counting: Counting, splits: list[Split]) -> Split | None:
    """Months, or the report's weeks, or its years if most dates tell no more than that."""
    trends = [split for split in splits if split.is_period]
    if not trends:
        return None
    finest = min(trends, key=lambda split: list(PERIODS).index(folded(split.name)))
    if finest.dates is None or folded(finest.name) in ("week", "month"):
        return finest
    has_months = finest.dates.exactness[finest.dates.days.notna()].median() <= PERIODS["month"]
    return counting.of_present(by_period(finest.dates, "month")) if has_months else finest


def _may_be_shown(cells: pd.Series) -> bool:
    """Unasked, as the headings of a split: not people, and not what they wrote."""
    is_written = max(map(length_in_words, cells.unique())) > LONGEST_HEADING
    return not (is_written or has_private_name(cells))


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
