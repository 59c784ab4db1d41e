"""The pages of a PDF as one running text, which tells on which page each of its characters is.

A form feed stands before each page, and an invisible character before the first, as cells lose white space at their
ends. So the pages go wherever the text goes: into a project, a sheet, and back.
"""

import re
from collections import Counter
from itertools import pairwise

from b2m_torch.data.sentences import passage_spans
from b2m_torch.data.texts import FIRST_PAGE, normalised
from b2m_torch.io.cell_kinds import UNSPACED

EDGE_LINES = 2  # at the top and at the bottom of a page, where a running head or foot may be
FULL_LINE = 0.85  # of the width of a page's long lines
HYPHEN = "[\x02\ufffe]"  # PDFium's signs for one at the end of a line
BROKEN_WORD = re.compile(rf"\b(\w++)(?:{HYPHEN}\n?|[-\u2010]\n)(\w+)")
PAGE_NUMBER = re.compile(r"(?i)[-–—_ ]*(?:page )?(\d{1,5})(?: ?(?:of|/) ?\d+)?[-–—_ ]*")
FULL_STOP = re.compile(r"""[.!?]["”’)]?(?=\s(?P<next>.))""")
LIGATURE = re.compile("[\ufb00-\ufb06]")
UNSPACED_SIGN = re.compile(f"{UNSPACED.pattern}|[\u3000-\u303f\uff00-\uffef]")  # letters and punctuation


def paged_text(pages: list[str]) -> str:
    """From each page's lines as they are printed. A sentence belongs to the page on which it starts."""
    lines = _without_running_lines([_lines(page) for page in pages])
    whole = "\n".join(line for own in lines for line in own).lower()
    words = set(re.findall(r"\w+(?:-\w+)*", BROKEN_WORD.sub(" ", whole)))
    texts = [_mended(_unwrapped(own), words) for own in lines]
    for number in reversed(range(1, len(texts))):
        before, text = texts[number - 1], texts[number]
        if before and text[:1].islower() and before[-1] not in ".!?":
            end = _end_of_sentence(text)
            texts[number - 1] = _mended(before + _gap(before, text) + text[:end], words)
            texts[number] = text[end:].lstrip()
    return FIRST_PAGE + re.sub(HYPHEN, "-", "\n\f".join(texts)).rstrip()


def has_pages(text: str) -> bool:
    return FIRST_PAGE in text


def page_of(text: str, start: int, end: int) -> int | None:
    """A passage's, from 1, or None if it is not from a PDF. It may begin with a few words of the page before."""
    first = text.find(FIRST_PAGE, 0, end)
    if first < 0:
        return None
    lengths = [len(part.strip()) for part in text[start:end].split("\f")]
    return text.count("\f", first, start) + lengths.index(max(lengths))


def past_the_mark(text: str, start: int, end: int) -> int:
    """The start of a passage, without what stands before a PDF's first word."""
    passage = text[start:end]
    return end - len(passage[1:].lstrip()) if passage.startswith(FIRST_PAGE) else start


def _end_of_sentence(text: str) -> int:
    """Of the first. It may be too short to be a passage of its own."""
    end = passage_spans(text)[0][1]
    stops = (stop.end() for stop in FULL_STOP.finditer(text, 0, end) if not stop["next"].islower())
    return next(stops, end)


def _lines(page: str) -> list[str]:
    page = LIGATURE.sub(lambda letters: normalised("NFKC", letters[0]), page)
    page = re.sub(r"\xad\s*", "", page)  # a soft hyphen is never part of a word
    return [" ".join(words) for line in page.splitlines() if (words := line.split())]


def _without_running_lines(pages: list[list[str]]) -> list[list[str]]:
    """Page numbers go, and so do heads and feet that most pages repeat, but for their first time."""

    def kind(line: str, page: int) -> str | int:
        number = PAGE_NUMBER.fullmatch(line)
        return int(number[1]) - page if number else line

    # On a page of a few lines, all are at an edge.
    edges = [
        {place: kind(lines[place], page) for place in (*range(EDGE_LINES), *range(len(lines))[-EDGE_LINES:])}
        if len(lines) > 2 * EDGE_LINES
        else {}
        for page, lines in enumerate(pages)
    ]
    counts = Counter(own for edge in edges for own in set(edge.values()))
    running = {own for own, count in counts.items() if count > max(len(pages) / 2, 1 if isinstance(own, int) else 2)}
    to_drop: set[str | int] = {own for own in running if isinstance(own, int)}
    kept = []
    for lines, edge in zip(pages, edges, strict=True):
        kept.append([line for place, line in enumerate(lines) if edge.get(place) not in to_drop])
        to_drop |= running & set(edge.values())
    return kept


def _unwrapped(lines: list[str]) -> str:
    """A line goes on in the next if that starts in lower case, or with a word that there was no room for."""
    if not lines:
        return ""
    width = sorted(map(len, lines))[len(lines) * 4 // 5]
    parts = [lines[0]]
    for before, line in pairwise(lines):
        is_full = len(before) + len(line.partition(" ")[0][:20]) >= FULL_LINE * width
        parts += [_gap(before, line) if is_full or line[0].islower() else "\n", line]
    return "".join(parts)


def _gap(before: str, after: str) -> str:
    """What stands between two lines of one sentence. The break after a word's hyphen is left to `_mended`."""
    if re.fullmatch(rf"\w(?:[-\u2010]|{HYPHEN})", before[-2:]) and after[0].isalnum():
        return "\n"
    return "" if UNSPACED_SIGN.match(before[-1]) and UNSPACED_SIGN.match(after[0]) else " "


def _mended(text: str, words: set[str]) -> str:
    """The document's own `words` tell termi-nation from third-party."""

    def mended(broken: re.Match[str]) -> str:
        first, second = broken.groups()
        whole, compound = first + second, f"{first}-{second}"
        if whole.lower() in words and compound.lower() not in words:
            return whole
        are_words = compound.lower() in words or {first.lower(), second.lower()} <= words
        could_be_one = whole.isalpha() and (second.islower() or whole.isupper())
        return whole if could_be_one and not are_words else compound

    return BROKEN_WORD.sub(mended, text)
