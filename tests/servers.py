"""Real servers' habits, as their docs and trackers describe them, on loopback. A well one tags by words."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from endpoints import by_words


class Request:
    def __init__(self, number, path, headers, body):
        self.number, self.path, self.headers, self.body = number, path, headers, body
        self.prompt = "\n".join(message["content"] for message in body["messages"])
        self.data = json.loads(self.prompt.rpartition("\n")[2])
        self.texts = [item["text"] for item in self.data.get("items", ())]
        self.form = body.get("response_format", {}).get("type")
        self.schema = json.dumps(body.get("response_format", {}).get("json_schema"))
        self.n_tokens = len(self.prompt.encode()) // 3 if not self.prompt.isascii() else len(self.prompt) // 4

    @property
    def items(self):
        if "tag" in self.data:
            return [{"text": f"about {self.data['tag']}", "tags": []}]
        listed = [[tag for tag in by_words(text) if f'- "{tag}"' in self.prompt] for text in self.texts]
        return [
            {"id": own["id"], "sure": tags, "perhaps": []} for own, tags in zip(self.data["items"], listed, strict=True)
        ]

    @property
    def content(self):
        return json.dumps({"items": self.items})

    def reply(self, content=None, n_read=None, **more):
        message = {"role": "assistant", "content": self.content if content is None else content, **more}
        n_read = n_read or self.n_tokens
        usage = {"prompt_tokens": n_read, "total_tokens": n_read + 20 * len(self.texts)}
        return 200, {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}], "usage": usage}


def error(status, message, **more):
    return status, {"error": {"message": message, **more}}


class Server(ThreadingHTTPServer):
    """`habit` takes a `Request`, and gives a status with a body, or None for the usual reply."""

    def __init__(self, habit=lambda _: None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.habit, self.requests, self.paid, self.turn = habit, [], [], threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def recover(self):
        self.habit = lambda _: None


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.turn:
            request = Request(len(self.server.requests), self.path, self.headers, body)
            self.server.requests.append(request)
        if (odd := self.server.habit(request)) is None:
            self.server.paid.extend(request.texts)
        status, content = odd or request.reply()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


def refusing(is_refused, *refusal, **more):
    return lambda request: error(*refusal, **more) if is_refused(request) else None


def from_the_fourth(*refusal, **more):
    return refusing(lambda request: request.number >= 3, *refusal, **more)


def ollama(request):
    """It cuts a long prompt in silence. The model then never sees the tags, and the schema still forces valid ones."""
    if request.n_tokens > 4096:
        items = [own | {"sure": ["bug"]} for own in request.items]
        return request.reply(json.dumps({"items": items}), n_read=2050)
    return None


def gemini(request):
    message = "The specified schema produces a constraint that has too many states for serving."
    return (400, [error(400, message)[1]]) if "maxItems" in request.schema else None


def renumbered(new_id):
    def habit(request):
        items = [own | {"id": new_id(place, own["id"])} for place, own in enumerate(request.items)]
        return request.reply(json.dumps({"items": items}))

    return habit


DRAFT = json.dumps({"items": [{"id": 101, "sure": ["billing", "bug", "log in"], "perhaps": []}]})
WORKING = {
    "OpenAI's reasoning models": refusing(
        lambda own: "temperature" in own.body,
        400,
        "Unsupported value: 'temperature' does not support 0 with this model.",
    ),
    "OpenAI's schema error": refusing(
        lambda own: "minItems" in own.schema, 400, "Invalid schema for response_format 'items': In context=(), ..."
    ),
    "Anthropic": refusing(lambda own: "maxItems" in own.schema, 400, "For 'array' type, 'maxItems' is not supported"),
    "Gemini": gemini,
    "Gemini, with no reason": refusing(
        lambda own: "maxItems" in own.schema, 400, "Request contains an invalid argument."
    ),
    "DeepSeek": refusing(lambda own: own.form == "json_schema", 400, "This response_format type is unavailable now"),
    "no JSON mode": refusing(lambda own: own.form, 422, "Extra inputs are not permitted: response_format"),
    "Gemma": refusing(lambda own: own.body["messages"][0]["role"] == "system", 500, "System role not supported"),
    "llama.cpp, loading": refusing(lambda own: own.number < 2, 503, "Loading model"),
    "Ollama": ollama,
    "Ollama's cloud": lambda own: own.reply(f"Sure {{friend}}! Here:\n```json\n{own.content}\n```\nAnything [else]?"),
    "a draft in thought": lambda own: own.reply(f"<think>Perhaps {DRAFT}?</think>{own.content}"),
    "a bare list": lambda own: own.reply(json.dumps(own.items)),
    "JSON Lines": lambda own: own.reply("\n".join(map(json.dumps, own.items))),
    "LM Studio": lambda own: own.reply("", reasoning_content=own.content),
    "thoughts beside the reply": lambda own: own.reply(reasoning_content=DRAFT),
    "Mistral": lambda own: own.reply(
        [{"type": "thinking", "thinking": [{"type": "text", "text": DRAFT}]}, {"type": "text", "text": own.content}]
    ),
    "a tool call": lambda own: own.reply("", tool_calls=[{"function": {"name": "items", "arguments": own.content}}]),
    "counts from 0": renumbered(lambda place, _: place),
    "ids as text": renumbered(lambda _, own: str(own)),
    "a spell of garbage": lambda own: own.reply("%&#") if own.number in (2, 3) else None,
}
# Each with the words that must be said of it.
FAILING = {
    "OpenAI's credit": (
        from_the_fourth(429, "You exceeded your current quota.", code="insufficient_quota"),
        "used-up credit.*exceeded your current quota",
    ),
    "Anthropic's credit": (from_the_fourth(400, "Your credit balance is too low."), "used-up credit.*too low"),
    "DeepSeek's credit": (from_the_fourth(402, "Insufficient Balance"), "used-up credit"),
    "OpenRouter's 200": (from_the_fourth(200, "Provider returned error", code=502), "server error.*Provider returned"),
    "a rate limit": (from_the_fourth(429, "Slow down"), "rate limit.*Slow down"),
    "an unknown 400": (from_the_fourth(400, "The account is suspended"), "account is suspended"),
    "garbage": (lambda own: own.reply("%&#") if own.number >= 3 else None, "unreadable reply"),
    "a small context": (
        refusing(lambda _: True, 400, "the request exceeds the available context size, try increasing it"),
        "beyond the context.*try increasing it",
    ),
    "tags of its own": (
        lambda own: own.reply(json.dumps([item | {"sure": ["Rechnung"]} for item in own.items])),
        "unknown tag.*Rechnung",
    ),
    "ids that slip": (renumbered(lambda _, own: own - 1), "missing from the reply"),
}
