"""A scripted OpenAI-compatible server."""

import http.server
import json
import threading
import time
from contextlib import contextmanager

KEY = "sk-test-0123456789"


def completion(content, **message):
    return json.dumps({"choices": [{"index": 0, "message": {"role": "assistant", "content": content, **message}}]})


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        """Takes the next of `script`, or else `default`: a text to reply, or (status, body, delay)."""
        self.server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        reply = self.server.script.pop(0) if self.server.script else self.server.default
        status, body, delay = (200, completion(reply), 0) if isinstance(reply, str) else reply
        time.sleep(delay)
        self.send_response(status if self.headers["Authorization"] == f"Bearer {KEY}" else 401)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.script, server.default = [], [], "green fields beside a river"
        server.url, server.handle_error = f"http://127.0.0.1:{server.server_port}/v1", lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
