"""One request to an OpenAI-compatible endpoint, in a form that it takes."""

import os
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from pydantic import HttpUrl, TypeAdapter, ValidationError

from b2m_torch.errors import InputError, how
from b2m_torch.teachers import faults
from b2m_torch.teachers.contents import items_in
from b2m_torch.teachers.faults import Fault
from b2m_torch.teachers.tokens import is_cut

KEY_VARIABLE = "B2M_LLM_KEY"
OPENAI = "https://api.openai.com/"
AZURE = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")
CONNECT_SECONDS = 2.0
LONGEST_QUOTE = 300
BOUNDED, UNBOUNDED, ANY_JSON, PLAIN = range(4)  # the forms of a reply that can be asked for, the strictest first

Schema = Callable[[bool], dict[str, Any]]  # with bounds, or without


class Form(NamedTuple):
    reply: int = BOUNDED
    has_system_role: bool = True
    has_temperature: bool = True


class Outcome(NamedTuple):
    items: list[Any] | Fault
    tokens: int = 0
    is_paid: bool = False  # whether a model has run


class Endpoint:
    def __init__(self, url: str, model: str, key: str | None, timeout: float) -> None:
        self.url, self._query = _address(url)
        self.model, self._timeout = model, timeout
        own = os.environ.get("OPENAI_API_KEY") if self.url.startswith(OPENAI) else None
        self._key = (key or os.environ.get(KEY_VARIABLE) or own or "").strip()
        if not re.fullmatch("[!-~]*", self._key):
            raise InputError("The key has a space or a character that no key has.")
        self._form = Form()
        self._has_replied = False

    def send(self, instructions: str, data: str, schema: Schema) -> Outcome:
        """It steps down to a form that the server takes. A wrong address, key or model is an error."""
        form = self._form
        while True:
            outcome = self._post(self._body(instructions, data, schema, form), f"{instructions} {data}")
            if not isinstance(fault := outcome.items, Fault) or (simpler := self._simpler(form, fault)) == form:
                break
            form = simpler
        if outcome.is_paid:
            self._form, self._has_replied = form, True
        if not isinstance(fault, Fault):
            return outcome
        if fault.cause == faults.BAD_KEY:  # the server's own words may quote a part of the key
            advice = how(f"Give one in {KEY_VARIABLE}, or as key=.", "Check it.")
            raise InputError(f"{self.url} refuses the key. {advice}")
        fault = fault._replace(said=self._quoted(fault.said))
        if fault.cause in (faults.BAD_REQUEST, faults.NO_SCHEMA, faults.NO_SYSTEM_ROLE, faults.NO_TEMPERATURE):
            if not self._has_replied:
                raise InputError(f"{self.url} refuses to run {self.model!r}. Are both right? It says: {fault.said}")
            fault = fault._replace(cause=faults.REFUSAL)
        return outcome._replace(items=fault)

    def _simpler(self, form: Form, fault: Fault) -> Form:
        if fault.cause == faults.NO_TEMPERATURE:  # as with reasoning models
            return form._replace(has_temperature=False)
        if fault.cause == faults.NO_SYSTEM_ROLE:
            return form._replace(has_system_role=False)
        # Some servers say no more than that an argument is invalid.
        is_unexplained = fault.cause == faults.BAD_REQUEST and fault.said.startswith(("(400)", "(422)"))
        if fault.cause == faults.NO_SCHEMA or (is_unexplained and not self._has_replied):
            return form._replace(reply=min(form.reply + 1, PLAIN))
        return form

    def _body(self, instructions: str, data: str, schema: Schema, form: Form) -> dict[str, Any]:
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": data}]
        if not form.has_system_role:
            messages = [{"role": "user", "content": f"{instructions}\n\n{data}"}]
        body: dict[str, Any] = {"model": self.model, "messages": messages}
        if form.has_temperature:
            body["temperature"] = 0
        if form.reply in (BOUNDED, UNBOUNDED):
            named = {"name": "items", "strict": True, "schema": schema(form.reply == BOUNDED)}
            body["response_format"] = {"type": "json_schema", "json_schema": named}
        elif form.reply == ANY_JSON:
            body["response_format"] = {"type": "json_object"}
        return body

    def _post(self, body: dict[str, Any], prompt: str) -> Outcome:
        client = self._client
        import httpx

        try:
            response = client.post(f"{self.url}/chat/completions", json=body, params=self._query)
        except (httpx.ReadTimeout, httpx.WriteTimeout):
            return Outcome(Fault(faults.TIMEOUT, seconds=0))
        except httpx.RequestError as error:
            if not self._has_replied and isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
                raise InputError(
                    f"Nothing answers at {self.url}. Is the address right, and the server running? ({error})"
                ) from None
            return Outcome(Fault(faults.UNREACHABLE, str(error)))
        reply = _object_in(response)
        choice = next(iter(choices), None) if isinstance(choices := reply.get("choices"), list) else None
        error_of_choice = choice.get("error") if isinstance(choice, dict) else None
        if (about := reply.get("error") or error_of_choice) or not response.is_success:
            return Outcome(_fault(response, about or reply))
        if choice is None and not reply.keys() & {"choices", "usage"} and not self._has_replied:
            raise InputError(f"{self.url} does not reply as an OpenAI-compatible endpoint. Does it end in /v1?")
        n_read, n_written, n_tokens = (_count(reply, f"{part}_tokens") for part in ("prompt", "completion", "total"))
        items = Fault(faults.UNREADABLE, response.text) if choice is None else items_in(choice)
        if is_cut(prompt, n_read):
            items = Fault(faults.TOO_LONG, f"It read only {n_read:,} tokens of the prompt.")
        return Outcome(items, n_tokens or n_read + n_written, is_paid=True)

    @cached_property
    def _client(self) -> Any:
        try:
            import httpx
        except ImportError:
            raise InputError('An LLM needs httpx: pip install "b2m_torch[llm]".') from None
        headers = {"api-key": self._key} if self._query else {"Authorization": f"Bearer {self._key or 'none'}"}
        if self.url.startswith(OPENAI):
            names = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
            headers |= {header: os.environ[name] for header, name in names.items() if os.environ.get(name)}
        is_local = urlsplit(self.url).hostname in ("localhost", "127.0.0.1", "::1")
        # Neither a redirect nor, for this machine, a proxy may take the items anywhere else.
        timeout = httpx.Timeout(self._timeout, connect=CONNECT_SECONDS)
        return httpx.Client(headers=headers, timeout=timeout, follow_redirects=False, trust_env=not is_local)

    def _quoted(self, said: str) -> str:
        return " ".join((said.replace(self._key, "…") if self._key else said).split())[:LONGEST_QUOTE]


