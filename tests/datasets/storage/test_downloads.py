import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from sugarbench.datasets import InputError
from sugarbench.datasets.storage.raw import RawFile

CONTENT = bytes(range(256)) * 12_000


@pytest.fixture
def server(monkeypatch, tmp_path):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            start = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
            self.server.starts.append(start)
            if self.path != "/file.bin":
                return self.send_error(404)
            self.send_response(206 if "Range" in self.headers else 200)
            self.send_header("Content-Range", f"bytes {start}-{len(CONTENT) - 1}/{len(CONTENT)}")
            self.send_header("Content-Length", str(len(CONTENT) - start))
            self.end_headers()
            try:
                self.wfile.write(CONTENT[start : self.server.stop_at])
            except ConnectionError:
                return None

        def log_message(self, *_):
            pass

    monkeypatch.setenv("SUGARBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.starts, served.stop_at = [], None
        url = f"http://127.0.0.1:{served.server_port}/file.bin"
        served.file = RawFile("file.bin", url, hashlib.sha256(CONTENT).hexdigest())
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.shutdown()


def test_a_file_is_downloaded_once(server, tmp_path):
    assert (
        server.file.fetch(tmp_path / "data") == server.file.fetch(tmp_path / "data") == tmp_path / "data" / "file.bin"
    )
    assert (tmp_path / "data" / "file.bin").read_bytes() == CONTENT
    assert len(server.starts) == 1


def test_a_broken_download_resumes(server, tmp_path):
    server.stop_at = 2_000_000
    with pytest.raises(InputError, match=r"file\.bin failed.*put it in"):
        server.file.fetch(tmp_path)
    server.stop_at = None
    assert server.file.fetch(tmp_path).read_bytes() == CONTENT
    assert server.starts[-1] > 1_000_000


def test_a_wrong_checksum_or_a_missing_page_is_not_kept(server, tmp_path):
    for file in (replace(server.file, sha256="0" * 64), replace(server.file, url=f"{server.file.url}.gone")):
        with pytest.raises(InputError, match=r"download of file\.bin .* Get file\.bin from http"):
            file.fetch(tmp_path)
        assert file.find(tmp_path) is None


def test_a_folder_that_cannot_be_written_sends_the_download_to_the_cache(server, tmp_path):
    (tmp_path / "plain-file").touch()
    assert server.file.fetch(tmp_path / "plain-file" / "data") == tmp_path / "cache" / "downloads" / "file.bin"
