"""The entries of a list of tags, whether it is a table, JSON, an outline, or any of those pasted from a chat."""

import csv
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from b2m_torch.errors import InputError, listed, note
from b2m_torch.io.cell_kinds import has_names_over_values
from b2m_torch.io.cells import read_cells
from b2m_torch.io.files import ReadOptions, format_suffix, open_text
from b2m_torch.io.headers import NoSuchColumn
from b2m_torch.io.table import SPREADSHEET_ERROR, SPREADSHEET_ERRORS, as_text, column_key, folded, refuse_cells

HEADINGS = ("tag", "tags", "label", "labels")  # which are no tags even atop a single column
NAMES = (
    *HEADINGS[:2], "name", *HEADINGS[2:], "tagname", "labelname", "category", "class", "categoryname", "classname",
    "preflabel", "displayname", "title", "topic", "theme", "intent", "term", "code", "text", "value",
)  # fmt: skip
DESCRIPTIONS = ("description", "definition", "meaning", "desc", "explanation", "scopenote", "guidelines", "notes")
GROUPS = ("group", "groups", "groupname", "taggroup")
PARENTS = ("parent", "parents", "parenttag", "parentname", "parentlabel", "parentcategory", "parentid", "broader")
IDS = ("id", "uri", "notation")
CHILDREN = ("children", "subtags", "subcategories", "narrower", "id2label", "tags", "labels", "categories", "choices")
LEVEL = re.compile(r"(?:level|tier|l)\d|(?:main|sub)*(?:category|topic|theme|tag|code|label)(?:level)?\d?")
FENCE = re.compile(r"(?ms)^\s*(?:```|~~~)[\w-]*[ \t]*\n(.*?)(?:^\s*(?:```|~~~)|\Z)")
BULLET = re.compile(r"(?:[-*+•–]|\d{1,3}[.)]) +(?:\[[ xX]\] +)?")
STRESSED = re.compile(r"(?:\*\*|`)+(.+?):?(?:\*\*|`)+(?:\s*[-–—:=]?\s*(.*))?")


class Entry(NamedTuple):
    name: str
    description: str = ""
    group: str = ""
    parent: str = ""


def entries_in(path: Path, options: ReadOptions) -> list[Entry]:
    if (suffix := format_suffix(path)) not in (".xlsx", ".parquet", ".jsonl", ".ndjson"):
        with open_text(path, options.encoding) as text:
            content = text.read()
        if suffix == ".json" or FENCE.search(content) or content.lstrip().startswith("|"):
            return entries_of_text(content, is_json=suffix == ".json")
        lines = [line for line in content.splitlines() if line.strip(" \t,;")]
        rows = [list(map(_key, re.split(r"[,;\t|]", line.replace('"', "")))) for line in lines]
        is_table = suffix in (".csv", ".tsv", ".tab") and bool(rows)
        if not any(map(_is_header, rows[: 10 if is_table else 3])) and not (is_table and min(map(len, rows)) > 1):
            cells = [
                next(csv.reader([line], delimiter="\0"))[0] for line in lines[is_table and rows[0][0] in HEADINGS :]
            ]
            return list(map(Entry, cells)) if is_table else entries_of_text(content)
    for name in (*NAMES, "level1", "tier1", "l1", "maincategory"):
        with suppress(NoSuchColumn):
            return _of_table(read_cells(path, options, name))
    cells = read_cells(path, replace(options, header=False))
    first, *below = cells.to_numpy().tolist()
    is_header = _is_header(list(map(_key, first))) or has_names_over_values(first, below)
    return _of_table(cells[1:].set_axis(first, axis=1) if is_header and len(set(first)) == len(first) else cells)


