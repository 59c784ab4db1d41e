"""Users' text in Markdown."""

import re


def escaped(text: str) -> str:
    """On one line, and with nothing that Markdown or HTML would obey."""
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(text.split()))
