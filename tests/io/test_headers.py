"""The first row is the header, unless it is plainly of the same kind as those below."""

from pathlib import Path

import pandas as pd
import pytest
from problems import TAGS, tickets

from b2m_torch import LabellingProject, Tagger, load
from b2m_torch.io.tag_lists import read_tag_list
from b2m_torch.items.sources import read_source

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
POOL, TRUTH = tickets(40)
TEXTS, ROWS = POOL["text"].tolist(), range(40)
TIMES = [f"2025-03-{row % 28 + 1:02} 10:{row:02}:00" for row in ROWS]
CODES = [f"k{row * 7919:x}zq{row}" for row in ROWS]
NAMES = [f"Anna Qz{chr(97 + row // 26)}{chr(97 + row % 26)}" for row in ROWS]
ASKED = "Please describe your last order"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(columns, name, header=True):
    table = pd.DataFrame(columns)
    if name.endswith(".xlsx"):
        table.to_excel(name, index=False, header=header)
    else:
        table.to_csv(name, index=False, header=header, sep=";" if "semicolons" in name else ",")
    return name


WITH_HEADER = [
    {"#": CODES, "What went wrong?": TEXTS, "Start Date (UTC)": TIMES, "Submit Date (UTC)": TIMES, "Network ID": CODES},
    {"Timestamp": [f"2025/03/04 9:{row:02}:11 AM GMT+1" for row in ROWS], ASKED: TEXTS},
    {"타임스탬프": [f"2024. 5. 3. 오후 2:{row:02}:09" for row in ROWS], "Your last order with us": TEXTS},
    {"Your name": NAMES, "Anything else we should know": TEXTS},
    {"Product that you bought": ["Lamp", "Desk"] * 20, "What did you think of it?": TEXTS},
    {"Product": ["Lamp", "Desk"] * 20, "Reason for the return": TEXTS},
    {"What you liked most": TEXTS, "What could be better?": TEXTS[::-1]},
    {"Overall rating of service": [1, 2, 3, 4, 5] * 8, "Reason for that rating": TEXTS},
    {ASKED: TEXTS},
]


@pytest.mark.parametrize("name", ["pool.csv", "semicolons.csv", "pool.xlsx"])
@pytest.mark.parametrize("columns", WITH_HEADER, ids=lambda columns: next(iter(columns)))
def test_long_names_are_names(columns, name):
    table = read_source(saved(columns, name))
    assert (table.names, len(table.cells)) == (list(columns), 40)


@pytest.mark.parametrize(
    "columns",
    [[TEXTS], [TIMES, TEXTS], [ROWS, TEXTS], [TEXTS, ["bug", "billing"] * 20], [NAMES, TEXTS], [TEXTS, TEXTS[::-1]]],
)
def test_a_first_row_like_the_others_is_an_item(columns):
    assert len(read_source(saved(dict(enumerate(columns)), "pool.csv", header=False)).cells) == 40


@pytest.mark.parametrize("first", ["ResponseID", "Antwort-ID"])
def test_the_older_layout_of_qualtrics(first):
    columns = {
        "V1": [first, *(f"R_{code}" for code in CODES)],
        "V2": ["ResponseSet", *["Default Response Set"] * 40],
        "V3": ["Name", *["Anonymous"] * 40],
        "V6": ["IPAddress", *(f"192.0.2.{row}" for row in ROWS)],
        "V8": ["StartDate", *TIMES],
        "V10": ["Finished", *[1, 0] * 20],
        "Q1": ["What went wrong with your order?", *TEXTS],
    }
    with pytest.warns(UserWarning, match="learns from 'Q1', and ids come from 'V1'"):
        project = LabellingProject.create("p", saved(columns, "pool.csv"), labels=TAGS)
    assert project.status()["pool"] == 40


@pytest.mark.parametrize("name", ["tags.csv", "semicolons.csv", "tags.xlsx"])
@pytest.mark.parametrize("heading", ["label_en", "skos:prefLabel@de", "Bezeichnung"])
def test_a_vocabularys_header_is_no_tag(heading, name):
    columns = {"uri": [f"https://example.test/{row}" for row in range(4)], "notation": [11, 12, 21, 22], heading: TAGS}
    assert read_tag_list(Path(saved(columns, name))).names == TAGS


@pytest.mark.parametrize("header", [True, False])
def test_a_blank_record_in_a_single_column_keeps_its_row(header, b2m):
    Tagger(TAGS).fit(TEXTS, list(TRUTH.values())).save("tagger.pt")
    texts = [TEXTS[0], "", *TEXTS[1:4]]
    Path("new.csv").write_text(Path(saved({"text": texts}, "new.csv", header)).read_text() + "\n \n")
    assert b2m("predict tagger.pt new.csv --out out.csv")[0] == 0
    tags = pd.read_csv("out.csv")["tags"].tolist()
    assert tags == ["; ".join(own) or "none" for own in load("tagger.pt").predict(texts)]