def entries_of_text(text: str, *, is_json: bool = False) -> list[Entry]:
    """Where there is a code fence, only what it holds."""
    text = "\n".join(FENCE.findall(text)) or text
    try:
        if isinstance(value := json.loads(text), list | dict):
            return _of_json(value)
    except (json.JSONDecodeError, RecursionError) as error:
        if is_json or re.match(r'\s*(\{|\[\s*["{])', text):
            raise InputError(f"The list is cut off or is not JSON ({error}).") from None
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if table := [line.strip("|") for line in lines if line.startswith("|") and line.strip("|:- ")]:  # Markdown's
        return _of_rows([[cell.strip(" *`") for cell in line.split("|")] for line in table])
    for separator in "\t;," * (len(lines) > 1):
        if _is_header(list(map(_key, (rows := list(csv.reader(lines, delimiter=separator)))[0]))):
            return _of_rows(rows)
    return list(_of_outline(text.splitlines()))


def _key(name: str) -> str:
    """A vocabulary's prefix and a language do not count, as in `skos:prefLabel@en` and `label_en`."""
    return column_key(re.sub(r"^\w+:|[_ @.-]\(?(?!id|no|nr)[a-z]{2}(?:[-_][A-Z]{2})?\)?$", "", str(name)))


def _is_header(keys: list[str]) -> bool:
    known = [key for key in keys if key in (*NAMES, *DESCRIPTIONS, *GROUPS, *PARENTS, *IDS) or LEVEL.fullmatch(key)]
    return len(keys) > 1 and (len(known) > 1 or bool(set(keys) & set(NAMES[:9])))


def _of_outline(lines: list[str]) -> Iterator[Entry]:
    """A tag on each line, under the one that is indented less. [mood] starts a group, up to the next blank line.

    Beside a list with bullets, what is no part of it is a title or a remark.
    """
    has_bullets, group, above = sum(bool(BULLET.match(line.strip())) for line in lines) > 1, "", list[tuple[int, str]]()
    texts = [
        BULLET.sub("", line.strip(), 1) if has_bullets and BULLET.match(line.strip()) else line.strip()
        for line in lines
    ]
    indents = [len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip()) for line in lines]
    is_kept = [
        bool(text) and not re.match(r"#+ |---+$", text) and (not has_bullets or text != line.strip() or indent < below)
        for line, text, indent, below in zip(lines, texts, indents, [*indents[1:], 0], strict=True)
    ]
    joint = _joint([text for text, kept in zip(texts, is_kept, strict=True) if kept])
    for text, indent, kept in zip(texts, indents, is_kept, strict=True):
        if not text or re.fullmatch(r"\[[^\[\]]+\]", text):
            group = text[1:-1]
        elif kept:
            stressed = STRESSED.fullmatch(text)
            name, description = stressed.groups("") if stressed else [*re.split(joint, text, maxsplit=1), ""][:2]
            above = [level for level in above if level[0] <= indent - 2]  # one space is a slip
            if (name := name.removesuffix(":")) != text and column_key(name) in HEADINGS and not description:
                continue
            yield Entry(name, description, group, above[-1][1] if above else "")
            above.append((indent, name))


def _joint(lines: list[str]) -> str:
    """What parts a name from its description. A colon or a dash may be part of a name, as in `type: bug`."""
    pairs = [pair for line in lines if len(pair := re.split(r": | [-–—] ", line, maxsplit=1)) > 1]
    is_described = 2 * len(pairs) > len(lines) and len({name for name, _ in pairs}) == len(pairs)
    return r"\s=\s|\t" + r"|: | [-–—] " * (
        is_described and sum(len(text.split()) for _, text in pairs) >= 2 * len(pairs)
    )


def _of_json(value: Any, parent: str = "") -> list[Entry]:
    """Names; objects with a name; names with their descriptions or children; or numbers and names, either way round."""
    if isinstance(value, list):
        key = next(iter(_column([key for own in value if isinstance(own, dict) for key in own], NAMES)), "name")
        rows = [own if isinstance(own, dict) else {key: own} for own in value]
        flat = [{key: as_text(cell) for key, cell in row.items() if not isinstance(cell, list | dict)} for row in rows]
        if not all(flat):
            raise InputError(f"It is not clear which part of {as_text(value)[:60]} has the tags.")
        entries = _of_table(pd.DataFrame(flat).fillna("")) if flat else []
        return [
            each
            for entry, row in zip(entries, rows, strict=True)
            for each in (entry._replace(parent=entry.parent or parent), *_of_json(_children(row) or [], entry.name))
        ]
    if _children(value) and not parent:
        return _of_json(_children(value))
    if value and all(isinstance(name, str) and key.isdecimal() for key, name in value.items()) and "0" in value:
        return [Entry(value[key], parent=parent) for key in sorted(value, key=int)]
    entries = []
    for name, about in value.items():
        if isinstance(about, dict) and set(map(column_key, about)) & {*DESCRIPTIONS, *GROUPS, *PARENTS, "children"}:
            entries += _of_json([{"tag": name} | about], parent)
        else:
            entries.append(Entry(name, about if isinstance(about, str) else "", parent=parent))
            entries += _of_json(about, name) if isinstance(about, list | dict) else []
    return entries


