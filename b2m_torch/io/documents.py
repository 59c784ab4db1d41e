"""Texts that are no table: files in a folder, mail, and bibliographic records."""

import email.policy
import mailbox
import re
from contextlib import closing
from email.utils import parseaddr
from pathlib import Path
from typing import Any

import pandas as pd
import rispy

from b2m_torch._utils.limits import check_file_size, check_size
from b2m_torch.errors import InputError
from b2m_torch.io.files import ReadOptions, format_suffix, open_bytes, open_text, reading
from b2m_torch.io.table import TEXT, as_text

DOCUMENT_SUFFIXES = (".txt", ".md", ".markdown", ".html", ".htm", ".eml")
MAIL_SUFFIXES, RECORD_SUFFIXES = (".eml", ".mbox"), (".ris", ".nbib", ".ciw")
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
    """One row for each file, whose path is its id."""
    check_size(rows=len(names))
    check_file_size(sum((folder / name).stat().st_size for name in names))
    rows = []
    for name in names:
        with reading(path := folder / name):
            rows.append({"id": name} | (_document(path, encoding) if path.stat().st_size else {"text": ""}))
    return _table(rows)


def _document(path: Path, encoding: str | None) -> dict[str, str]:
    if (suffix := format_suffix(path)) == ".eml":
        with open_bytes(path) as stream:
            return _mail(stream.read())
    with open_text(path, encoding) as text:
        content = text.read()
    return {"text": _as_page(content) if suffix in (".html", ".htm") else content}


def read_mail(path: Path) -> pd.DataFrame:
    if format_suffix(path) == ".eml":
        return _table([_document(path, None)])
    with open_bytes(path), closing(mailbox.mbox(path, create=False)) as box:
        return _table([_mail(box.get_bytes(key)) for key in box.iterkeys()])


def _mail(content: bytes) -> dict[str, str]:
    """Attachments are left out."""
    try:
        message: Any = email.message_from_bytes(content, policy=email.policy.default)
        bodies = (message.get_body(preferencelist=(kind,)) for kind in ("plain", "html"))
        body = next((own for own in bodies if own and own.get_payload().strip()), None)
        text = body.get_payload(decode=True).decode(body.get_content_charset("utf-8"), "replace") if body else ""
        text = _as_page(text) if body and body.get_content_subtype() == "html" else text
        about = {
            "from": parseaddr(str(message["from"] or ""))[1],
            "date": message["date"],
            "subject": message["subject"],
        }
    except (LookupError, ValueError, AttributeError, TypeError, RecursionError) as error:
        raise InputError(f"This mail cannot be read ({error}).") from None
    return about | {"text": text.replace("\r\n", "\n")}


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
