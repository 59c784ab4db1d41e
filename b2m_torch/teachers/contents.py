"""The list of items in a reply, wherever the server or the model has put it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from b2m_torch.teachers.faults import CUT_REPLY, REFUSAL, UNREADABLE, Fault

OPENING = re.compile(r'\{\s*"|\[\s*\{')
END_OF_THOUGHT = re.compile(r"(?i)</(?:think|thinking|thought|reasoning)>|\[/think\]")
MOST_TRIES = 1000


def items_in(choice: Any) -> list[Any] | Fault:
    try:
        message = choice["message"]
        if message.get("refusal") or choice.get("finish_reason") == "content_filter":
            return Fault(REFUSAL, str(message.get("refusal") or ""))
        if choice.get("finish_reason") in ("length", "model_length"):
            return Fault(CUT_REPLY)
        text = _text(message)
    except (AttributeError, KeyError, TypeError):
        return Fault(UNREADABLE, json.dumps(choice))
    values = list(_json_values(END_OF_THOUGHT.split(text)[-1]))
    lists = [found for value in values if (found := _records(value))]
    loose = [value for value in values if isinstance(value, dict) and value.keys() & {"id", "text"}]
    return lists[-1] if lists else loose or Fault(UNREADABLE, text)  # an earlier list is a draft


def _text(message: dict[str, Any]) -> str:
    """Thoughts count only if there is nothing else."""
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(chunk.get("text", "") for chunk in content if chunk.get("type") == "text")
    calls = [call["function"]["arguments"] for call in message.get("tool_calls") or ()]
    places = [content, *calls, message.get("reasoning_content"), message.get("reasoning")]
    texts = (json.dumps(own) if isinstance(own, dict) else own for own in places if own)
    return next((own for own in texts if own.strip()), "")


def _json_values(text: str) -> Iterator[Any]:
    position = 0
    for _ in range(MOST_TRIES):
        if not (opening := OPENING.search(text, position)):
            return
        try:
            value, position = json.JSONDecoder().raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            position = opening.start() + 1
        else:
            yield value


def _records(value: Any) -> list[Any]:
    """A bare list, or an object's list under any name."""
    parts = [value.get("items"), *value.values()] if isinstance(value, dict) else [value]
    return next((part for part in parts if isinstance(part, list) and any(isinstance(own, dict) for own in part)), [])
