"""The tags that a user names, with their descriptions, groups and parents: in a call, in a file, or typed."""

import csv
import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from b2m_torch._utils.limits import check_size
from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import InputError, listed, note, unknown_name
from b2m_torch.io.cells import read_cells
from b2m_torch.io.files import ReadOptions, format_suffix, open_text, reading
from b2m_torch.io.headers import NoSuchColumn
from b2m_torch.io.table import SPREADSHEET_ERROR, SPREADSHEET_ERRORS, as_text, column_key, folded, refuse_cells
from b2m_torch.io.tag_cells import STRONG, tag_key

NAME_COLUMNS = ("tag", "tags", "name", "label", "labels", "tagname", "labelname", "category", "class")
TEXT_COLUMNS = ("description", "definition", "meaning", "desc", "explanation")
GROUP_COLUMNS, PARENT_COLUMNS = ("group", "groups", "groupname", "taggroup"), ("parent", "parents", "parenttag")
NO_TAGS = Scheme({})

Tags = str | PathLike[str] | Iterable[str] | Scheme
Groups = Mapping[str, str | Iterable[str]]
Entry = tuple[str, str, str, str]  # a tag's name, description, group and parent, of which all but the first may be ''


def scheme_of(
    tags: Tags, groups: Groups | None = None, parents: Mapping[str, str] | None = None, *, known: Scheme = NO_TAGS
) -> Scheme:
    """A checked scheme of the `known` tags and these: names, a dictionary of descriptions, or a tag list's path."""
    if not isinstance(groups, Mapping | None) or not isinstance(parents, Mapping | None):
        raise InputError("groups must be a dictionary from names to lists of tags, and parents one from tags to tags.")
    new = read_tag_list(Path(tags)) if isinstance(tags, PathLike) else tags
    new = new if isinstance(new, Scheme) else Scheme(described_tags(new))
    joined: dict[str, list[str]] = {}
    for group, names in [*known.groups.items(), *new.groups.items(), *(groups or {}).items()]:
        group = next((other for other in joined if folded(other) == folded(str(group))), one_line(group))
        joined.setdefault(group, []).extend(_names(names))
    descriptions = known.descriptions | described_tags(new.descriptions, known.names)
    return checked(
        Scheme(descriptions, joined, known.parents | new.parents | dict(parents or {}), known.aliases | new.aliases)
    )


def checked(scheme: Scheme) -> Scheme:
    """With groups and parents spelled as the tags are, once they are found to be possible."""
    groups, group_of = (
        {group: list(dict.fromkeys(spelled(scheme, names))) for group, names in scheme.groups.items()},
        dict[str, str](),
    )
    for group, names in groups.items():
        if len(names) < 2 or not group:
            raise InputError(f"A group needs a name and at least two tags, but {group!r} has {len(names)}.")
        if twice := [name for name in names if group_of.setdefault(name, group) != group]:
            raise InputError(f"{twice[0]!r} cannot be in two groups, {group_of[twice[0]]!r} and {group!r}.")
    parents = zip(spelled(scheme, scheme.parents), spelled(scheme, scheme.parents.values()), strict=True)
    scheme = replace(scheme, groups=groups, parents=dict(parents))
    for tag, ancestors in scheme.ancestors.items():
        line = [name for name in (scheme.names[own] for own in (tag, *ancestors)) if name in group_of]
        if len({group_of[name] for name in line}) < len(line):
            raise InputError(f"{listed(line)} go together as tag and parent, so they cannot share a group.")
    return scheme


def spelled(scheme: Scheme, names: Collection[object]) -> list[str]:
    """The tags that these names mean."""
    by_key = {tag_key(name): name for name in scheme.names}
    for name in (name for name in names if tag_key(str(name)) not in by_key):
        raise unknown_name("tag", name, scheme.names)
    return [by_key[tag_key(str(name))] for name in names]


def one_line(value: object) -> str:
    return " ".join(as_text(value).split())


def described_tags(given: str | Iterable[object], existing: Sequence[str] = ()) -> dict[str, str]:
    """Checked names with their descriptions, which only a dictionary has."""
    texts = given if isinstance(given, Mapping) else {}
    by_name = {one_line(name): one_line(text) for name, text in texts.items()}
    return {name: by_name.get(name, "") for name in new_tags(given, existing)}


def _names(given: str | Iterable[object]) -> list[str]:
    """In one string, semicolons or lines separate them or, if it has none, commas."""
    if isinstance(given, str):
        given = re.split(f"[{STRONG}]" if re.search(f"[{STRONG}]", given) else "[,，、،]", given)
    return list(filter(None, map(one_line, given)))


