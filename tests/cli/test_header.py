"""Each command that reads new items can be told whether their first row has names."""

import json
from pathlib import Path

import pandas as pd
import pytest
from problems import TAGS, tickets

from b2m_torch import LabellingProject

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")


def test_a_first_row_that_looks_like_a_name_is_an_item_if_the_command_is_told_so(b2m):
    items, truth = tickets(40)
    project = LabellingProject.create("p", items, labels=TAGS)
    project.teach(truth)
    Path("new.csv").write_text("\n".join(["text", *items["text"][:9]]))

    for flag, n_rows in (("--header", 9), ("--no-header", 10)):
        assert b2m(f"predict p new.csv --out tagged.csv {flag}")[0] == 0
        assert len(pd.read_csv("tagged.csv")) == n_rows
    assert json.loads(b2m("compare p p new.csv --json --no-header")[1])["items"] == 10
    assert b2m("drift p new.csv --header")[0] == 1  # it needs ten items
    assert b2m("drift p new.csv --no-header")[0] == 0
    assert b2m(f"passages p new.csv --tag {TAGS[0]} --out passages.csv --no-header")[0] == 0
    assert pd.read_csv("passages.csv")["text"][0] == "text"

    Path("other.csv").write_text("\n".join(["text", *items["text"][:9] + " again"]))
    assert b2m("check p other.csv --out checks.csv --precision 0.5 --no-header")[0] == 0
    texts = pd.read_csv("checks.csv", index_col="item_id")["text"]
    assert texts.iloc[0] == Path("other.csv").read_text().split("\n")[texts.index[0] - 1]
