"""From the rows of a delimited file or a workbook to named columns: the title, the header and repeated names."""

from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, islice

import pandas as pd

from b2m_torch._utils.limits import check_size
from b2m_torch.errors import InputError, how, listed, note
from b2m_torch.io.cell_kinds import has_names_over_values, is_like_the_rest
from b2m_torch.io.column_names import TEXT_NAMES
from b2m_torch.io.files import ReadOptions, first_part, in_parts
from b2m_torch.io.surveys import RESPONSE_IDS, Row, with_one_header
from b2m_torch.io.table import LABEL_NAMES, TEXT, column_key

SAMPLE_ROWS = 100  # how many rows decide the separator and the header
CHUNK_ROWS = 10_000  # how many rows are held as Python strings at a time
BLANK_RECORD = [""]  # in a single column, a pair of quotation marks is a row; an empty line is none
KNOWN_NAMES = ("id", "itemid", "image", *RESPONSE_IDS, *TEXT_NAMES, *LABEL_NAMES)


class NoSuchColumn(InputError):
    pass


def frames_of(
    rows: Iterable[Row], options: ReadOptions, key: str | None, *, pad: bool = False
) -> Iterator[pd.DataFrame]:
    """Find the header among the rows of a grid. `pad` is for formats that do not store a row's last empty cells."""
    rows = (row for row in rows if any(row[1]) or (row[1] == BLANK_RECORD and not pad))
    top = list(first_part(rows, SAMPLE_ROWS, _n_characters))
    sample = [row for row in top if any(row[1])]
    if not sample:
        raise InputError("The file is empty.")
    sample, joined = with_one_header(sample)
    if key:
        sample = _from_key(sample, key)
    elif options.header is not False:
        sample = _without_title(sample)
    first = sample[0][1]
    has_header = bool(key) or _is_header(first, [cells for _, cells in sample[1:] if cells != first], options)
    if not has_header and options.header is None:
        advice = how(" If not, pass --header.", "")  # the page has shown the columns, and a control for this
        note(f"The first row looks like data, so the columns are column_1, column_2 and so on.{advice}")
    width = max(len(cells) for _, cells in sample) if pad else len(first)
    blanks = [row for row in top if not any(row[1]) and (row[0] > sample[0][0] or not has_header)]
    body = (row for row in chain(sorted(sample + blanks), rows) if any(row[1]) or width == 1)
    body = (row for row in body if not (has_header and row[1] == first))  # files that were joined repeat their header
    names = (first + [""] * width)[:width] if has_header else [""] * width
    shortest = 0 if pad or key else _filled_width(first) if has_header else width

    for part in in_parts(body, options.part_rows, _n_characters):
        chunks = [pd.DataFrame(columns=range(width), dtype=TEXT)]
        while chunk := dict(islice(part, CHUNK_ROWS)):
            for number, cells in chunk.items():
                if len(cells) < shortest or any(cells[width:]):
                    raise InputError(f"Row {number} has {len(cells)} cells, but row {sample[0][0]} has {width}.")
                cells[width:] = []
                cells += [""] * (width - len(cells))
            chunks.append(pd.DataFrame(list(chunk.values()), index=list(chunk), dtype=TEXT))
            check_size(rows=(len(chunks) - 2) * CHUNK_ROWS + len(chunk))
        frame = pd.concat(chunks)
        used = [column for column, name in enumerate(names) if name or (frame[column] != "").any()]
        frame = named_frame(frame[used], [names[column] or f"column_{column + 1}" for column in used])
        frame.attrs |= {"has_header": has_header, "repeated": set(frame.attrs.get("repeated", ())) - joined}
        yield frame


def _n_characters(row: Row) -> int:
    return sum(map(len, row[1]))


def has_key(cells: Iterable[object], key: str) -> bool:
    return column_key(key) in map(column_key, cells)


def _from_key(rows: list[Row], key: str) -> list[Row]:
    if not (from_header := list(dropwhile(lambda row: not has_key(row[1], key), rows))):
        first_row = f" The first row has {listed([cell[:40] for cell in rows[0][1]])}." if rows else ""
        raise NoSuchColumn(f"There is no column {key}.{first_row}")
    return from_header


def _filled_width(cells: list[str]) -> int:
    return max(position for position, cell in enumerate(cells, start=1) if cell)


def _without_title(rows: list[Row]) -> list[Row]:
    """A title fills at most half as many cells as the fullest row does, and stops short of the last column."""
    fullest = max((cells for _, cells in rows), key=lambda cells: sum(map(bool, cells)))
    start = next(
        position
        for position, (_, cells) in enumerate(rows)
        if 2 * sum(map(bool, cells)) > sum(map(bool, fullest))
        or (len(cells) == len(fullest) and _filled_width(cells) >= _filled_width(fullest))
    )
    if start:
        note(f"What stands above row {rows[start][0]} is taken as a title and left out.")
    return rows[start:]


def named_frame(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Columns with one name are joined by semicolons, as Jira writes each label in a column of its own."""
    if len(set(names)) == len(names):
        return frame.set_axis(names, axis=1)
    places = pd.Series(range(len(names))).groupby(names, sort=False).indices
    joined = {
        name: ["; ".join(filter(None, row)) for row in frame.iloc[:, at].to_numpy()] for name, at in places.items()
    }
    result = pd.DataFrame(joined, frame.index, list(dict.fromkeys(names)), dtype=TEXT)
    result.attrs["repeated"] = [name for name, at in places.items() if len(at) > 1]
    return result


def is_named(cells: Iterable[object], options: ReadOptions) -> bool:
    """Whether the row has a column that the user has named."""
    return not set(map(column_key, cells)).isdisjoint(map(column_key, options.named))


def _is_header(first: list[str], below: list[list[str]], options: ReadOptions) -> bool:
    """It is, unless it is plainly of the same kind as the rows below."""
    if (said := options.header) is not None or is_named(first, options):
        return said is not False
    counted = [cell for cell in first if cell.isdecimal()]
    if len(counted) > 2 and counted == [str(number) for number in range(len(counted))]:
        return True  # the names that pandas gives to the columns of an array
    has_known_name = any(column_key(cell) in KNOWN_NAMES for cell in first)
    if has_known_name or has_names_over_values(first, below) or first[:2] == ["V1", "V2"]:
        return True
    if is_like_the_rest(first, below):
        return False
    if len(first) == 1:
        advice = how(" If it is an item, pass --no-header.", "")
        note(f"The first row, {first[0][:40]!r}, is taken as the column's name.{advice}")
    return True
