"""A file server on loopback, which can also play the Hugging Face hub."""

import contextlib
import hashlib
import http.server
import threading
import time

COMMIT = "c0ffee" + "0" * 34


class Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        self.wfile.write(self.answer()[: self.server.most_bytes])

    def answer(self):
        server, content = self.server, self.server.files.get(self.path)
        server.requests.append(self.headers)
        if server.refusals:
            return self.head(*server.refusals.pop(0))
        if content is None:
            return self.head(404, {})
        tag = f'"{hashlib.sha256(content).hexdigest()}"'
        is_rest = self.headers["Range"] and self.headers["If-Range"] in (tag, None)
        start = int(self.headers["Range"][6:-1]) if is_rest else 0
        if self.command == "GET":
            server.starts.append(start)
        if start >= len(content):
            return self.head(416, {})
        headers = {"ETag": tag} | ({"X-Repo-Commit": COMMIT} if server.is_hub else {})
        return self.head(206 if start else 200, headers, content[start:])

    def head(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        return body

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serving(monkeypatch, tls=None):
    """Yields the server. Its clients' sleeps take no time, and are noted in its `waits`."""
    real_sleep = time.sleep

    def sleep(seconds):
        if threading.current_thread() is not threading.main_thread():
            real_sleep(seconds)
        elif seconds:
            server.waits.append(seconds)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {}  # Bytes by path.
        server.refusals = []  # The status and headers to give the next requests.
        server.most_bytes = None  # Where each answer is cut off.
        server.is_hub = False
        server.requests, server.starts, server.waits = [], [], []
        server.url = f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(time, "sleep", sleep)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
