"""Dense and sparse ARFF, and the two ways in which it names its labels: MEKA's `-C` and Mulan's XML file."""

import re
from array import array
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
from scipy import sparse

from b2m_torch._utils.limits import check_size
from b2m_torch.errors import InputError, note
from b2m_torch.io.files import open_bytes, open_text, without_compression
from b2m_torch.io.table import TEXT, YES_NO, Table

ATTRIBUTE = re.compile(
    r"""@attribute\s+('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^\s{'"][^\s{]*)"""
    r"\s*(?:\{(.*)\}|(numeric|real|integer|string|date)\b[^%]*)\s*(?:%.*)?",
    re.IGNORECASE,
)
VALUE = r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+"|[^\s,'"{}%][^\s,'"{}]*+"""
ROW = re.compile(
    rf"(?:\{{(?P<sparse>(?:{VALUE}|[\s,])*+)\}}|(?P<dense>(?:{VALUE}|[\s,])*+))"
    r"(?P<weight>\s*,?\s*\{\s*[\d.eE+-]+\s*\})?\s*(?:%.*)?"
)
VALUES = re.compile(rf"({VALUE})|,(?=\s*(?:,|$))|^(?=,)")  # nothing between two commas is a missing value
ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|([0-7]{1,3})|(.))")

Lines = Iterator[tuple[int, str]]
Attributes = dict[str, str | list[str]]  # name: "number", "text" or the nominal values


def read_arff(path: Path, encoding: str | None) -> tuple[Table, str]:
    """The columns, with rows numbered by their line, and the name of the relation."""
    with open_text(path, encoding) as text:
        stripped = enumerate(map(str.strip, text), start=1)
        lines = ((number, line) for number, line in stripped if line and not line.startswith("%"))
        relation, attributes = _read_header(lines)
        return _read_rows(lines, attributes), relation


def declared_labels(path: Path, relation: str, names: list[str]) -> list[str] | None:
    """The label columns according to the relation's name or the XML file, or None if neither says."""
    by_count, by_name = None, _labels_in_xml(path)
    if meka := re.search(r"(?:^|[\s:'\"])-[Cc]\s+(-?\d+)", relation):
        count = int(meka[1])
        by_name = by_name if by_name and set(by_name) <= set(names) else None  # else it is another set's file
        is_possible = 0 < abs(count) < len(names)
        if not is_possible and not by_name:
            raise InputError(f"The relation says -C {count}, but there are {len(names)} attributes.")
        by_count = names[:count] if count > 0 else names[count:]
    if by_count and by_name and set(by_count) != set(by_name):
        note("The relation's -C option and the XML file name other labels. The XML file's are taken.")
    return by_name or by_count


def _labels_in_xml(path: Path) -> list[str] | None:
    xml = _find_xml(path)
    if xml is None:
        return None
    try:
        with open_bytes(xml) as stream:
            nodes = ElementTree.parse(stream).iterfind(".//{*}label")
    except (ElementTree.ParseError, InputError) as error:
        raise InputError(f"Its label file {xml.name} cannot be read: {error}") from None
    return [node.get("name", "") for node in nodes] or None


def _find_xml(path: Path) -> Path | None:
    """For birds-train-2.arff, the first of birds-train-2.xml, birds-train.xml and birds.xml that exists."""
    stem = without_compression(path).stem.lower()
    beside = {without_compression(file).name.lower(): file for file in path.parent.glob("*.[xX][mM][lL]*")}
    ends = [len(stem), *reversed([separator.start() for separator in re.finditer(r"[-_. ]", stem)])]
    return next((beside[name] for end in ends if (name := f"{stem[:end]}.xml") in beside), None)


def _split(line: str, number: int) -> list[str | None] | dict[int, str | None]:
    """A dense row's values, or a sparse row's by column. Commas or white space separate them, and None is missing."""
    if row := ROW.fullmatch(line):
        if row["weight"]:
            note("The rows have weights, which are not used.")
        if row["dense"] is not None:
            body = row["dense"].rstrip().removesuffix(",") if row["weight"] else row["dense"]
            return list(map(_unquoted, VALUES.findall(body)))
        tokens = VALUES.findall(row["sparse"])
        with suppress(ValueError):
            cells = dict(zip(map(int, tokens[::2]), map(_unquoted, tokens[1::2]), strict=True))
            if min(cells, default=0) >= 0:
                return cells
    raise InputError(f"Row {number} is cut off or is not valid ARFF: {line[:40]!r}")