def _address(url: str) -> tuple[str, dict[str, str]]:
    """The base, and the query that Azure's deployments need."""
    try:
        parsed = TypeAdapter(HttpUrl).validate_python(url)
    except ValidationError:
        raise InputError("The endpoint's address must be like http://localhost:11434/v1.") from None
    query = dict(parse_qsl(parsed.query or "", keep_blank_values=True))
    if parsed.username or parsed.password or parsed.fragment or query.keys() - {"api-version"}:
        advice = how(f" Put a key in {KEY_VARIABLE}.", "")
        raise InputError(f"The endpoint's address must have no user, key or query but api-version.{advice}")
    parts = urlsplit(str(parsed))
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    if (query or (parsed.host or "").endswith(AZURE)) and path in ("", "/openai", "/openai/responses", "/openai/v1"):
        path, query = "/openai/v1", {}
    return f"{parts.scheme}://{parts.netloc}{path}", query


def _object_in(response: Any) -> dict[str, Any]:
    try:
        value = response.json()
    except (ValueError, RecursionError):
        return {}
    value = value[0] if isinstance(value, list) and value else value  # as Gemini sends an error
    return value if isinstance(value, dict) else {}


def _count(reply: dict[str, Any], name: str) -> int:
    value = usage.get(name) if isinstance(usage := reply.get("usage"), dict) else 0
    return value if isinstance(value, int) else 0


def _fault(response: Any, error: Any) -> Fault:
    """An error that comes with the status 200 has its own in its code."""
    error = error if isinstance(error, dict) else {"message": error}
    status, code = response.status_code, str(error.get("code"))
    if response.is_success:
        status = int(code) if code.isdecimal() and len(code) == 3 else 429 if "quota" in code else 500
    said = f"({status}) {error.get('message') or response.text}"
    waits = [(response.headers.get("retry-after-ms", ""), 1000), (response.headers.get("retry-after", ""), 1)]
    seconds = next((float(wait) / unit for wait, unit in waits if re.fullmatch(r"\d+(\.\d+)?", wait)), None)
    return Fault(faults.cause_of(status, response.text), said, seconds)
