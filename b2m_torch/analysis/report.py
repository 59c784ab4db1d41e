"""The report: one HTML file with no script, in which users' text stays text."""

from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

import jinja2
import numpy as np

from b2m_torch.analysis import contrasts, report_tables
from b2m_torch.analysis.bands import banded, bands_of, span
from b2m_torch.analysis.charts import HEIGHT, WIDTH, Timeline
from b2m_torch.analysis.cuts import FEWEST_ITEMS
from b2m_torch.analysis.findings import Difference, differences
from b2m_torch.analysis.pairs import pairs, proposed_pairs
from b2m_torch.analysis.periods import in_words
from b2m_torch.analysis.quote import Quote
from b2m_torch.analysis.report_style import STYLE
from b2m_torch.analysis.shares import Census, Share
from b2m_torch.analysis.splits import BLANK, Split
from b2m_torch.analysis.templates import page_environment
from b2m_torch.data.scheme import Scheme
from b2m_torch.io.table import UNWRITABLE

MOST_TAGS, MOST_PAIRS = 12, 10  # that are drawn unasked; the tables have all


@dataclass
class Content:
    title: str
    summary: str
    scheme: Scheme
    census: Census
    weight_column: str | None
    is_given: np.ndarray  # people's tags, and elsewhere the model's, (M, L)
    tags: list[int]  # that the report is about, the most common first
    drawn: list[int]  # those of them that get pictures and quotes, as do any with a finding
    splits: list[Split]
    fine_periods: Split | None  # among which a change is placed
    examples: dict[int, list[Quote]]
    trust: dict[str, Any]  # answered, learned, guessed, audit and limits
    notes: list[str]


class Section(NamedTuple):
    """A split, as it is drawn."""

    split: Split
    parts: dict[str, Share]
    n_left_out: int  # parts, for being small
    is_banded: bool
    timeline: Timeline | None
    tags: list[int]
    marked: set[tuple[int, str]]  # the tags and parts of findings


def rendered(content: Content) -> str:
    census, names, tags = content.census, content.scheme.names, content.tags
    overall = census.share()
    found, n_tested = _findings(content)
    proposed = [own for own in proposed_pairs(content.is_given, content.scheme) if set(own) <= set(tags)]
    together = pairs(census, overall, proposed)
    sections = [_section(split, content, found) for split in content.splits]

    tables = {"shares": report_tables.of_shares(names, tags, "", {"": overall})}
    for section in sections:
        split = section.split
        every = {name: section.parts.get(name) or census.share(rows) for name, rows in split.parts.items()}
        tables[f"shares by {split.name}"] = report_tables.of_shares(names, tags, split.name, every)
        if section.is_banded:
            tables[f"shares by {split.name}, joined"] = report_tables.of_shares(names, tags, split.name, section.parts)
    tables["differences"] = report_tables.of_differences(names, found)
    tables["tags that go together"] = report_tables.of_pairs(names, together, overall)

    told = _one_for_each(found)
    page = _template().render(
        vars(content),
        style=STYLE,
        today=date.today().isoformat(),
        names=names,
        overall=overall,
        rankings=_rankings(content.scheme, tags),
        top=float(np.nanmax([overall.value[tags], overall.high[tags]], initial=0.01)),
        sections=sections,
        changes=[own for own in told if own.contrast.periods],
        differences=[own for own in told if not own.contrast.periods],
        n_tested=n_tested,
        n_believed=int(np.isnan(overall.low[tags]).sum()),
        has_beliefs=any(np.isnan(own.low[tags]).any() for section in sections for own in section.parts.values()),
        pairs=together[:MOST_PAIRS],
        tables={name: report_tables.as_csv(table) for name, table in tables.items() if len(table)},
    )
    return UNWRITABLE.sub("\ufffd", page)


def _findings(content: Content) -> tuple[list[Difference], int]:
    """All tags are tested, so that choosing some after a look at the report cannot make a finding of chance."""
    compared = contrasts.over_time(content.fine_periods, content.census) if content.fine_periods else []
    for split in content.splits:
        if not split.is_period:
            compared += contrasts.of_column(split, content.census)
    found, n_tested = differences(content.census, compared)
    return [own for own in found if own.tag in content.tags], n_tested


def _one_for_each(found: list[Difference]) -> list[Difference]:
    """For each tag and split, since more in one part means less in the rest. That at a cut, or else the clearest."""
    told: dict[tuple[int, str], Difference] = {}
    for own in found:
        key = own.tag, own.contrast.section
        if key not in told or own.contrast.cut:
            told[key] = own
    return list(told.values())


def _rankings(scheme: Scheme, tags: list[int]) -> dict[str | None, list[int]]:
    """These tags by their group, and last under None those that have none."""
    by_group: dict[str | None, list[int]] = {group: [] for group in [*scheme.groups, None]}
    for tag in tags:
        by_group[scheme.group_of.get(scheme.names[tag])].append(tag)
    return {group: own for group, own in by_group.items() if own}


def _section(split: Split, content: Content, found: list[Difference]) -> Section:
    bands = bands_of(split, content.census)
    parts = banded(split, bands)
    kept = [span(names) for names in bands]
    others = {name: rows for name, rows in parts.items() if name not in kept}
    if split.is_period:
        others.pop(BLANK, None)
    large = {name: rows for name, rows in others.items() if content.census.n_items(rows) >= FEWEST_ITEMS}
    kept += contrasts.largest(large if large or kept else others, contrasts.MOST_PARTS)
    shares = {name: content.census.share(parts[name]) for name in kept}
    if split.is_period:
        own_findings = [own for own in found if own.contrast.periods]
    else:
        own_findings = [own for own in found if own.contrast.section == split.name]
    drawn = {*content.drawn, *(own.tag for own in own_findings)}
    return Section(
        split=split,
        parts=shares,
        n_left_out=len(bands) + len(others) - len(kept),
        is_banded=len(bands) < len(split.ordered),
        timeline=Timeline(bands, list(shares.values())) if split.is_period and len(bands) > 2 else None,
        tags=[tag for tag in content.tags if tag in drawn],
        marked={(own.tag, own.contrast.name) for own in own_findings},
    )


def _template() -> jinja2.Template:
    environment = page_environment()
    environment.globals |= {"WIDTH": WIDTH, "HEIGHT": HEIGHT}
    environment.filters |= {
        "percent": _percent,
        "number": "{:,}".format,
        "period": in_words,
    }
    return environment.get_template("report.html")


def _percent(share: float, is_fine: bool = False) -> str:
    return f"{share:.1%}" if is_fine or 0 < share < 0.0995 else f"{share:.0%}"
