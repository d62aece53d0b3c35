"""A loopback mirror of the Hugging Face Hub, which serves a folder's files but no listing of a tree."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import constants, hf_api

NAME, COMMIT = "maker/tiny", "c" * 40


@contextmanager
def hub(folder, cache, has_api=True, faults=None):
    """`faults` maps a file's name to the status that it gets. Yields the names of the files sent."""
    sent = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = unquote(urlsplit(self.path).path)
            path = path.replace("/api/datasets/", "/api/models/").removeprefix("/datasets")
            name = path.removeprefix(f"/{NAME}/resolve/").partition("/")[2]
            if has_api and path in (f"/api/models/{NAME}{end}" for end in ("", "/revision/main")):
                files = [{"rfilename": str(file.relative_to(folder))} for file in folder.rglob("*.*")]
                self.reply(200, json.dumps({"id": NAME, "sha": COMMIT, "siblings": files}).encode())
            elif name in (faults or {}):
                self.reply(faults[name], b"")
            elif path.startswith(f"/{NAME}/resolve/") and (folder / name).is_file():
                sent.extend([name] * (self.command == "GET"))
                self.reply(200, (folder / name).read_bytes())
            else:
                self.reply(404, b"")

        do_HEAD = do_GET

        def reply(self, status, body):
            self.send_response(status)
            self.send_header("Content-Length", len(body))
            if status == 200:
                self.send_header("X-Repo-Commit", COMMIT)
                self.send_header("ETag", hashlib.sha1(body).hexdigest())
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, pytest.MonkeyPatch.context() as patch:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        patch.setenv("NO_PROXY", "127.0.0.1")
        patch.setattr(hf_api.api, "endpoint", url)
        patch.setattr(constants, "ENDPOINT", url)
        patch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        patch.setattr(constants, "HF_HUB_CACHE", str(cache))
        patch.setattr(constants, "HF_HUB_OFFLINE", False)
        try:
            yield sent
        finally:
            server.shutdown()
