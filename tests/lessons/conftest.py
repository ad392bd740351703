import csv
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from crosslevel.tasks import datasets


@pytest.fixture(autouse=True)
def host(tmp_path, monkeypatch):
    """A loopback server in place of the real host, and an empty cache. It serves `pages` and logs `asked`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(200 if self.path in server.pages else 404)
            self.end_headers()
            self.wfile.write(server.pages.get(self.path, b""))

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.asked = {}, []
        monkeypatch.setattr(datasets, "HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(datasets, "cache_folder", lambda name: tmp_path / "cache" / name)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def public(host, data):
    """The host, serving each public file at the address that the data's own catalogue gives."""
    with (data / "sources.tsv").open(encoding="utf-8") as table:
        for row in csv.DictReader(table, delimiter="\t"):
            host.pages["/{repository}/{commit}/{path}".format(**row)] = (data / row["file"]).read_bytes()
    return host
