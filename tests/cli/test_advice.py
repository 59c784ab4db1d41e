"""A message names only flags that exist. The fixture `b2m` checks that of all that a command prints."""

import ast
import json
from pathlib import Path

import pytest
from flags import COMMANDS, wrong_flags

import b2m_torch
from b2m_torch import LabellingProject
from b2m_torch.cli.advice import usable_advice

pytestmark = pytest.mark.filterwarnings("default::b2m_torch.DataWarning")
POOL = "id,text,labels\n1,the fee is high,fee\n2,the parcel is late,parcel\n3,where is my parcel,\n"
FAULTY = {
    "unknown tags": "id,text,labels\n7,a new text,urgent\n",
    "no id": "id,text\n,a new text\n8,another text\n",
    "two texts": "id,text,text\n7,a new text,and more\n",
    "two label columns": "id,text,label,tags\n7,a new text,fee,fee\n",
    "placeholders": "id,text,labels\n7,a new text,[]\n",
    "no header": "7,the first of the new texts\n8,the second of the new texts\n",
    "one column": "remark\nthe first of the new texts\n",
    "another encoding": "id,text\n7,café au lait\n",
}


def strings_in(node):
    """An f-string comes whole."""
    if isinstance(node, ast.JoinedStr):
        yield " ".join(text for part in node.values for text in strings_in(part))
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    else:
        yield from (text for child in ast.iter_child_nodes(node) for text in strings_in(child))


def test_each_flag_in_the_packages_strings_exists():
    for path in Path(b2m_torch.__file__).parent.rglob("*.py"):
        for text in strings_in(ast.parse(path.read_text("utf-8"))):
            assert not wrong_flags(text), path


def test_the_check_finds_a_wrong_flag():
    assert wrong_flags("Pass --no-such-flag.") == ["--no-such-flag"]
    assert wrong_flags("Run b2m tune --undo. Pass --undo. Run b2m status --by.", "teach") == ["--undo", "--by"]


@pytest.mark.parametrize("content", FAULTY.values(), ids=FAULTY)
def test_a_faulty_file_gets_advice_that_the_command_can_take(b2m, content):
    Path("pool.csv").write_text(POOL)
    Path("new.csv").write_text(content, "cp1252")
    assert b2m("init p --pool pool.csv")[0] == 0
    for line in ("predict p new.csv --out out.csv", "drift p new.csv", "teach p new.csv", "add p --pool new.csv"):
        assert b2m(line)[0] in (0, 1)


def test_add_has_the_flag_that_it_advises(b2m):
    Path("pool.csv").write_text(POOL)
    Path("new.csv").write_text(FAULTY["unknown tags"])
    b2m("init p --pool pool.csv")
    assert "pass --label-column ''" in b2m("add p --pool new.csv")[2]
    assert b2m("add p --pool new.csv --label-column ''")[:2] == (0, "Added 1 items.\n")
    Path("new.csv").write_text("id,text,topic\n8,one more text,fee\n9,the last text,\n")
    b2m("add p --pool new.csv --label-column topic --blank-is-none")
    assert LabellingProject("p").history()["labels"].tolist()[2:] == ["fee", "none"]


def test_teach_has_the_flag_that_it_advises(b2m):
    Path("pool.csv").write_text(POOL)
    b2m("init p --pool pool.csv")
    result = [{"from_name": name, "value": {"choices": [tag]}} for name, tag in (("topic", "parcel"), ("mood", "bad"))]
    Path("e.json").write_text(json.dumps([{"data": {"item_id": "3"}, "annotations": [{"result": result}]}]))
    assert "--label-column" in b2m("teach p e.json")[2]
    assert "New answers: 1." in b2m("teach p e.json --label-column topic")[1]
    Path("sheet.csv").write_text("item_id,labels,final\n1,fee,parcel\n")
    assert "Changed: '1'" in b2m("teach p sheet.csv --label-column final")[1]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Two are named 'a'. Rename one, or leave them out with --ignore-columns.", "Two are named 'a'. Rename one."),
        ("It is data. If not, pass --blank-is-none. Look again.", "It is data. Look again."),
        ("It is not UTF-8. Pass --encoding cp1252, or save it anew.", None),
        ("Nothing is left. Run b2m remove --restore.", None),
        ("Row 2 is odd. It's 'Use it. With --header'. Mend it.", None),
        ("--header does not apply.", None),
    ],
)
def test_only_advice_for_other_commands_is_left_out(message, expected):
    assert usable_advice(message, COMMANDS["drift"]) == (expected or message)
