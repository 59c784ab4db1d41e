"""Sheets as people hand them back."""

import re
import shutil
import subprocess
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from problems import tickets

from b2m_torch import LabellingProject
from b2m_torch.errors import InputError
from b2m_torch.io.writing import write_table

CLEAN = {"t1": "billing; bug", "t2": "none", "t3": "shipping, late"}
SAME_AS_CLEAN = {
    "clean": 'item_id,labels\nt1,billing; bug\nt2,none\nt3,"shipping, late"\n',
    "sorted": 'item_id,labels\nt3,"shipping, late"\nt1,bug;billing\nt2,none\n',
    "half finished": 'item_id,labels\nt1,billing; bug\nt9,\nt2,none\nt8, \nt3,"shipping, late"\n',
    "extra columns": 'who,labels,item_id,remark\nA,billing; bug,t1,hm\nA,none,t2,\nB,"shipping, late",t3,bug\n',
    "title": 'Batch of Monday\n\nitem_id,labels\nt1,billing; bug\nt2,none\nt3,"shipping, late"\n',
    "padded title": 'Batch,\n,\nitem_id,labels\nt1,billing; bug\nt2,none\nt3,"shipping, late"\n',
    "empty rows": '\nitem_id,labels\n\nt1,billing; bug\n,\nt2,none\nt3,"shipping, late"\n,\n\n',
    "semicolons": 'item_id;labels\nt1;"billing; bug"\nt2;none\nt3;shipping, late\n',
    "tabs": "item_id\tlabels\nt1\tbilling; bug\nt2\tnone\nt3\tshipping, late\n",
    "BOM and CRLF": '\ufeffitem_id,labels\r\nt1,billing; bug\r\nt2,none\r\nt3,"shipping, late"\r\n',
    "case and spaces": 'Item ID, LABELS \n T1 ,  BILLING ;Bug;\nt2,None \nt3,"Shipping ,  late"\n',
    "commas between tags": 'item_id,labels\nt1,"billing, bug"\nt2,none\nt3,"shipping, late,"\n',
    "lines between tags": 'item_id,labels\nt1,"billing\nbug"\nt2,none\nt3,"shipping, late"\n',
    "suggestions": 'item_id,suggested,labels\nt1,log in,billing;bug\nt2,bug,none\nt3,,"shipping, late"\nt4,bug,\n',
    "a row twice": 'item_id,labels\nt1,billing; bug\nt2,none\nt1,bug; billing\nt3,"shipping, late"\n',
}
REFUSED = {
    "item_id,labels\nt1,bug\nt2,biling\n": r"Row 3.*'biling'.*'billing'",
    "item_id,labels\nt1,bug\nt999,bug\n": r"Row 3.*No item has the id 't999'",
    "item_id,labels\nt1,bug\nt1,billing\n": r"different answers in row 2 .* and row 3",
    "item_id,labels\nt1,bug\nt2,none; bug\n": r"Row 3.*both none and 'bug'",
    "item_id,labels\nt1,bug; bug?\n": r"Row 2.*both sure and unsure",
    "item_id,labels\nt1,bug\n,billing\n": r"Row 3.*no item",
    "item_id,suggested\nt1,bug\n": r"one column labels",
    "text,labels\nhello,bug\n": r"no column item_id.*first row has 'text'",
    "item_id,labels\nt1,bug,billing\n": r"Row 2",
    "item_id;labels\nt1;bug;billing\n": r"Row 2",
    "": r"sheet\.csv",
}