def _children(row: dict[str, Any]) -> Any:
    return next((row[key] for key in _column(list(row), CHILDREN) if isinstance(row[key], list | dict)), None)


def _column(names: list[str], keys: tuple[str, ...]) -> list[str]:
    """Those that are among the keys, the best first."""
    return [name for key in keys for name in names if _key(name) == key]


def _of_rows(rows: list[list[str]]) -> list[Entry]:
    head, width = rows[0], len(rows[0])
    if odd := [row for row in rows if any(row[width:])]:
        raise InputError(f"The row of {odd[0][0]!r} has {len(odd[0])} cells, but the first has {width}.")
    return _of_table(
        pd.DataFrame([[cell.strip() for cell in (row + [""] * width)[:width]] for row in rows[1:]], columns=head)
    )


def _of_table(cells: pd.DataFrame) -> list[Entry]:
    def column(keys: tuple[str, ...], others: list[str] | None = None) -> str | None:
        return next(iter(_column(list(cells), keys) or others or ()), None)

    levels = [name for name in cells if LEVEL.fullmatch(column_key(name))]
    if len(levels) > 1 and any(re.search(r"sub|\d", column_key(name)) for name in levels):
        levels.sort(key=lambda name: (name.lower().count("sub"), re.findall(r"\d", name)))
        return _of_levels(cells[levels], cells.get(column(DESCRIPTIONS), [""] * len(cells)))
    group, parent, ids = column(GROUPS), column(PARENTS), column((*IDS[:2], "code"))
    worded = [name for name in cells if name != ids and _key(name) not in IDS]
    names = column(NAMES, worded or list(cells))
    others = [name for name in cells if name not in (names, group, parent, ids)]
    used = names, column(DESCRIPTIONS, others if cells.shape[1] == 2 else []), group, parent
    if unused := [name for name in cells if name not in used]:
        note(f"The tags are in {names!r}, and these columns are not used: {listed(unused)}.")
    refuse_cells(cells[names], cells[names].isin(SPREADSHEET_ERRORS), SPREADSHEET_ERROR)
    by_id = dict(zip(cells[ids], cells[names], strict=True)) if ids else {}
    entries = map(Entry._make, zip(*(cells[name] if name else [""] * len(cells) for name in used), strict=True))
    return [
        own._replace(name=re.sub(r"^<(\w+:\S+)>$", r"\1", own.name), parent=by_id.get(own.parent, own.parent))
        for own in entries
    ]


def _of_levels(levels: pd.DataFrame, descriptions: Any) -> list[Entry]:
    """A column for each level. A blank to the left of a name stands for the one above it."""
    found, last = dict[tuple[str, str], str](), [""] * levels.shape[1]
    spellings: dict[str, str] = {}
    for cells, description in zip(levels.to_numpy().tolist(), descriptions, strict=True):
        row = [spellings.setdefault(folded(name), name) for name in cells]
        depth = max((place + 1 for place, name in enumerate(row) if name), default=0)
        last[:depth] = [name or above for name, above in zip(row[:depth], last, strict=False)]
        steps = list(pairwise(["", *filter(None, last[:depth])]))
        found |= {step: found.get(step, "") for step in steps} | dict.fromkeys(steps[-1:], description)
    return [Entry(name, description, parent=parent) for (parent, name), description in found.items()]
