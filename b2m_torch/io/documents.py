"""Texts that are no table: files in a folder, mail, and bibliographic records."""

import email
import mailbox
import re
from collections import defaultdict
from contextlib import closing
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.utils import format_datetime, parseaddr, parsedate_to_datetime
from pathlib import Path
from typing import Any

import pandas as pd
import rispy

from b2m_torch._utils.limits import check_file_size, check_size
from b2m_torch._utils.progress import carry_on
from b2m_torch.data.texts import readable
from b2m_torch.errors import InputError, how, listed, note
from b2m_torch.io.files import OtherEncoding, ReadOptions, format_suffix, open_bytes, open_text, reading
from b2m_torch.io.office import INSTALL, OFFICE_SUFFIXES, Unreadable, lacks_library, read_office
from b2m_torch.io.table import TEXT, as_text

DOCUMENT_SUFFIXES = (".txt", ".md", ".markdown", ".html", ".htm", ".eml", *OFFICE_SUFFIXES)
MOST_NAMED = 100  # files or pages, in a note
MAIL_SUFFIXES, RECORD_SUFFIXES = (".eml", ".mbox"), (".ris", ".nbib", ".ciw")
TEXT_TYPES = ("text/plain", "text/html", "text/markdown", "text/enriched")  # of a mail's parts
# Our columns, each with the fields that can fill it in RIS, Web of Science and PubMed.
FIELDS = {
    "title": "TI T1",
    "abstract": "AB N2",
    "keywords": "KW DE OT",
    "authors": "AU A1",
    "year": "PY Y1",
    "doi": "DO DI",
}
BOOKKEEPING = ("from", "date", "authors", "year", "doi")  # shown, but not learned from unless they are named


def read_documents(folder: Path, names: list[str], encoding: str | None) -> pd.DataFrame:
    """One row for each file, whose path is its id. A PDF or Word file that gives no text is named and left out."""
    check_size(rows=len(names))
    # Most of a PDF's bytes are fonts and pictures, which are not kept.
    check_file_size(sum((folder / name).stat().st_size for name in names if not name.lower().endswith(OFFICE_SUFFIXES)))
    if 2 * sum(lacks_library(folder / name) for name in names) >= len(names):
        raise InputError(f"{folder}: {INSTALL}")
    rows, left_out = [], defaultdict(list)
    undecoded: dict[str, OtherEncoding] = {}
    for name in names:
        carry_on()
        with reading(folder / name):
            try:
                rows.append({"id": name} | _document(folder / name, encoding, name))
            except Unreadable as error:
                left_out[str(error)].append(name)
            except OtherEncoding as error:
                undecoded[name] = error
    if undecoded:
        raise _of_other_encodings(folder, undecoded, rows, encoding)
    reasons = [f"{named(own)}: {reason}" for reason, own in left_out.items()]
    if not rows:
        raise InputError(f"{folder}: No file gives a text. {' '.join(reasons)}")
    for reason in reasons:
        note(f"Left out {reason}")
    _note_unread({row["id"]: row for row in rows if format_suffix(Path(row["id"])) == ".eml"})
    return _table(rows)


def _of_other_encodings(
    folder: Path, undecoded: dict[str, OtherEncoding], rows: list[dict[str, str]], encoding: str | None
) -> InputError:
    """One error for all such files. It advises no other encoding where that would garble the `rows` read so far."""
    first, *others = undecoded
    more = f" The same goes for {named(others)}." if others else ""
    decoded = [row for row in rows if format_suffix(Path(row["id"])) not in (".eml", *OFFICE_SUFFIXES)]
    if all(row["text"].isascii() for row in decoded):
        return InputError(f"{folder / first}: {undecoded[first]}{more}")
    name = encoding or "UTF-8"
    apart = how(", or move such files to another folder, and add that with its encoding, such as cp1252", "")
    return InputError(
        f"{folder / first}: This is not {name} text.{more} Other files are, and one encoding holds for a whole folder. "
        f"So save it as {name}{apart}."
    )


