"""Where a passage stands on a card. The model counts characters of one joined text, and a browser UTF-16 units."""

import re
from bisect import bisect_left
from collections.abc import Mapping
from typing import Any

from b2m_torch.labelling.sheets.long_texts import LONG

Span = tuple[int, int]
TWO_UNITS = re.compile("[\U00010000-\U0010ffff]")


def is_long(fields: list[dict[str, Any]], text_columns: list[str]) -> bool:
    """Whether a card's texts, joined as the model joins them, get passages."""
    return sum(len(field["value"]) for field in fields if field["is_text"]) + len(text_columns) - 1 > LONG


def placed(
    spans: Mapping[int, Span], fields: list[dict[str, Any]], text_columns: list[str]
) -> dict[int, list[dict[str, int]]]:
    """Each tag's passage in pieces, one for each of the card's fields that it runs through."""
    numbers = {field["name"]: number for number, field in enumerate(fields)}
    pieces: dict[int, list[dict[str, int]]] = {tag: [] for tag in spans}
    offset = 0
    for name in text_columns:
        text = fields[numbers[name]]["value"] if name in numbers else ""  # a card leaves out a blank cell
        wide = [] if text.isascii() else [match.start() for match in TWO_UNITS.finditer(text)]
        for tag, span in spans.items():
            start = max(span[0] - offset, 0)
            end = min(span[1] - offset, len(text))
            if start < end:
                start += bisect_left(wide, start)
                end += bisect_left(wide, end)
                pieces[tag].append({"field": numbers[name], "start": start, "end": end})
        offset += len(text) + 1
    return pieces