def new_tags(given: str | Iterable[object], existing: Sequence[str] = ()) -> list[str]:
    """Checked names."""
    names = _names(given)
    check_size(labels=len(existing) + len(names))
    seen = {tag_key(name).rstrip("?"): name for name in existing}
    for name in names:
        key = tag_key(name).rstrip("?")
        if key in ("none", "") or ";" in key:
            raise InputError(f"{name!r} cannot be a tag: in a sheet, none, ? and ; have meanings of their own.")
        if key in seen:
            raise InputError(f"The tag {name!r} could not be told from {seen[key]!r}, which is there already.")
        seen[key] = name
    if not names:
        raise InputError("No tags are named. Give them as --labels a,b,c.")
    return names


def typed_tags(text: str) -> Scheme:
    """One on each line, with any description after " = " or a tab. A lone line may list several.

    A line such as [mood] starts a group, which goes on to the next blank line.
    """
    entries, group = [], ""
    for line in map(str.strip, text.splitlines()):
        if not line or re.fullmatch(r"\[[^\[\]]+\]", line):
            group = line[1:-1]
        else:
            name, description, *_ = *re.split(r"\s=\s|\t", line, maxsplit=1), ""
            entries.append((name, description, group, ""))
    if not entries:
        raise InputError("No tags are named. Type one on each line.")
    return scheme_of(entries[0][0] if len(entries) == 1 and not entries[0][1] else _of_entries(entries))


def as_typed(scheme: Scheme) -> str:
    """What `typed_tags` reads."""
    lines, last = [], ""
    for name, description in scheme.descriptions.items():
        if (group := scheme.group_of.get(name, "")) != last:
            lines += ["", f"[{group}]"] if group else [""]
        lines.append(f"{name} = {description}" if description else name)
        last = group
    return "\n".join(lines).strip()


def read_tag_list(path: Path, encoding: str | None = None) -> Scheme:
    """`scheme_of` checks its groups and parents, since they may name tags that a project has already."""
    with reading(path):
        return _of_entries(_entries(path, ReadOptions(encoding)))


def _of_entries(entries: list[Entry]) -> Scheme:
    names = new_tags([entry[0] for entry in entries])  # a dictionary would hide a repeated name
    descriptions, groups, parents = dict[str, str](), dict[str, list[str]](), dict[str, str]()
    for name, (_, description, group, parent) in zip(names, (e for e in entries if one_line(e[0])), strict=True):
        descriptions[name] = one_line(description)
        parents |= {name: parent} if parent else {}
        if group:
            groups.setdefault(group, []).append(name)
    return Scheme(descriptions, groups, parents)


def _entries(path: Path, options: ReadOptions) -> list[Entry]:
    suffix = format_suffix(path)
    if suffix not in (".xlsx", ".parquet", ".jsonl", ".ndjson"):
        with open_text(path, options.encoding) as text:
            content = text.read()
        if suffix == ".json":
            return _from_json(content) or _from_table(read_cells(path, options))
        lines = [line for line in content.splitlines() if line.strip(" \t,;")]
        rows = [list(map(column_key, re.split(r"[,;\t|]", line.replace('"', "")))) for line in lines]
        is_table = suffix in (".csv", ".tsv", ".tab") and bool(rows)
        has_header = any(len(row) > 1 and set(row) & set(NAME_COLUMNS) for row in rows[:10])
        if not has_header and not (is_table and min(map(len, rows)) > 1):
            names = [next(csv.reader([line], delimiter="\0"))[0] if is_table else line for line in lines]
            is_headed = is_table and rows[0][0] in NAME_COLUMNS[:2] + NAME_COLUMNS[3:5]
            return [(name, "", "", "") for name in names[is_headed:]]
    for name in NAME_COLUMNS:
        with suppress(NoSuchColumn):
            return _from_table(read_cells(path, options, name))
    return _from_table(read_cells(path, replace(options, header=False)))


def _from_json(content: str) -> list[Entry]:
    """Of a list of names or an object of descriptions."""
    with suppress(ValueError, TypeError, RecursionError):
        value: Any = json.loads(content)
        if isinstance(value, dict):
            return [(name, as_text(text), "", "") for name, text in value.items()]
        if isinstance(value, list) and all(isinstance(name, str) for name in value):
            return [(name, "", "", "") for name in value]
    return []


def _from_table(cells: pd.DataFrame) -> list[Entry]:
    def column(keys: tuple[str, ...], others: Sequence[str] = ()) -> str | None:
        return next((name for key in keys for name in cells if column_key(name) == key), next(iter(others), None))

    group, parent = column(GROUP_COLUMNS), column(PARENT_COLUMNS)
    names = column(NAME_COLUMNS, list(cells))
    others = [name for name in cells if name not in (names, group, parent)]
    used = names, column(TEXT_COLUMNS, others if cells.shape[1] == 2 else []), group, parent
    if unused := [name for name in cells if name not in used]:
        note(f"The tags are in {names!r}, and these columns are not used: {listed(unused)}.")
    refuse_cells(cells[names], cells[names].isin(SPREADSHEET_ERRORS), SPREADSHEET_ERROR)
    return list(zip(*(cells[name] if name else [""] * len(cells) for name in used), strict=True))
