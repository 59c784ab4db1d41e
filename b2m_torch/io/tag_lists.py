"""The tags that a user names, with their descriptions, groups and parents: in a call, in a file, or typed."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from b2m_torch._utils.limits import check_size
from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import InputError, how, listed, unknown_name
from b2m_torch.io.files import ReadOptions, reading
from b2m_torch.io.table import as_text, folded
from b2m_torch.io.tag_cells import ENCLOSED, STRONG, split_tags, tag_key
from b2m_torch.io.tag_entries import Entry, entries_in, entries_of_text

NO_TAGS = Scheme({})

Tags = str | PathLike[str] | Iterable[str] | Scheme
Groups = Mapping[str, str | Iterable[str]]


def scheme_of(
    tags: Tags, groups: Groups | None = None, parents: Mapping[str, str] | None = None, *, known: Scheme = NO_TAGS
) -> Scheme:
    """A checked scheme of the `known` tags and these: names, a dictionary of descriptions, or a tag list's path."""
    if not isinstance(groups, Mapping | None) or not isinstance(parents, Mapping | None):
        raise InputError("groups must be a dictionary from names to lists of tags, and parents one from tags to tags.")
    new = read_tag_list(Path(tags)) if isinstance(tags, PathLike) else tags
    new = typed_tags(new) if isinstance(new, str) and "\n" in new.strip() and ";" not in new else new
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
        given = split_tags(given, STRONG if re.search(f"[{STRONG}]", re.sub(ENCLOSED, "", given)) else ",，、،")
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
        raise InputError(f"No tags are named. {how('Give them as --labels a,b,c.', 'Write one on each line.')}")
    return names


def typed_tags(text: str) -> Scheme:
    """As `entries_of_text` reads them. A lone line may list several."""
    if not (entries := entries_of_text(text)):
        raise InputError("No tags are named. Type one on each line.")
    return scheme_of(entries[0].name if len(entries) == 1 and not entries[0].description else _of_entries(entries))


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
        return _of_entries(entries_in(path, ReadOptions(encoding)))


def _of_entries(entries: list[Entry]) -> Scheme:
    """Tags of one name under several parents go by their paths, as `Billing > Other`."""
    entries = [entry for entry in entries if one_line(entry.name)]
    n_parents = Counter(name for name, _ in {(tag_key(entry.name), tag_key(entry.parent)) for entry in entries})
    given = [
        f"{own.parent} > {own.name}" if own.parent and n_parents[tag_key(own.name)] > 1 else own.name for own in entries
    ]
    descriptions, groups, parents = dict[str, str](), dict[str, list[str]](), dict[str, str]()
    for name, (_, description, group, parent) in zip(new_tags(given), entries, strict=True):
        descriptions[name] = one_line(description)
        parents |= {name: parent} if parent else {}
        if group:
            groups.setdefault(group, []).append(name)
    return Scheme(descriptions, groups, parents)
