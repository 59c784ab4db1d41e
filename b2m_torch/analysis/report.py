"""The report: one HTML file with no script, in which users' text stays text."""

import base64
import tempfile
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
import pandas as pd

from b2m_torch.analysis.findings import Contrast, differences, pairs
from b2m_torch.analysis.shares import Census, Share
from b2m_torch.analysis.splits import BLANK, Split
from b2m_torch.data.scheme import Scheme
from b2m_torch.io.table import UNWRITABLE
from b2m_torch.io.writing import write_table

MOST_TAGS, MOST_PARTS, MOST_FINDINGS, MOST_PAIRS = 24, 12, 15, 10  # that are drawn; the tables have all
WIDTH, HEIGHT = 240, 70  # of a trend's picture


class Example(NamedTuple):
    text: str
    picture: bytes | None  # a JPEG
    is_confirmed: bool  # by a person
    is_passage: bool = False  # of a longer text, as the model chose it


@dataclass
class Content:
    title: str
    scheme: Scheme
    census: Census
    is_given: np.ndarray  # people's tags, and elsewhere the model's, (M, L)
    splits: list[Split]
    examples: dict[int, list[Example]]
    trust: dict[str, Any]  # answered, guessed, audit and limits
    notes: list[str] = field(default_factory=list)


def rendered(content: Content) -> str:
    names, overall = content.scheme.names, content.census.share()
    order = np.argsort(-overall.value, kind="stable").tolist()
    by_part = [{name: content.census.share(rows) for name, rows in own.parts.items()} for own in content.splits]
    found, n_tested = differences(content.census, (own for split in content.splits for own in _contrasts(split)))
    together = pairs(content.is_given, content.scheme)
    tables = {"shares": _table(names, "", {"": overall})}
    tables |= {
        f"shares by {own.name}": _table(names, own.name, parts)
        for own, parts in zip(content.splits, by_part, strict=True)
    }
    tables["differences"] = pd.DataFrame(
        [
            (
                names[own.tag],
                own.contrast.section,
                own.contrast.name,
                own.share,
                own.contrast.other_name,
                own.other_share,
            )
            for own in found
        ],
        columns=["tag", "split", "part", "share", "compared with", "its share"],
    )
    tables["tags that go together"] = pd.DataFrame(
        [(names[own.tag], names[own.other], *own[2:]) for own in together],
        columns=["tag", "other tag", "items", "share among the first", "share among all"],
    )
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("b2m_torch.analysis", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": _percent,
        "number": "{:,}".format,
        "base64": lambda own: base64.b64encode(own).decode(),
    }
    page = environment.get_template("report.html").render(
        vars(content),
        today=date.today().isoformat(),
        names=names,
        order=order,
        drawn=order[:MOST_TAGS],
        overall=overall,
        top=float(np.nanmax([overall.value, overall.high], initial=0.01)),
        sections=[_section(own, parts, order[:MOST_TAGS]) for own, parts in zip(content.splits, by_part, strict=True)],
        findings=found[:MOST_FINDINGS],
        n_found=len(found),
        n_tested=n_tested,
        is_checked=not np.isnan(overall.low).any(),
        has_beliefs=any(np.isnan(own.low).any() for parts in by_part for own in parts.values()),
        pairs=together[:MOST_PAIRS],
        tables={name: _csv(table) for name, table in tables.items() if len(table)},
    )
    return UNWRITABLE.sub("\ufffd", page)


def _contrasts(split: Split) -> list[Contrast]:
    """Of periods: the later half against the earlier, and the last against all before. Else each against the rest."""
    names = [name for name in split.parts if name != BLANK]

    def contrast(some: list[str], others: list[str]) -> Contrast:
        def span(own: list[str]) -> str:
            return own[0] if len(own) == 1 else f"{own[0]} to {own[-1]}" if split.is_period else "the others"

        rows = [np.sort(np.concatenate([split.parts[name] for name in own])) for own in (some, others)]
        return Contrast(split.name, span(some), rows[0], span(others), rows[1])

    if len(names) < 2:
        return []
    if not split.is_period:
        compared = _largest(split, names, 1 if len(names) == 2 else MOST_PARTS)
        return [contrast([name], [own for own in names if own != name]) for name in compared]
    before = np.cumsum([len(split.parts[name]) for name in names])
    half = int(np.abs(before[:-1] - before[-1] / 2).argmin()) + 1
    return [contrast(names[cut:], names[:cut]) for cut in sorted({half, len(names) - 1})]


def _largest(split: Split, names: list[str], n: int) -> list[str]:
    """The n of these parts that have the most items, in the split's order."""
    largest = sorted(names, key=lambda name: -len(split.parts[name]))[:n]
    return [name for name in names if name in largest]


def _section(split: Split, parts: dict[str, Share], tags: list[int]) -> dict[str, Any]:
    parts = {name: own for name, own in parts.items() if name != BLANK or not split.is_period}
    about: dict[str, Any] = {"name": split.name, "dates": split.dates, "warning": split.warning}
    if not split.is_period or len(parts) < 3:
        shown = {name: parts[name] for name in _largest(split, list(parts), MOST_PARTS)}
        return about | {"parts": shown, "n_parts": len(parts), "trends": None}
    places = _places(list(parts))
    return about | {"parts": parts, "trends": {tag: _trend(list(parts.values()), places, tag) for tag in tags}}


def _places(periods: list[str]) -> np.ndarray:
    """Along the picture. Periods with no item keep their room."""
    pairs = [
        (int(name[:4]), int(name[5:].lstrip("QW") or 1), {"Q": 4, "W": 52.2}.get(name[5:6], 12)) for name in periods
    ]
    years = np.array([year + (part - 1) / in_a_year for year, part, in_a_year in pairs])
    return 3 + (WIDTH - 6) * (years - years[0]) / (years[-1] - years[0])


def _trend(parts: list[Share], places: np.ndarray, tag: int) -> dict[str, Any]:
    value, low, high = (np.array([getattr(own, name)[tag] for own in parts]) for name in ("value", "low", "high"))
    highest = max(value.max(), np.nanmedian(high) if np.isfinite(high).any() else 0)
    top = next(own for own in (0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1.0) if own >= min(1.1 * highest, 1))
    value, low, high = (HEIGHT * (1 - own.clip(max=top) / top) for own in (value, low, high))
    return {
        "top": top,
        "points": [
            dict(zip(("x", "y", "low", "high"), own, strict=True))
            for own in np.column_stack([places, value, low, high]).round(1).tolist()
        ],
    }


def _table(names: list[str], by: str, parts: dict[str, Share]) -> pd.DataFrame:
    def rows(part: str, own: Share) -> pd.DataFrame:
        table = pd.DataFrame(
            {
                "tag": names,
                "share": own.value,
                "low": own.low,
                "high": own.high,
                "items": own.n_items,
                "basis": own.basis,
            }
        )
        if by:
            table.insert(1, f"{by} (item)" if by in table else by, part)
        return table

    return pd.concat([rows(*own) for own in parts.items()]).sort_index(kind="stable")


def _csv(table: pd.DataFrame) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        write_table(table.round(4), path := Path(folder, "table.csv"))
        return path.read_bytes()


def _percent(share: float, is_fine: bool = False) -> str:
    return f"{share:.1%}" if is_fine or 0 < share < 0.0995 else f"{share:.0%}"
