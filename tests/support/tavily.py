"""Tavily's search API on loopback.

with MockTavily({"acme": [{"title": ..., "url": ..., "content": ...}]}) as tavily:
    WebSearch(tavily.key, tavily.url)
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class MockTavily:
    """A query gets the results of each key of `results` that it contains. Set `status` to make every search fail."""

    key = "tvly-test-key"

    def __init__(self, results=None):
        self.results = results or {}
        self.status = 200
        self.queries = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.tavily = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        tavily = self.server.tavily
        query = json.loads(self.rfile.read(int(self.headers["Content-Length"]))).get("query", "")
        tavily.queries.append(query)
        authorized = self.headers["Authorization"] == f"Bearer {tavily.key}"
        status = 404 if self.path != "/search" else tavily.status if authorized else 401
        results = [{"score": 0.9, **hit} for word, hits in tavily.results.items() if word in query for hit in hits]
        answer = {"query": query, "answer": None, "results": results, "response_time": 0.01}
        body = json.dumps(answer if status == 200 else {"detail": {"error": self.responses[status][0]}}).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
