"""Survey tools' exports, whose headers have several rows."""

import re

import pandas as pd

from b2m_torch.io.cell_kinds import has_names_over_values
from b2m_torch.io.table import column_key

Row = tuple[int, list[str]]  # its number in the file, and its cells
RESPONSE_IDS = ("responseid", "respondentid")
# What the tools record of each response. It is shown, but not learned from unless it is named.
RECORDS = re.compile(
    r"status|ipaddr(ess)?|progress|duration\(inseconds\)|finished|recipient\w+|external(data)?reference|responseset"
    r"|location(latitude|longitude|accuracy)|distributionchannel|(user|start)language|collectorid|emailaddress"
    r"|(first|last)?name|customdata\d*|seed|lastpage|token|refurl|referrerurl|responsetype"
)
SIGNS = (*RESPONSE_IDS, "responseset", "lastpage", "networkid", "completiontime")  # of a survey tool


def is_record(name: str, cells: pd.DataFrame) -> bool:
    other_names = cells.attrs.get("other_names") or {}
    own_names = [name, *(other for other, column in other_names.items() if column == name)]
    is_survey = any(_code(other) in SIGNS for other in (*cells, *other_names))
    return is_survey and any(RECORDS.fullmatch(_code(own)) for own in own_names)


def _code(name: str) -> str:
    """LimeSurvey may add a question to it, as in `seed. Seed`."""
    return column_key(name.partition(". ")[0])


def without_question_rows(cells: pd.DataFrame) -> pd.DataFrame:
    """Qualtrics has a row of questions under the names, and in CSV one of import ids. Questions name columns too."""
    top = cells[:2].to_numpy().tolist()
    keys = [list(map(column_key, row)) for row in (cells.columns, *top)]
    has_ids = [any(re.match(r'\{\s*"ImportId"', cell) for cell in row) for row in top]
    is_echo = bool(top) and ("responseid", "responseid") in zip(*keys[:2], strict=True)
    if top and keys[0][:2] == ["v1", "v2"]:  # its older layout has the names in the second row
        is_echo = keys[1][0] == "responseid" or has_names_over_values(top[0], cells[1:100].to_numpy().tolist())
    if cells.shape[1] < 2 or not (n_rows := has_ids.index(True) + 1 if any(has_ids) else int(is_echo)):
        return cells
    cells = cells[n_rows:]
    cells.attrs["other_names"] = dict(zip(top[0], cells.columns, strict=True))
    return cells


def with_one_header(rows: list[Row]) -> tuple[list[Row], set[str]]:
    """SurveyMonkey has each question over the first of its columns, and their options below.

    Columns of ticked options get their question's name, so as to be joined. Those names are given too.
    """
    (number, questions), (_, options) = rows[0], rows[min(1, len(rows) - 1)]
    if column_key(questions[0]) != "respondentid" or options[0]:
        return rows, set()
    padded = questions + [""] * (len(options) - len(questions))
    names, joined = pd.Series(padded).replace("", None).ffill().tolist(), set()
    for place, option in enumerate(options):
        said = {cell for _, cells in rows[2:] for cell in cells[place : place + 1] if cell}
        if option and said <= {option} and not option.endswith(("Response", "specify)")):
            joined.add(names[place])
        elif option and not option.endswith("Response"):
            names[place] = f"{names[place]} - {option}"
    return [(number, names), *rows[2:]], joined
