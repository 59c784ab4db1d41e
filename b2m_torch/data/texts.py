"""A text as people read it, and in a normal form."""

import re
import unicodedata
from typing import Literal

FIRST_PAGE = "\u2060\f"  # how the text of a PDF starts
LONG_RUN = re.compile(r"((?:[^\w\s]|[\uff9e\uff9f]){64})")  # of what may be combining marks
BLOCKS = "p, div, br, hr, li, tr, h1, h2, h3, h4, h5, h6, blockquote, pre, dt, dd, section, article, table"
UNSEEN = "head, style, script, template, title, [hidden], [style*='display:none' i], [style*='display: none' i]"
DOCUMENT = re.compile(
    r"(?i)\s*<(?:!doctype html|\?xml\b|!--|(?:html|head|body|style|meta|div|p|table|center|h\d)[\s>])"
)
ENDED = re.compile(r"(?i)</(?:html|body|style|div|p|td|li|h\d)>|<body[\s>]")
# Tags as programs write them. People who talk about a tag put spaces around it.
MARKUP = re.compile(r"(?i)[^\s`](?=</(?:div|p|td|li|span|font|a)>|<br ?/?>)|<(?:div|p|span|td|font) style=")

# Each <, with the rest of any tag that it starts.
BRACKET = re.compile(
    r"""(?ix) < (?: (?P<declaration> !-- | (?:!doctype|\?xml|!\[(?:end)?if) [^<>]*> )
                  | /? (?P<name> [a-z][\w:-]*+ )
                    (?P<attributes> \s (?: =\s*"[^"]*" | =\s*'[^']*' | [^<>] )*+ )? /?> )?"""
)
END_TAG = re.compile(r"</([\w:-]+)\s*>|<([\w:-]+) ?/>")
ELEMENTS = re.compile(
    "html|head|body|div|span|p|br|wbr|hr|h[1-6]|a|b|i|u|em|strong|font|center|blockquote|pre|img|ul|ol|li|dl|dt|dd"
    "|table|thead|tbody|tfoot|tr|td|th|col|colgroup"
)
# People write these as placeholders and types too, as in <address> or List<Object>.
WORDLIKE_ELEMENTS = re.compile(
    "abbr|acronym|address|area|article|aside|audio|base|basefont|bdi|bdo|big|button|canvas|caption|cite|code|data"
    "|datalist|del|details|dfn|dialog|dir|embed|fieldset|figcaption|figure|footer|form|frame|frameset|header|hgroup"
    "|iframe|input|ins|kbd|label|legend|link|main|map|mark|marquee|menu|meta|meter|nav|nobr|noscript|object|optgroup"
    "|option|output|param|picture|progress|q|rp|rt|ruby|s|samp|script|search|section|select|slot|small|source|strike"
    "|style|sub|summary|sup|template|textarea|time|title|track|tt|var|video"
    "|svg|g|defs|use|symbol|path|circle|ellipse|line|polygon|polyline|rect|math|mi|mn|mo|mrow|msub|msup|mfrac"
    r"|xml|(?:[movwx]|st\d):\w+|\w+-[\w-]+"  # Microsoft Office's, and custom elements
)
BARE_ATTRIBUTE = re.compile(r"(?i)/|hidden|nowrap|noshade|border|alt|class|style|open|controls|itemscope|\w+-[\w-]+")


def normalised(form: Literal["NFC", "NFKC"], text: str) -> str:
    """In time that grows with the length alone: Python sorts each run of combining marks in quadratic time."""
    return text if text.isascii() else "".join(unicodedata.normalize(form, part) for part in LONG_RUN.split(text))


def readable(text: str) -> str:
    """What a browser shows of HTML. Any other text passes, though it may speak of a tag."""
    if "<" not in text or text.startswith(FIRST_PAGE):
        return text
    if not ((DOCUMENT.match(text) and ENDED.search(text)) or len(MARKUP.findall(text)) > 1):
        return text
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(_with_words_escaped(" ".join(text.split())))
    for node in reversed(page.css(UNSEEN)):
        node.decompose()
    for selector, gap in ((BLOCKS, "\n"), ("td, th", " ")):
        for node in page.css(selector):
            node.insert_before(gap)
            node.insert_after(gap)
    lines = (" ".join(line.split()) for line in (page.body.text() if page.body else "").splitlines())
    return "\n".join(filter(None, lines))


def _with_words_escaped(html: str) -> str:
    """Only HTML's own elements are markup. A parser would swallow <anna@example.org> or `a<limit then` too."""
    ended = {(end or empty).lower() for end, empty in END_TAG.findall(html)}
    last_comment_end = html.rfind("-->")

    def is_markup(bracket: re.Match[str]) -> bool:
        if bracket["declaration"]:
            return bracket["declaration"] != "!--" or bracket.start() < last_comment_end
        name = (bracket["name"] or "").lower()
        attributes = bracket["attributes"] or ""
        has_values = "=" in attributes
        if not has_values and not all(map(BARE_ATTRIBUTE.fullmatch, attributes.split())):
            return False  # as in `a<b and c>d`
        if WORDLIKE_ELEMENTS.fullmatch(name):
            return has_values or name in ended
        return bool(ELEMENTS.fullmatch(name))

    return BRACKET.sub(lambda bracket: bracket[0] if is_markup(bracket) else bracket[0].replace("<", "&lt;"), html)