def read_document(path: Path, encoding: str | None) -> pd.DataFrame:
    """One file, as it would be in a folder. If it gives no text, that is an error."""
    cells = _table([{"id": path.name} | _document(path, encoding, path.name)])
    cells.attrs["is_document"] = True
    return cells


def named(files: list[str]) -> str:
    """For a message after which someone will look for each of them."""
    return _joined(list(map(repr, files)))


def _joined(names: list[str]) -> str:
    return ", ".join(names[:MOST_NAMED]) + f" and {len(names) - MOST_NAMED:,} more" * (len(names) > MOST_NAMED)


def _document(path: Path, encoding: str | None, name: str) -> dict[str, str]:
    if (suffix := format_suffix(path)) in OFFICE_SUFFIXES:
        document = read_office(path)
        if pages := _joined(list(map(str, document.scanned_pages))):
            note(f"In {name!r}, these pages are scans or pictures, whose words are not read: {pages}.")
        return {"text": document.text}
    if not path.stat().st_size:
        return {"text": ""}
    if suffix == ".eml":
        with open_bytes(path) as stream:
            return _mail(stream.read())
    with open_text(path, encoding) as text:
        content = text.read()
    return {"text": _as_page(content) if suffix in (".html", ".htm") else content}


def read_mail(path: Path) -> pd.DataFrame:
    if format_suffix(path) == ".eml":
        with open_bytes(path) as stream:
            rows = [_mail(stream.read())]
    else:
        with open_bytes(path), closing(mailbox.mbox(path, create=False)) as box:
            rows = [_mail(box.get_bytes(key)) for key in box.iterkeys()]
    _note_unread({f"{number}: {row.get('subject', '')}": row for number, row in enumerate(rows, start=1)})
    return _table(rows)


def _note_unread(mails: dict[str, dict[str, str]]) -> None:
    names = [name for name, row in mails.items() if not row["text"] or "\ufffd" in row["text"] + row.get("subject", "")]
    if names:
        note(f"These mails have no text, or some that cannot be read: {listed(names)}.")


def _mail(content: bytes) -> dict[str, str]:
    """The parser's plain policy leaves headers as they came, so a faulty one stops nothing."""
    try:
        message = email.message_from_bytes(content)
        parts = _text_parts(message)
    except (ValueError, TypeError, RecursionError):
        return {"text": ""}
    texts = [_part_text(part) for part in parts]
    return {
        "from": parseaddr(_header(message, "from", is_encoded=False))[1],
        "date": _date(_header(message, "date", is_encoded=False)),
        "subject": _header(message, "subject", is_encoded=True),
        "text": texts[0] if len(texts) == 1 else "\n\n".join(readable(text).strip() for text in texts),
    }


def _text_parts(part: Any) -> list[Message]:
    """All that is no attached file, in forwarded mails too. Of alternatives, the plain one."""
    if part.get_content_disposition() == "attachment" and part.get_content_maintype() != "message":
        return []
    if not part.is_multipart():
        # A multipart whose boundary is missing has all of its content as one text.
        is_text = part.get_content_type() in TEXT_TYPES or part.get_content_maintype() == "multipart"
        return [part] if is_text and _part_text(part) else []
    inner = list(filter(None, map(_text_parts, part.get_payload())))
    if part.get_content_subtype() == "alternative":
        return min(inner, key=lambda parts: parts[0].get_content_subtype() != "plain", default=[])
    return [own for parts in inner for own in parts]


def _part_text(part: Any) -> str:
    text = _decoded(part.get_payload(decode=True), part.get_content_charset()).replace("\r\n", "\n")
    if not text.strip():
        return ""
    return _as_page(text) if part.get_content_subtype() == "html" else text


