"""What a column's name says of its content."""

import re

from b2m_torch.io.table import column_key

TEXT_NAMES = ("text", "texts", "comment", "comments", "message", "messages", "review", "reviews", "body", "sentence")
TITLE = re.compile(
    r"(?:article|case|document|e?mail|issue|message|paper|post|question|review|ticket)?(?:title|subject|headline|summary)"
    r"|shortdescription|betreff|titel|titre|objet|asunto|t[ií]tulo|oggetto|titolo|件名|标题"
)
PERSON = "customer|client|user|author|contact|sender|patient|employee|respondent"
PERSONAL = re.compile(
    rf"(?:{PERSON})|(?:{PERSON}|your|first|last|full|sur)?name"
    rf"|(?:{PERSON}|your|home|postal|billing|shipping|delivery|street|e?mail)?(?:address|street|e?mail)"
    rf"|(?:{PERSON}|your)?(?:iban|account|card|(?:tele)?phone|mobile|passport)(?:number|no)?|(?:zip|post|postal)code"
)


def is_text_name(name: str) -> bool:
    return column_key(name) in TEXT_NAMES


def is_title(name: str) -> bool:
    return bool(TITLE.fullmatch(column_key(name)))


def is_personal(name: str) -> bool:
    """Whether it says who someone is, or how to reach or pay them."""
    return bool(PERSONAL.fullmatch(column_key(name)))
