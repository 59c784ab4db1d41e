import sys
import warnings

import docx
import pytest
from documents import PICTURE, SCAN, paragraph, run, write_docx, write_pdf
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml.ns import nsdecls
from PIL import Image

from b2m_torch.data.sentences import passage_spans
from b2m_torch.errors import DataWarning, InputError
from b2m_torch.io.office import OLD_CONTAINER, read_office
from b2m_torch.io.pages import page_of, paged_text, past_the_mark
from b2m_torch.items.sources import read_source

WORDS = "The supplier delivers the goods by Friday."


def sentences(text):
    """Each with its page."""
    spans = [(past_the_mark(text, start, end), end) for start, end in passage_spans(text)]
    return [(page_of(text, start, end), text[start:end]) for start, end in spans]


def read(source, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        cells = read_source(source, **options).cells
    return cells, [str(own.message) for own in caught if own.category is DataWarning]


def test_wrapped_lines_and_hyphens_give_whole_sentences(tmp_path):
    first = (
        "Either side may give notice of the termi-\nnation of this lease to Plants Inc.\n"
        "or to its agent, within a 30-\nday period. No third-party claim and no third-\n"
        "party debt passes to the buyer, who\n"
    )
    text = read_office(write_pdf(tmp_path / "a.pdf", first, "keeps the keys until the hand-", "over. " + WORDS)).text
    assert sentences(text)[0] == (
        1,
        "Either side may give notice of the termination of this lease to Plants Inc. or to its agent, "
        "within a 30-day period.",
    )
    assert sentences(text)[1:] == [
        (1, "No third-party claim and no third-party debt passes to the buyer, who keeps the keys until the handover."),
        (3, WORDS),
    ]


def test_a_passage_has_the_page_of_most_of_its_words():
    assert [page for page, _ in sentences(paged_text(["Cover", "", WORDS, "End"]))] == [3]


def test_a_sentence_runs_on_past_a_page_s_foot_and_number():
    def page(number, top, bottom):
        return "\n".join(["Lease of the shop", top, f"Rule {number} is kept by all.", bottom, f"- {number} -"])

    pages = [
        page(7, "The rent is due each month.", "The tenant may not sublet"),
        page(8, "any room of the shop. The owner mends the roof.", "The tenant mends the door."),
        page(9, "The sum in euros is as follows:", "4200"),
    ]
    text = paged_text(pages)
    assert {(1, "The tenant may not sublet any room of the shop."), (2, "The owner mends the roof.")} <= {
        *sentences(text)
    }
    assert text.count("Lease of the shop") == 1
    assert text.endswith("4200")


def test_ligatures_soft_hyphens_and_scripts_with_no_spaces():
    assert paged_text(["The o\ufb03ce\xa0\xa0is of\xad\r\nten shut."]).endswith("\fThe office is often shut.")
    assert paged_text(["本契約は両当事者の合\r\n意により解除できる。"]).endswith(
        "\f本契約は両当事者の合意により解除できる。"
    )


@pytest.mark.parametrize("n_blank", [0, 1, 30])
def test_blank_first_pages_count(tmp_path, n_blank):
    cells, notes = read(write_pdf(tmp_path / "a.pdf", *[""] * n_blank, WORDS, ""))
    assert sentences(cells["text"].item()) == [(n_blank + 1, WORDS)]
    assert not notes


def test_word_reads_as_with_its_changes_accepted(tmp_path):
    def row(*cells, settings=""):
        return f"<w:tr>{settings}{''.join(f'<w:tc>{paragraph(cell)}</w:tc>' for cell in cells)}</w:tr>"

    blocks = [
        '<w:p><w:pPr><w:tabs><w:tab w:val="left"/></w:tabs></w:pPr>'
        f"{run('Pay in ')}<w:del><w:r><w:delText>60</w:delText><w:tab/></w:r></w:del><w:ins>{run('30')}</w:ins>"
        f"<w:moveFrom>{run('moved')}</w:moveFrom><w:hyperlink>{run(' days.')}</w:hyperlink></w:p><w:p/>",
        f"<w:tbl>{row('Fern', '12')}{row('Rose', '9', settings='<w:trPr><w:del/></w:trPr>')}{row('Ivy', '3')}</w:tbl>",
        f"<w:p><w:pPr><w:rPr><w:del/></w:rPr></w:pPr>{run('Two became ')}</w:p>{paragraph('one.')}",
        f"<w:sdt><w:sdtContent><w:p><w:moveTo>{run('moved')}</w:moveTo></w:p></w:sdtContent></w:sdt>",
    ]
    text = read_office(write_docx(tmp_path / "a.docx", *blocks)).text
    assert text == "Pay in 30 days.\n\nFern\t12\n\nIvy\t3\n\nTwo became one.\n\nmoved"


def test_footnotes_follow_the_body(tmp_path):
    document = docx.Document()
    document.add_paragraph(WORDS)
    notes = f"<w:footnotes {nsdecls('w')}><w:footnote>{paragraph('Or Monday.')}</w:footnote></w:footnotes>"
    part = Part(PackURI("/word/footnotes.xml"), CONTENT_TYPE.WML_FOOTNOTES, notes.encode())
    document.part.relate_to(part, RELATIONSHIP_TYPE.FOOTNOTES)
    document.save(tmp_path / "a.docx")
    assert read_office(tmp_path / "a.docx").text == f"{WORDS}\n\nOr Monday."


def test_a_mixed_folder_names_all_that_it_leaves_out(tmp_path):
    write_pdf(tmp_path / "a.PDF", WORDS)
    write_docx(tmp_path / "b.docx", paragraph(WORDS))
    (tmp_path / "c.txt").write_text(WORDS)
    write_pdf(tmp_path / "partly.pdf", WORDS, SCAN, "", PICTURE + "Stamp 17", PICTURE + WORDS + " " + WORDS)
    write_pdf(tmp_path / "scan.pdf", SCAN, SCAN)
    write_pdf(tmp_path / "locked.pdf", WORDS, is_locked=True)
    (tmp_path / "locked.docx").write_bytes(OLD_CONTAINER + "EncryptedPackage".encode("utf-16-le"))
    (tmp_path / "cut.docx").write_bytes((tmp_path / "b.docx").read_bytes()[:900])
    for name in ("cut.pdf", "old.doc", "~$b.docx"):
        (tmp_path / name).write_text("%PDF-1.4")
    (tmp_path / "empty.pdf").touch()
    (tmp_path / "gone.pdf").symlink_to(tmp_path / "nowhere")
    Image.new("RGB", (4, 4)).save(tmp_path / "logo.png")

    cells, notes = read(tmp_path)
    assert cells["id"].tolist() == ["a.PDF", "b.docx", "c.txt", "partly.pdf"]
    assert sorted(notes) == [
        "In 'partly.pdf', these pages are scans or pictures, whose words are not read: 2, 4.",
        "Left out 'cut.docx', 'cut.pdf': It is cut off, damaged or misnamed.",
        "Left out 'empty.pdf': The file is empty.",
        "Left out 'gone.pdf': No such file or directory.",
        "Left out 'locked.docx', 'locked.pdf': It is locked. Save a copy with no password.",
        "Left out 'old.doc': This format is not read. Save it as .docx or PDF.",
        "Left out 'scan.pdf': It has no text. A scan needs text recognition (OCR) first.",
        "The texts are the items. 1 other files are left out.",
    ]
    for name, cause in {"scan.pdf": "OCR", "locked.pdf": "locked", "old.doc": "Save it as"}.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            read(tmp_path / name)


def test_a_folder_of_scans_is_refused(tmp_path):
    write_pdf(tmp_path / "scan.pdf", SCAN)
    with pytest.raises(InputError, match=r"No file gives a text\. 'scan\.pdf'.*OCR"):
        read(tmp_path)


def test_a_model_of_texts_takes_the_documents_among_more_images(tmp_path):
    write_pdf(tmp_path / "a.pdf", WORDS)
    for name in ("b.png", "c.png"):
        Image.new("RGB", (4, 4)).save(tmp_path / name)
    assert read(tmp_path)[0]["id"].tolist() == ["b.png", "c.png"]
    assert read(tmp_path, list_column="text")[0]["id"].tolist() == ["a.pdf"]


def test_paths_in_a_list_are_read_and_strings_never(tmp_path):
    path = write_pdf(tmp_path / "a.pdf", WORDS)
    assert read([path], list_column="body")[0]["body"].item().endswith(WORDS)
    assert read(path, list_column="body")[0]["body"].item().endswith(WORDS)
    assert read([str(path)])[0]["text"].item() == str(path)


def test_without_the_extra_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    path = write_pdf(tmp_path / "a.pdf", WORDS)
    (tmp_path / "b.txt").write_text(WORDS)
    for source in (tmp_path, path):
        with pytest.raises(InputError, match=r'pip install "\.\[documents\]"'):
            read(source)
    (tmp_path / "c.txt").write_text(WORDS)
    cells, (said,) = read(tmp_path)
    assert cells["id"].tolist() == ["b.txt", "c.txt"]
    assert "'a.pdf'" in said
    assert "[documents]" in said
