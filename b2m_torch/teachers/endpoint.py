"""One request to an OpenAI-compatible endpoint, and all that can go wrong with it."""

import json
import os
import re
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from pydantic import HttpUrl, TypeAdapter, ValidationError

from b2m_torch.errors import InputError
from b2m_torch.teachers.replies import RATE_LIMIT, SERVER_ERROR, TIMEOUT, UNREACHABLE, Gap

KEY_VARIABLE = "B2M_LLM_KEY"
CONNECT_SECONDS = 2.0
TOO_LONG = "prompt beyond the context"
MOST_CHARACTERS_IN_A_TOKEN = 6  # on average; past that, the server has cut the prompt in silence, as Ollama may
SMALLEST_CONTEXT = 500


class Endpoint:
    def __init__(self, url: str, model: str, key: str | None, timeout: float) -> None:
        try:
            parsed = TypeAdapter(HttpUrl).validate_python(url)
        except ValidationError:
            raise InputError("The endpoint's address must be like http://localhost:11434/v1.") from None
        if parsed.username or parsed.password or parsed.query or parsed.fragment:
            raise InputError(f"The endpoint's address must have no user, key or query. Put a key in {KEY_VARIABLE}.")
        self.url, self.model, self._timeout = str(parsed).rstrip("/").removesuffix("/chat/completions"), model, timeout
        # OpenAI's key goes to OpenAI alone.
        own = os.environ.get("OPENAI_API_KEY") if self.url.startswith("https://api.openai.com/") else None
        self._key, self._options = (key or os.environ.get(KEY_VARIABLE) or own or "").strip(), {"temperature": 0}
        if not re.fullmatch("[!-~]*", self._key):
            raise InputError("The key has a space or a character that no key has.")
        self._has_replied = False

    @cached_property
    def _client(self) -> Any:
        try:
            import openai
        except ImportError:
            raise InputError('An LLM needs the openai client: pip install "b2m_torch[llm]".') from None
        is_local = urlsplit(self.url).hostname in ("localhost", "127.0.0.1", "::1")
        client = openai.OpenAI(
            base_url=self.url,
            api_key=self._key or "none",
            timeout=openai.Timeout(self._timeout, connect=CONNECT_SECONDS),
            # Neither a redirect nor, for this machine, a proxy may take the items anywhere else.
            http_client=openai.DefaultHttpxClient(follow_redirects=False, trust_env=not is_local),
        )
        if not self.url.startswith("https://api.openai.com/"):
            client.organization = client.project = None
        return client

    def items(self, messages: list[dict[str, str]], schema: dict[str, Any]) -> tuple[list[Any] | Gap, int]:
        """The reply's list of items, and the tokens that it cost. A fault that every request would have is an error."""
        client, form = (
            self._client,
            {"type": "json_schema", "json_schema": {"name": "items", "strict": True, "schema": schema}},
        )
        import openai

        try:
            reply = client.chat.completions.create(
                model=self.model, messages=messages, response_format=form, **self._options
            )
        except openai.APIConnectionError as error:
            is_slow = isinstance(error, openai.APITimeoutError) and "Connect" not in type(error.__cause__).__name__
            if not is_slow and not self._has_replied:
                raise InputError(
                    f"Nothing answers at {self.url}. Is the address right, and the server running?"
                ) from None
            return Gap(TIMEOUT if is_slow else UNREACHABLE), 0
        except openai.APIStatusError as error:
            if error.status_code == 400 and "temperature" in error.message and self._options:  # as reasoning models do
                self._options = {}
                return self.items(messages, schema)
            return self._gap(error.status_code, error.message), 0
        except (openai.APIError, ValueError):
            reply = None
        if not getattr(reply, "choices", None) and not self._has_replied:
            raise InputError(f"{self.url} does not reply as an OpenAI-compatible endpoint. Does it end in /v1?")
        self._has_replied, usage = True, getattr(reply, "usage", None)
        read, tokens = (getattr(usage, name, 0) or 0 for name in ("prompt_tokens", "total_tokens"))
        length = sum(len(" ".join(message["content"].split())) for message in messages)
        is_cut = SMALLEST_CONTEXT <= read < length / MOST_CHARACTERS_IN_A_TOKEN
        return Gap(TOO_LONG) if is_cut else _content(reply), tokens

    def _gap(self, status: int, message: str) -> Gap:
        if status in (401, 403):  # the server's own words may quote the key
            raise InputError(
                f"{self.url} refuses the key ({status}). Give one in {KEY_VARIABLE}, or as key=."
            ) from None
        if status == 429 or status >= 500 or status == 408:
            return Gap({429: RATE_LIMIT, 408: TIMEOUT}.get(status, SERVER_ERROR))
        if status == 413 or (status == 400 and re.search(r"(?i)context|too (long|large|many tokens)", message)):
            return Gap(TOO_LONG)
        if status == 400 and (self._has_replied or re.search(r"(?i)content.?(filter|policy|management)", message)):
            return Gap("refusal")
        said = " ".join((message.replace(self._key, "…") if self._key else message).split())[:200]
        raise InputError(
            f"{self.url} refuses to run {self.model!r} ({status}). Are both right? It says: {said}"
        ) from None


def _content(reply: Any) -> list[Any] | Gap:
    try:
        choice = reply.choices[0]
        if choice.message.refusal or choice.finish_reason == "content_filter":
            return Gap("refusal")
        if choice.finish_reason == "length":
            return Gap("cut reply")
        text = choice.message.content.rpartition("</think>")[2].strip().strip("`").removeprefix("json")
        return items if isinstance(items := json.loads(text)["items"], list) else Gap("unreadable reply")
    except (AttributeError, IndexError, KeyError, TypeError, ValueError, RecursionError):
        return Gap("unreadable reply")
