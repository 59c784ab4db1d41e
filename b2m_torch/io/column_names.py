"""What a column's name says of its content."""

import re

from b2m_torch.io.table import column_key

TEXT_NAMES = ("text", "texts", "comment", "comments", "message", "messages", "review", "reviews", "body", "sentence")
TITLE = re.compile(
    r"(?:article|case|document|e?mail|issue|message|paper|post|question|review|ticket)?(?:title|subject|headline|summary)"
    r"|shortdescription|betreff|titel|titre|objet|asunto|t[ií]tulo|oggetto|titolo|件名|标题"
)
PERSON = "customer|client|user|author|contact|sender|patient|employee|respondent|agent|assignee|reporter"
PERSON += "|kunde|kontakt|betreuer|bearbeiter"
PERSONAL = re.compile(
    rf"(?:{PERSON})|(?:{PERSON}|your|first|last|full|sur)?name"
    rf"|(?:{PERSON}|your|home|postal|billing|shipping|delivery|street|e?mail)?(?:address|street|e?mail)"
    rf"|(?:{PERSON}|your)?(?:iban|account|card|(?:tele)?phone|mobile|passport)(?:number|no)?|(?:zip|post|postal)code"
)
INTERNAL = re.compile(
    r"(?i)internal|\bintern(e[rs]?)?\b|private|confidential|agent|staff|(?<![a-z])notes?\b|vermerk|notiz"
    r"|contact details|your (full )?(name|address|e-?mail|phone)"
)
# "Number" alone does not make one: an atomic number is a measurement.
NUMBERED = "ticket|case|issue|incident|request|order|invoice|claim|complaint|booking|tracking|serial|record|row|item"
NUMBERED += "|document|message|response|respondent|participant|patient|customer|client|member|employee|id|ref|reference"
REFERENCE = re.compile(
    rf"(?:{NUMBERED})(?:#|number|num|no|nr|n[°º]|ref|reference|key)|(?:y?our)?ref(?:erence)?|ticket|case|#|no|nr"
    r"|(?:ticket|fall|vorgangs|auftrags|bestell|rechnungs|kunden)(?:nummer|nr)"
)
BIRTH = re.compile(r"(?i)birth|born|\bdob\b|geburt|naissance|nacimiento|nascita")
WEIGHT = re.compile(r"(?i)weight|gewicht|poids|pond[eé]ra|(?<![a-z])(?:peso|pes[oi]|p?wg?t|wght|wgt\w*)(?![a-z])")


def is_text_name(name: str) -> bool:
    return column_key(name) in TEXT_NAMES


def is_title(name: str) -> bool:
    return bool(TITLE.fullmatch(column_key(name.rpartition(".")[2] or name)))


def is_personal(name: str) -> bool:
    """Whether it says who someone is, or how to reach or pay them."""
    return bool(PERSONAL.fullmatch(column_key(name)))


def is_internal(name: str) -> bool:
    """Whether it has the team's own notes, or asks how to reach someone."""
    return bool(INTERNAL.search(name.replace("_", " ")))


def is_reference(name: str) -> bool:
    """Whether it is a name for the numbers that things are filed under, such as `Ticket #` or `Case no.`."""
    return bool(REFERENCE.fullmatch(column_key(name).replace(".", "")))


def is_of_birth(name: str) -> bool:
    return bool(BIRTH.search(name.replace("_", " ")))


def is_of_weights(name: str) -> bool:
    return bool(WEIGHT.search(name))
