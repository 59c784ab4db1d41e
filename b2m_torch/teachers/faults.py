"""What a server's error means. Statuses alone do not tell: used-up credit is a 429, a 402 or a 400."""

import re
from typing import NamedTuple

# The same question may well get a reply later.
RATE_LIMIT, TIMEOUT, UNREACHABLE, SERVER_ERROR = PASSING = "rate limit", "timeout", "no connection", "server error"
# A shorter one may.
TOO_LONG, CUT_REPLY = OF_LENGTH = "prompt beyond the context", "cut reply"
NO_CREDIT, REFUSAL, UNREADABLE, MISSING = "used-up credit", "refusal", "unreadable reply", "missing from the reply"
# The endpoint deals with these itself.
BAD_KEY, BAD_REQUEST, NO_SCHEMA, NO_SYSTEM_ROLE, NO_TEMPERATURE = "key", "request", "schema", "role", "temperature"

# Each has the statuses that it comes with, and its words. The first that fits is taken.
SIGNS = (
    (NO_CREDIT, (402,), ""),
    (NO_CREDIT, (400, 403, 429), r"insufficient.(quota|credit|balance|funds)|credit balance|billing.hard|key limit"),
    (REFUSAL, (400, 403), r"flagged|moderation|content.?(filter|policy|management)|content exists risk"),
    (BAD_KEY, (401, 403), ""),
    (BAD_KEY, (400,), r"api.key.(not.valid|invalid)|(invalid|incorrect).api.key"),
    (TOO_LONG, (413,), ""),
    (RATE_LIMIT, (429,), ""),
    (TIMEOUT, (408, 504), ""),
    (UNREADABLE, (400,), r"json_validate_failed"),
    (NO_TEMPERATURE, (400, 422), r"temperature"),
    (NO_SYSTEM_ROLE, (400, 422, 500), r"system.(role|message|prompt)|role.{0,60}system|roles must|developer instr"),
    (NO_SCHEMA, (400, 422, 500, 501), r"schema|response.?format|json.(object|mode)|m(ax|in)Items|grammar|structured"),
    (TOO_LONG, (400, 422, 500), r"context.(size|length|window)|too (long|large|many tokens)|token (count|limit)"),
    (SERVER_ERROR, range(500, 600), ""),
)  # fmt: skip


class Fault(NamedTuple):
    """Of a whole request."""

    cause: str
    said: str = ""  # by the server
    seconds: float | None = None  # that it asks to be left alone


def cause_of(status: int, body: str) -> str:
    fitting = (
        cause for cause, statuses, words in SIGNS if status in statuses and re.search(words, body, re.IGNORECASE)
    )
    return next(fitting, BAD_REQUEST)