def _unquoted(token: str) -> str | None:
    if token in ("", "?"):
        return None
    return ESCAPE.sub(_unescaped, token[1:-1]) if token[0] in "'\"" else token


def _unescaped(escape: re.Match[str]) -> str:
    hexadecimal, octal, letter = escape.groups()
    if letter:
        return dict(zip("ntrbf", "\n\t\r\b\f", strict=True)).get(letter, letter)
    return chr(int(hexadecimal, 16) if hexadecimal else int(octal, 8))


def _read_header(lines: Lines) -> tuple[str, Attributes]:
    relation = ""
    attributes: Attributes = {}
    for number, line in lines:
        if line.lower().startswith("@data"):
            check_size(features=len(attributes))
            return relation, attributes
        if line.lower().startswith("@relation"):
            relation = line
            continue
        declaration = ATTRIBUTE.fullmatch(line)
        if not declaration:
            raise InputError(f"Row {number} is cut off or is not an ARFF declaration: {line[:40]!r}")
        name, nominals, kind = declaration.groups()
        name = re.sub(r"\\(.)", r"\1", name[1:-1]) if name[0] in "'\"" else name
        if name in attributes:
            raise InputError(f"Row {number} declares {name!r} a second time.")
        if kind:
            attributes[name] = "text" if kind.lower() in ("string", "date") else "number"
        else:
            attributes[name] = [str(value) for value in _split(nominals.strip() or "?", number)]
    raise InputError("There is no @data line. The file is cut off or is not ARFF.")


def _read_rows(lines: Lines, attributes: Attributes) -> Table:
    names = list(attributes)
    nominals = {column: kind for column, kind in enumerate(attributes.values()) if isinstance(kind, list)}
    allowed = {column: set(values) for column, values in nominals.items()}
    yes_no = {column for column, values in nominals.items() if _is_yes_no(values)}
    texts: dict[int, list[str]] = {
        column: [] for column, kind in enumerate(attributes.values()) if kind != "number" and column not in yes_no
    }
    # A sparse row that leaves out a nominal means its first value, which for {YES,NO} is YES.
    left_out = dict.fromkeys(texts, "") | {
        column: values[0] for column, values in nominals.items() if column in texts or YES_NO[values[0].lower()]
    }

    row_numbers, values, columns, row_ends = array("q"), array("d"), array("i"), array("q", [0])
    is_sparse = False
    for number, line in lines:
        row = _split(line, number)
        if isinstance(row, dict):
            if max(row, default=0) >= len(names):
                raise InputError(f"Row {number} uses index {max(row)}, but there are {len(names)} attributes.")
            is_sparse, row = True, left_out | row
        elif len(row) != len(names):
            raise InputError(f"Row {number} has {len(row)} values, but there are {len(names)} attributes.")
        for column, cell in row.items() if isinstance(row, dict) else enumerate(row):
            if cell is not None and column in allowed and cell not in allowed[column]:
                raise InputError(f"Row {number}, column {names[column]!r}: {cell!r} is not among its declared values.")
            if column in texts:
                texts[column].append("?" if cell is None else cell.strip())
                continue
            try:
                value = float("nan") if cell is None else YES_NO[cell.lower()] if column in yes_no else float(cell)
            except ValueError:
                raise InputError(f"Row {number}, column {names[column]!r}: {cell!r} is not a number.") from None
            if value != 0:
                values.append(value)
                columns.append(column)
        row_numbers.append(number)
        row_ends.append(len(values))
        check_size(rows=len(row_numbers))

    return Table(
        names,
        pd.DataFrame({names[column]: cells for column, cells in texts.items()}, index=list(row_numbers), dtype=TEXT),
        numbers=sparse.csr_matrix((values, columns, row_ends), shape=(len(row_numbers), len(names))),
        number_positions={name: column for column, name in enumerate(names) if column not in texts},
        categories={names[column]: nominals[column] for column in texts if column in nominals},
        is_sparse=is_sparse,
    )


def _is_yes_no(values: list[str]) -> bool:
    meanings = [YES_NO.get(value.lower()) for value in values]
    return meanings in ([0], [1], [0, 1], [1, 0])
