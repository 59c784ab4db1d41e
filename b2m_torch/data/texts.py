"""A text as people read it, and in a normal form."""

import re
import unicodedata
from typing import Literal

LONG_RUN = re.compile(r"((?:[^\w\s]|[\uff9e\uff9f]){64})")  # of what may be combining marks
BLOCKS = "p, div, br, hr, li, tr, h1, h2, h3, h4, h5, h6, blockquote, pre, dt, dd, section, article, table"
UNSEEN = "head, style, script, template, title, [hidden], [style*='display:none' i], [style*='display: none' i]"
DOCUMENT = re.compile(
    r"(?i)\s*<(?:!doctype html|\?xml\b|!--|(?:html|head|body|style|meta|div|p|table|center|h\d)[\s>])"
)
ENDED = re.compile(r"(?i)</(?:html|body|style|div|p|td|li|h\d)>|<body[\s>]")
# Tags as programs write them. People who talk about a tag put spaces around it.
MARKUP = re.compile(r"(?i)[^\s`](?=</(?:div|p|td|li|span|font|a)>|<br ?/?>)|<(?:div|p|span|td|font) style=")


def normalised(form: Literal["NFC", "NFKC"], text: str) -> str:
    """In time that grows with the length alone: Python sorts each run of combining marks in quadratic time."""
    return text if text.isascii() else "".join(unicodedata.normalize(form, part) for part in LONG_RUN.split(text))


def readable(text: str) -> str:
    """What a browser shows of HTML. Any other text passes, though it may speak of a tag."""
    if "<" not in text or not ((DOCUMENT.match(text) and ENDED.search(text)) or len(MARKUP.findall(text)) > 1):
        return text
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(" ".join(text.split()))
    for node in reversed(page.css(UNSEEN)):
        node.decompose()
    for selector, gap in ((BLOCKS, "\n"), ("td, th", " ")):
        for node in page.css(selector):
            node.insert_before(gap)
            node.insert_after(gap)
    lines = (" ".join(line.split()) for line in (page.body.text() if page.body else "").splitlines())
    return "\n".join(filter(None, lines))
