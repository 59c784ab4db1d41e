"""An OpenAI-compatible server on loopback, which tags by words and fails as it is told."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from problems import WORDS


def by_words(text):
    return [tag for tag, words in WORDS.items() if set(words) & set(text.split())]


class Endpoint(ThreadingHTTPServer):
    """`fault` takes a request's items, and gives None, a status with a message, or fields of the reply."""

    def __init__(self, key=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.key, self.requests, self.fault, self.seconds = key, [], lambda items: None, 0
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that has timed out is gone."""

    @property
    def texts(self):
        return [item["text"] for request in self.requests for item in request.get("items", ())]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, given = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.headers["Authorization"]
        if self.path != "/v1/chat/completions" or (self.server.key and given != f"Bearer {self.server.key}"):
            return self.reply(
                404 if self.path != "/v1/chat/completions" else 401, {"error": {"message": f"No: {given}"}}
            )
        self.server.requests.append(data := json.loads(body["messages"][1]["content"]))
        time.sleep(self.server.seconds)
        if "tag" in data:
            items = [{"text": f"{word} hello", "tags": []} for word in WORDS[data["tag"]]]
        else:
            items = [{"id": own["id"], "sure": by_words(own["text"]), "perhaps": []} for own in data.get("items", ())]
        if isinstance(fault := self.server.fault(data.get("items")) or {}, tuple):
            return self.reply(fault[0], {"error": {"message": fault[1]}})
        content = fault.get("content", json.dumps({"items": fault.get("items", lambda own: own)(items)}))
        message = {"role": "assistant", "content": content, "refusal": fault.get("refusal")}
        choice = {"index": 0, "message": message, "finish_reason": fault.get("finish_reason", "stop")}
        return self.reply(
            200, {"choices": [choice], "usage": fault.get("usage", {"prompt_tokens": 90, "total_tokens": 100})}
        )

    def reply(self, status, content):
        self.send_response(status)
        for header in (("Content-Type", "application/json"), ("retry-after-ms", "1"), ("Location", "/elsewhere")):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass
