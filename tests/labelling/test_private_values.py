"""A report is passed on, so it names nobody unasked, and never says how to reach someone."""

import base64
import re
from pathlib import Path

import pytest
from problems import TAGS, tickets

from b2m_torch import LabellingProject

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")


def test_a_split_by_private_values_has_numbers_in_their_place_in_the_page_and_its_tables():
    items, truth = tickets(60)
    private = {
        "from": ["Ann <ann@example.test>", "bob@example.test"] * 30,
        "customer": [f"Quill {letter}" for letter in "ABCDEFGHIJKL"] * 5,
        "phone": ["+44 20 7946 0001", "+44 20 7946 0002"] * 30,
        "contract": [str(5550000000 + n) for n in range(60)],
        "lives at": [f"{n} Larch Road" for n in range(60)],
    }
    plain = {"agent": ["Carla", "Dmitri"] * 30, "channel": ["mail"] * 57 + ["pigeon"] * 3}
    project = LabellingProject.create("p", items.assign(**private, **plain), labels=TAGS, text_column="text")
    project.teach(truth)
    project.report("report.html", by=[*private, *plain])

    page = Path("report.html").read_text(encoding="utf-8")
    tables = re.findall('text/csv;base64,(.*?)"', page)
    content = page + "".join(base64.b64decode(table).decode() for table in tables)
    assert not re.findall("example.test|Quill|7946 000|55500000|Larch", content)
    assert all(name in content for name in ("(from 2)", "(customer 12)", "Carla", "pigeon"))
    assert project.shares(by="from")["from"][1] == "bob@example.test"