def _header(message: Message, name: str, *, is_encoded: bool) -> str:
    """Decoding a sender's name could bring out commas and brackets that hide the address."""
    raw = next((value for key, value in message.raw_items() if key.lower() == name), "")
    content = re.sub(r"[\r\n]", "", raw).encode("ascii", "surrogateescape")
    if not is_encoded:
        return _decoded(content, None)
    try:
        # It takes text, and gives each character back as a byte. So raw UTF-8 outlasts it as Latin-1.
        words = decode_header(content.decode("latin-1"))
    except HeaderParseError:
        words = [(content, None)]
    return "".join(_decoded(word.encode("latin-1") if isinstance(word, str) else word, own) for word, own in words)


def _date(header: str) -> str:
    try:
        return format_datetime(parsedate_to_datetime(header))
    except (ValueError, OverflowError):
        return header


def _decoded(content: bytes, charset: str | None) -> str:
    """Python knows x-sjis, windows-874 and iso-8859-8-i by shorter names. Any unknown one is read as UTF-8."""
    name = re.sub(r"^x-|(?<=\d)-[ie]$|^us-ascii$", "", (charset or "").lower()).replace("windows-", "cp")
    try:
        return content.decode(name or "utf-8", "replace")
    except (LookupError, ValueError):
        return content.decode("utf-8", "replace")


def _as_page(html: str) -> str:
    """A fragment, too, must be known for HTML later."""
    return html if re.match(r"(?i)\s*<(!doctype|html)", html) and "</" in html else f"<html>{html}</html>"


class _PubMedParser(rispy.RisParser):
    """`read_records` gives it the ends that PubMed's records lack."""

    START_TAG = "PMID"

    def parse_line(self, line: str) -> Any:
        return (line[:4].strip(), line[6:].strip()) if re.match(r"[A-Z]{2}[A-Z ]{2}-", line) else (None, line.strip())


def read_records(path: Path, options: ReadOptions) -> pd.DataFrame | None:
    """None unless it starts as RIS, or as an export of Web of Science or PubMed does."""
    with open_text(path, options.encoding, options.part_rows) as text:
        if not (start := re.match(r"(?:.{0,200}\n){0,8}?(TY  - |PMID- |PT (?=[A-Z]\n))", text.read(2000))):
            return None
        text.seek(0)
        content = text.read().replace("\n\ufeff", "\n")
    if start[1] == "PMID- ":
        content = content.replace("\nPMID- ", "\nER  - \nPMID- ") + "\nER  - \n"
    parser: Any = {"TY  - ": rispy.RisParser, "PMID- ": _PubMedParser, "PT ": rispy.WokParser}[start[1]]
    fields = [parser.START_TAG, *" ".join(FIELDS.values()).split()]
    settings = {
        "mapping": {field: field for field in (*fields, "UK")},
        "list_tags": fields[1:],
        "delimiter_tags_mapping": {},
    }
    records = parser(**settings).parse("\n".join(filter(str.strip, content.split("\n"))))
    if len(records) != (n_begun := len(re.findall(f"(?m)^{start[1]}", content))):
        raise InputError(f"{n_begun:,} records begin, but {len(records):,} end with ER. The file may be cut off.")
    return _table([{name: _field(record, name) for name in FIELDS} for record in records])


def _field(record: dict[str, Any], name: str) -> str:
    parts: list[str] = next(filter(None, map(record.get, FIELDS[name].split())), [])
    return (" " if name in ("title", "abstract") else "; ").join(parts)


def _table(rows: list[dict[str, str]]) -> pd.DataFrame:
    texts = [{name: as_text(cell) for name, cell in row.items()} for row in rows]
    cells = pd.DataFrame(texts, range(1, len(rows) + 1), dtype=TEXT).fillna("")
    cells = cells[[name for name in cells if name in ("text", "title", "abstract") or (cells[name] != "").any()]]
    cells.attrs |= {"bookkeeping": BOOKKEEPING, "texts": ("subject", "title", "abstract", "keywords")}
    return cells