@pytest.mark.parametrize("content", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_a_sheet_as_people_save_it_gives_the_clean_answers(project, sheet, answers, content):
    project.teach(sheet(content))
    assert answers(project) == CLEAN


@pytest.mark.parametrize(("content", "message"), REFUSED.items())
def test_a_faulty_sheet_is_named_and_nothing_of_any_sheet_is_taken(project, sheet, answers, content, message):
    with pytest.raises(InputError, match=message):
        project.teach(sheet("item_id,labels\nt7,bug\n", "good.csv"), sheet(content))
    assert answers(project) == {}


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet", ".jsonl"])
def test_a_batch_comes_back_in_every_format(project, answers, suffix):
    batch = project.next(3, path := Path("batch" + suffix))
    read, write = {
        ".csv": (pd.read_csv, lambda table: table.to_csv(path, index=False)),
        ".tsv": (pd.read_table, lambda table: table.to_csv(path, sep="\t", index=False)),
        ".xlsx": (pd.read_excel, lambda table: table.to_excel(path, index=False, startrow=2)),
        ".parquet": (pd.read_parquet, lambda table: table.to_parquet(path)),
        ".jsonl": (lambda p: pd.read_json(p, lines=True), lambda t: t.to_json(path, orient="records", lines=True)),
    }[suffix]
    write(read(path).assign(labels=list(CLEAN.values())))
    project.teach(path)
    assert answers(project) == dict(zip(batch["item_id"], CLEAN.values(), strict=True))


def test_unsure_is_neither_yes_nor_no(project, sheet):
    project.teach(sheet("item_id,labels\nt1,bug?; billing\nt2,?\nt3,log in ?\n"))
    tags = project.status()["tags"]
    assert tags["bug"] == tags["log in"] == {"yes": 0, "no": 1, "unknown": 2}
    assert tags["billing"] == {"yes": 1, "no": 1, "unknown": 1}


def test_a_cell_that_can_be_cut_in_two_ways_is_refused(with_ids, sheet):
    project = with_ids("1", "2", labels=["a", "c", "a, b", "b, c"])
    with pytest.raises(InputError, match="two ways"):
        project.teach(sheet('item_id,labels\n1,"a, b, c"\n'))


def test_ids_are_text(with_ids, sheet, answers):
    project = with_ids("007", "7", "NA", "null", "1e3", "1000")
    project.teach(sheet("item_id,labels\n007,bug\n7,billing\nNA,log in\nnull,none\n"))
    assert answers(project) == {"007": "bug", "7": "billing", "NA": "log in", "null": "none"}


@pytest.mark.parametrize(
    ("item_id", "cell"),
    [("007", "7"), ("12", "12.0"), ("1.50", "1.5"), ("1234567890123456789", "1.23457E+18"), ("-a", "'-a")],
)
def test_an_id_that_a_spreadsheet_changed_matches_its_only_item(with_ids, sheet, answers, item_id, cell):
    project = with_ids(item_id, "other", "99")
    project.teach(sheet(f"item_id,labels\n{cell},bug\n"))
    assert answers(project) == {item_id: "bug"}


def test_a_changed_id_with_two_meanings_is_refused_unless_its_text_tells(with_ids, sheet, answers):
    project = with_ids("007", "07", texts=["the first", "the second"])
    with pytest.raises(InputError, match=r"Row 2.*'7' could mean any of '007', '07'"):
        project.teach(sheet("item_id,labels\n7,bug\n"))
    project.teach(sheet("item_id,text,labels\n7,the second,bug\n"))
    assert answers(project) == {"07": "bug"}


def test_a_sheet_with_only_some_columns_sorted_is_refused(project):
    batch = project.next(5).assign(labels="bug")
    with pytest.raises(InputError, match="beside another item's text"):
        project.teach(batch.assign(item_id=batch["item_id"].to_numpy()[::-1]))


def test_teaching_twice_changes_nothing_and_a_change_stays_on_record(project, sheet):
    assert project.teach(sheet("item_id,labels\nt1,bug\nt2,\n")).new == ["t1"]
    before = Path("p/project.sqlite").read_bytes()
    lesson = project.teach("sheet.csv")
    assert (lesson.new, lesson.unchanged, lesson.blank) == ([], ["t1"], ["t2"])
    assert Path("p/project.sqlite").read_bytes() == before

    lesson = project.teach(sheet("item_id,labels\nt1,billing\nt2,none\n"))
    assert (lesson.new, lesson.changed) == (["t2"], ["t1"])
    history = project.history()[["item_id", "labels", "current"]].to_numpy().tolist()
    assert history == [["t1", "bug", False], ["t1", "billing", True], ["t2", "none", True]]


def test_an_old_sheet_does_not_undo_a_correction(project, sheet, answers):
    project.teach(sheet("item_id,labels\nt1,bug\n"))
    project.teach(sheet("item_id,labels\nt1,billing\n", "corrections.csv"))
    assert project.teach("sheet.csv", shutil.copy("sheet.csv", "copy.csv")).outdated == ["t1", "t1"]
    assert project.teach(sheet("item_id,labels\nt1,bug\nt2,none\n")).new == ["t2"]
    assert answers(project) == {"t1": "billing", "t2": "none"}


def test_a_sheet_that_may_hold_answers_is_never_overwritten(project):
    batch = project.next(2, "batch.csv")
    batch.assign(labels=["bug", ""]).to_csv("batch.csv", index=False)
    content = Path("batch.csv").read_bytes()
    for write in (project.next, project.review, lambda out: project.predict(None, out), project.history):
        with pytest.raises(InputError, match=r"batch\.csv"):
            write(out="batch.csv")
        project.teach("batch.csv")
    assert (Path("batch.csv").read_bytes(), project.status()["out"]) == (content, 1)

    batch.assign(labels="bug").to_csv("batch.csv", index=False)
    project.teach("batch.csv")
    project.next(2, "batch.csv")
    assert pd.read_csv("batch.taught-1.csv")["labels"].tolist() == ["bug", "bug"]


AWKWARD = {"007": "=1+1", "+5": "+49 30 1", "NA": '-x, "y"\nz', "1E5": "@sum(A1)", "123456789012345678": "Größe 日本"}
AWKWARD_TAGS = ["=sum", "-1", "größe", "a, b", "plain"]


def test_formulas_stay_text_in_every_sheet(with_ids):
    project = with_ids(*AWKWARD, labels=AWKWARD_TAGS, texts=list(AWKWARD.values()))
    project.next(5, "batch.xlsx")
    project.release()
    project.next(5, "batch.csv")
    project.teach({item: [tag] for item, tag in zip(AWKWARD, AWKWARD_TAGS, strict=True)})
    for suffix in (".csv", ".xlsx"):
        project.predict(out="tagged" + suffix), project.review(out="review" + suffix), project.history("old" + suffix)
    for name in ("batch", "tagged", "review", "old"):
        cells = pd.read_csv(name + ".csv", dtype=str, header=None, keep_default_na=False).stack()
        assert cells.str.startswith("'").any()
        assert not cells.str.match("[=+@-]").any()
        kinds = {cell.data_type for tab in openpyxl.load_workbook(name + ".xlsx") for row in tab for cell in row}
        assert "f" not in kinds


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
@pytest.mark.parametrize(("start", "end"), [("xlsx", "xlsx"), ("xlsx", "csv"), ("csv", "csv"), ("csv", "xlsx")])
def test_a_sheet_comes_back_right_from_libreoffice(with_ids, answers, tmp_path, start, end):
    project = with_ids(*AWKWARD, labels=AWKWARD_TAGS, texts=list(AWKWARD.values()))
    given = dict(
        zip(project.next(5, name := f"batch.{start}")["item_id"], ["größe", "a, b; plain", "none"] * 2, strict=False)
    )
    if start == "xlsx":
        book = openpyxl.load_workbook(name)
        for row, labels in zip(book.active.iter_rows(min_row=2), given.values(), strict=True):
            row[-1].value = labels
        book.save(name)
    else:
        table = pd.read_csv(name, dtype=str, keep_default_na=False)
        table.assign(labels=list(given.values())).to_csv(name, index=False, encoding="utf-8-sig")

    # The numbers are the separator, the quotation mark and UTF-8, as in the dialogues for opening and saving.
    options = ["--infilter=CSV:44,34,76"] * (start == "csv") + ["--headless", "--convert-to"]
    target = "csv:Text - txt - csv (StarCalc):59,34,76" if end == "csv" else end
    profile = f"-env:UserInstallation={(tmp_path.parent / 'office').as_uri()}"
    subprocess.run(["soffice", profile, *options, target, "--outdir", "back", name], check=True)
    project.teach(f"back/batch.{end}")
    assert answers(project) == given


def test_every_bad_cell_is_listed_at_once(b2m, project, sheet):
    sheet("item_id,labels\nt1,biling\nt999,bug\nt3,bug\nt4,#REF!\n"), sheet("item_id,labels\nt5,none; bug\n", "b.csv")
    lines = b2m("teach p sheet.csv b.csv")[2].splitlines()
    assert [re.search(r"\w+.csv: Row \d", line)[0] for line in lines[1:]] == [
        *(f"sheet.csv: Row {n}" for n in (2, 3, 5)),
        "b.csv: Row 2",
    ]


def test_a_partial_answer_leaves_the_other_tags_as_they_were(project, answers):
    project.teach({"t1": "billing; bug"})
    project.teach({"t1": "log in; not bug; ?", "t2": "bug; ?"})
    assert answers(project) == {"t1": "billing; log in", "t2": "bug; billing?; log in?; shipping, late?"}


@pytest.mark.parametrize(
    "texts",
    [["посылка не пришла", "хочу вернуть деньги"], ["发票", "崩溃"], ["🙂", "😡"], ["a" * 200 + "b", "a" * 200]],
)
@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl", ".json"])
def test_swapped_ids_are_refused_in_any_script_and_format(with_ids, texts, suffix):
    project = with_ids("1", "2", texts=texts)
    for ids in ("21", "12"):
        table, path = pd.DataFrame({"item_id": list(ids), "Text": texts, "labels": "bug"}), Path(f"sheet{suffix}")
        flat = table.rename(columns={"labels": "tags", "Text": "text"}).assign(annotation_id=1)
        flat.to_json(path, orient="records") if suffix == ".json" else write_table(table, path)
        if ids == "21":
            with pytest.raises(InputError, match="beside another item's text"):
                project.teach(path)
    assert len(project.teach(path).new) == 2


def test_a_renamed_and_extended_sheet_does_not_undo_a_correction_but_a_new_one_does(project, sheet, answers):
    project.teach(sheet("item_id,labels\nt1,bug\nt2,none\nt3,bug\n"))
    project.teach({"t1": "billing"})
    later = sheet("item_id;labels\nt4;bug\nt3;bug\nt2;none\nt1;Bug\n", "tuesday.csv")
    assert project.teach(later).outdated == ["t1"]
    assert project.teach(sheet("item_id,labels\nt1,bug\n", "back.csv")).changed == ["t1"]
    project.teach({"t1": "billing"})
    assert project.teach(later, override=True).changed == ["t1"]


def test_an_answer_can_be_changed_back_in_its_file_wherever_all_has_moved(project, sheet, answers, monkeypatch):
    for labels in ("bug", "billing"):
        project.teach(sheet(f"item_id,labels\nt1,{labels}\n"))
    project.predict(out="tagged.csv"), tickets(300)[0].to_csv("pool.csv")
    monkeypatch.chdir(shutil.copytree(".", "../moved" + Path.cwd().name))
    moved = LabellingProject("p")
    assert moved.teach(sheet("item_id,labels\nt1,bug\n")).changed == ["t1"]
    for name in ("sheet.csv", "pool.csv"):
        with pytest.raises(InputError, match="pool or one of its sheets"):
            moved.predict(out=name)
    assert len(moved.predict(out="tagged.csv")) == 300
