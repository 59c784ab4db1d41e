"""Tiny PDF and Word files."""

import docx
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

PICTURE = "q 600 0 0 780 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI Q"
SCAN = None


def write_pdf(path, *pages, is_locked=False):
    """A page is its printed lines in one string, or SCAN. One that starts with SCAN's picture has both."""
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for page in pages:
        page = PICTURE if page is SCAN else page
        lines = " ".join(f"<{line.encode().hex()}> Tj T*" for line in page.removeprefix(PICTURE).splitlines())
        content = PICTURE * page.startswith(PICTURE) + f" BT /F 10 Tf 12 TL 40 750 Td {lines} ET"
        resources = "/MediaBox [0 0 612 792] /Resources << /Font << /F 3 0 R >> >>"
        objects.append(f"<< /Type /Page /Parent 2 0 R {resources} /Contents {len(objects) + 2} 0 R >>")
        objects.append(f"<< /Length {len(content)} >>\nstream\n{content}\nendstream")
    lock = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >> /ID [<01> <01>]"
    file = "%PDF-1.4\n"
    index = f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, start=1):
        index += f"{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {lock * is_locked} >>\nstartxref\n{len(file)}\n%%EOF"
    path.write_bytes((file + index + trailer).encode())
    return path


def run(text):
    return f'<w:r><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(text):
    return f"<w:p>{run(text)}</w:p>"


def write_docx(path, *blocks):
    """Each block is Word's XML of a paragraph or a table."""
    document = docx.Document()
    document.element.body[:0] = list(parse_xml(f"<w:body {nsdecls('w')}>{''.join(blocks)}</w:body>"))
    document.save(path)
    return path
