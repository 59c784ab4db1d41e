"""Folders of texts, mail, HTML and bibliographic records."""

import codecs
import gzip
import unicodedata
from email.message import EmailMessage
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from problems import TAGS, tickets

from b2m_torch import InputError, LabellingProject, Tagger, read_dataset
from b2m_torch.data.texts import normalised, readable
from b2m_torch.tagger.tagger import fitted_of

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
PAGE = "<html><style>p {{ color: red }}</style><body><div style='display:none'>Sale</div><p>{}</p></body></html>"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mail(text, subtype="plain"):
    message = EmailMessage()
    message["Subject"], message["From"] = "Café", "Shop <shop@example.org>"
    message.set_content(text, subtype=subtype, charset="latin-1", cte="base64")
    message.add_attachment(b"%PDF", maintype="application", subtype="pdf", filename="bill.pdf")
    return message.as_bytes()


def sheet_of(pool):
    return LabellingProject.create("p", pool, labels=TAGS).next(20).set_index("item_id").sort_index()


def test_each_file_of_a_folder_is_an_item():
    files = {
        "a.txt": codecs.BOM_UTF8 + b"One\r\ntext",
        "b/c.MD": b"# Two",
        "d.html": PAGE.format("Fish &amp; chips").encode(),
        "e.eml": mail("Vier à vis"),
        "f.eml": mail("<b>Five</b>", "html"),
        "g.txt": b"",
        ".hidden.txt": b"No",
        "logo.png": b"",
    }
    for name, content in files.items():
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Path("in", name).write_bytes(content)
    project = LabellingProject.create("q", "in", labels=TAGS)
    assert (
        fitted_of(project.tagger()).layout.feature_columns,
        sorted(fitted_of(project.tagger()).layout.text_columns),
    ) == (
        None,
        ["subject", "text"],
    )
    sheet = project.audit(20).set_index("item_id").sort_index()
    assert sheet["text"].to_dict() == dict(
        zip(files, ["One\ntext", "# Two", "Fish & chips", "Vier à vis", "Five", ""], strict=False)
    )
    assert sheet.loc["e.eml", ["subject", "from"]].tolist() == ["Café", "shop@example.org"]
    Path("in/h.txt").write_bytes("é".encode("cp1252"))
    with pytest.raises(InputError, match=r"h\.txt: This is not UTF-8"):
        LabellingProject.create("r", "in", labels=TAGS)


def test_each_mail_of_a_mailbox_is_an_item():
    Path("in.mbox").write_bytes(
        b"".join(b"From shop Mon Jan  5 10:00:00 2026\n" + mail(text) + b"\n" for text in ("One", "Two"))
    )
    assert sheet_of("in.mbox")["text"].tolist() == ["One", "Two"]


def test_html_is_learned_and_shown_as_its_text_and_downloaded_as_it_came():
    pool, truth = tickets(60)
    pages = pool.assign(text=pool["text"].map(PAGE.format))
    bare, styled = (LabellingProject.create(name, table, labels=TAGS) for name, table in (("a", pool), ("b", pages)))
    for project in (bare, styled):
        batch = project.next(20)
        assert batch["text"].tolist() == pool.set_index("id")["text"][batch["item_id"]].tolist()
        project.teach(batch.assign(labels=[truth[item] for item in batch["item_id"]]))
    assert styled.predict().drop(columns="text").equals(bare.predict().drop(columns="text"))
    assert styled.predict()["text"].tolist() == pages["text"].tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hi,<br>my parcel<br/>is late", "Hi,\nmy parcel\nis late"),
        ("<div>re<b>fund</b></div><table><tr><td>a</td><td>b</td></tr></table>", "refund\na b"),
        ("Should I use <br> or <br/> in a <div>?", None),
        ("a < b and List<String> fails", None),
    ],
)
def test_only_html_is_taken_for_html(text, expected):
    assert readable(text) == (expected or text)


@pytest.mark.parametrize(
    "content",
    [
        "Library\nTY  - JOUR\nTI  - Fees\nAB  - They are\n  too high\nER  - \nTY  - BOOK\nT1  - Parcels\nER  -",
        "PMID- 1\nTI  - Fees\nAB  - They are\n      too high\n\nPMID- 2\nTI  - Parcels\n",
        "FN Export\nVR 1.0\nPT J\nTI Fees\nAB They are\n   too high\nER\n\nPT J\nTI Parcels\nER\n\nEF",
    ],
    ids=["RIS", "PubMed", "Web of Science"],
)
def test_each_record_is_an_item(content):
    Path("in.txt").write_text(content, newline="\r\n")
    assert sheet_of("in.txt")[["title", "abstract"]].to_numpy().tolist() == [
        ["Fees", "They are too high"],
        ["Parcels", ""],
    ]


def test_a_record_that_is_cut_off_is_refused():
    Path("in.ris").write_text("TY  - JOUR\nTI  - Fees\nER  - \nTY  - JOUR\nTI  - Parc")
    with pytest.raises(InputError, match="cut off"):
        sheet_of("in.ris")


@given(st.text(max_size=60))
def test_the_normal_form_is_unicodes(text):
    assert normalised("NFKC", text) == unicodedata.normalize("NFKC", text)


def test_a_long_run_of_marks_is_sorted_in_short_pieces(monkeypatch):
    lengths, normalize = [], unicodedata.normalize
    monkeypatch.setattr("unicodedata.normalize", lambda form, text: lengths.append(len(text)) or normalize(form, text))
    Tagger(TAGS).fit(unlabeled=["an error", "a" + "\u0301\u0316" * 50_000])
    assert 0 < max(lengths) < 200


def test_too_many_lines_are_refused_before_any_is_parsed(monkeypatch):
    monkeypatch.setattr("b2m_torch.io.cells.read_delimited", None)
    Path("big.csv.gz").write_bytes(gzip.compress(b"a\n" * 50_000_001, 1))
    with pytest.raises(InputError, match="Take a sample"):
        read_dataset("big.csv.gz")


def test_a_csv_with_accents_has_a_byte_order_mark():
    project = LabellingProject.create("p", ["Un café", "Deux thés"], labels=TAGS)
    project.teach({"1": ["bug"]})
    for write in (project.export, lambda out: project.predict(out=out)):
        write("out.csv")
        assert Path("out.csv").read_bytes().startswith(codecs.BOM_UTF8)
        assert np.isin("Un café", pd.read_csv("out.csv")["text"])


def test_files_in_another_encoding_are_all_named_with_a_way_out_that_garbles_no_other():
    Path("in").mkdir()
    for name, encoding in {"a.txt": "cp1252", "b.txt": "utf-8", "c.txt": "cp1252"}.items():
        Path("in", name).write_text("café", encoding)
    with pytest.raises(InputError, match=r"a\.txt: .* goes for 'c\.txt'\. .*save it as UTF-8, or move"):
        LabellingProject.create("p", "in")
    Path("in/b.txt").write_text("tea")
    with pytest.raises(InputError, match=r"a\.txt: This is not UTF-8 text\. Name its encoding.*'c\.txt'"):
        LabellingProject.create("p", "in")
