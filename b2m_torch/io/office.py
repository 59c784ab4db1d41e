"""The texts of PDF and Word files. Their libraries are the extra `documents`."""

import importlib.util
import io
import threading
import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from b2m_torch._utils.limits import check_file_size
from b2m_torch._utils.progress import carry_on
from b2m_torch.errors import InputError
from b2m_torch.io.files import format_suffix, open_bytes
from b2m_torch.io.pages import paged_text

LIBRARIES = {".pdf": "pypdfium2", ".docx": "docx"}
OFFICE_SUFFIXES = tuple(LIBRARIES)
OTHER_FORMATS = (".doc", ".docm", ".odt", ".rtf")
INSTALL = 'PDF and Word files need more packages. In the clone, run pip install ".[documents]".'
SAVE_AS = "Save it as .docx or PDF."
SCAN = "It has no text. A scan needs text recognition (OCR) first."
LOCKED = "It is locked. Save a copy with no password."
BROKEN = "It is cut off, damaged or misnamed."
STAMP = 50  # characters, such as a scanner puts on its picture of a page
OLD_CONTAINER = b"\xd0\xcf\x11\xe0"  # how a .doc starts, and a locked .docx too
SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Tracked deletions, settings, the second copy of a text box, and readings above characters.
UNREAD = ("del", "moveFrom", "pPr", "rPr", "Fallback", "rt")
_ONE_AT_A_TIME = threading.Lock()  # PDFium is for one thread


class Unreadable(InputError):
    """A file that gives no text. Among others, it is left out."""


class Document(NamedTuple):
    text: str
    scanned_pages: list[int]  # from 1


def lacks_library(path: Path) -> bool:
    library = LIBRARIES.get(format_suffix(path))
    return library is not None and importlib.util.find_spec(library) is None


def read_office(path: Path) -> Document:
    if lacks_library(path):
        raise Unreadable(INSTALL)
    try:
        if not path.stat().st_size:
            raise Unreadable("The file is empty.")
        with open_bytes(path) as stream:
            content = stream.read()
    except OSError as error:
        raise Unreadable(f"{error.strerror}." if error.strerror else BROKEN) from None
    return _pdf(content) if format_suffix(path) == ".pdf" else _word(content)


def _pdf(content: bytes) -> Document:
    import pypdfium2 as pdfium

    pages, scanned = [], []
    try:
        with _ONE_AT_A_TIME, closing(pdfium.PdfDocument(content)) as pdf:
            for number in range(len(pdf)):
                carry_on()
                with closing(pdf[number]) as page:
                    pages.append(page.get_textpage().get_text_bounded())
                    if _is_scanned(page, len(pages[-1].strip())):
                        scanned.append(number + 1)
    except pdfium.PdfiumError as error:
        is_locked = error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
        raise Unreadable(LOCKED if is_locked else BROKEN) from None
    text = paged_text(pages)
    if not any(map(str.isalnum, text)):
        raise Unreadable(SCAN)
    return Document(text, scanned)


def _is_scanned(page: Any, n_characters: int) -> bool:
    """Whether it has a picture and no text, or only a stamp on a picture that fills most of it."""
    import pypdfium2 as pdfium

    if n_characters > STAMP:
        return False
    bounds = (picture.get_bounds() for picture in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]))
    least_area = page.get_width() * page.get_height() / 2 if n_characters else 0
    return any((right - left) * (top - bottom) >= least_area for left, bottom, right, top in bounds)


def _word(content: bytes) -> Document:
    """The body, and then any footnotes and endnotes."""
    import docx
    from docx.oxml import parse_xml

    if content.startswith(OLD_CONTAINER):
        is_locked = "EncryptedPackage".encode("utf-16-le") in content
        raise Unreadable(LOCKED if is_locked else f"It is in Word's old format. {SAVE_AS}")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_file_size(sum(member.file_size for member in archive.infolist()))
        document = docx.Document(io.BytesIO(content))
        links = [link for link in document.part.rels.values() if link.reltype.endswith(("/footnotes", "/endnotes"))]
        parts = [document.element, *(parse_xml(link.target_part.blob) for link in links)]
        paragraphs = "".join(map(_text_of, parts)).split("\n\n")
    except (InputError, MemoryError):
        raise
    except Exception:  # the archive, its XML and the library each have errors of their own
        raise Unreadable(BROKEN) from None
    if not (text := "\n\n".join(filter(None, map(str.strip, paragraphs)))):
        raise Unreadable(SCAN)
    return Document(text, [])


def _text_of(element: Any) -> str:
    """As it reads with all tracked changes accepted. The library's own `text` leaves insertions out."""
    name = str(element.tag).rpartition("}")[2]
    if name in UNREAD or (name == "tr" and element.find("{*}trPr/{*}del") is not None):
        return ""
    if name == "t":
        return element.text or ""
    parts = list(map(_text_of, element))
    if name == "tr":
        return "\t".join(filter(None, map(str.strip, parts))) + "\n\n"
    if name == "p" and element.find("{*}pPr/{*}rPr/{*}del") is None:  # else its end has been deleted
        return "".join(parts) + "\n\n"
    return "\n\n" * (name == "txbxContent") + SIGNS.get(name, "") + "".join(parts)
