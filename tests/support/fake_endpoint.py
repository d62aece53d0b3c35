"""A loopback server for the faults that a real one cannot be made to show."""

import json
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def chat(content, finish="stop", **message):
    return 200, {
        "model": "served",
        "choices": [{"message": {"content": content, **message}, "finish_reason": finish}],
    }


def flags_for(url):
    return ("--runtime", "openai", "--model", "m", "--base-url", url)


@contextmanager
def endpoint(respond, pages=None):
    """`respond` maps a request to a status, a document or a list of events, and optionally headers.

    `pages` has the documents that can be got, by path.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            page = (pages or {}).get(self.path)
            self.reply(404 if page is None else 200, page)

        def do_POST(self):
            self.body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            requests.append(self)
            self.reply(*respond(self))

        def reply(self, status, document, *headers):
            is_stream = isinstance(document, list)
            if is_stream:
                document = "".join(f"data: {json.dumps(event, ensure_ascii=False)}\n\n" for event in document)
            self.send_response(status)
            self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
            for name, value in dict(*headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write((document if isinstance(document, str) else json.dumps(document)).encode())

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

        def handle_error(self, request, address):
            """A run that stops leaves its other requests half sent or unread."""
            if not isinstance(sys.exception(), ConnectionError | json.JSONDecodeError):
                super().handle_error(request, address)

    requests = []
    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", requests
        finally:
            server.shutdown()
