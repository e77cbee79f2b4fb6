import hashlib
import http.server
import io
import json
import threading
import zipfile

import pytest

from guider import api
from guider.data import download
from guider.data.download import Remote, fetch
from guider.errors import UserError
from guider.jobs.text import datasets
from tests import toy

BODY = b"some text\n" * 100
DIGEST = hashlib.sha256(BODY).hexdigest()


def caption_archive():
    images = [{"sentences": [{"raw": text.title()}] * 2} for text in toy.SENTENCES]
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("dataset_coco.json", json.dumps({"images": images}))
    return buffer.getvalue()


@pytest.fixture(scope="module")
def server():
    closing, failures = threading.Event(), iter([True, True])

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/silent.txt":
                closing.wait(30)
                return
            if self.path == "/flaky.txt" and next(failures, False):
                self.send_error(503)
                return
            body = caption_archive() if self.path == "/captions.zip" else BODY
            self.send_response(404 if self.path == "/missing.txt" else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:50] if self.path == "/cut.txt" else body)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever).start()
        yield f"http://127.0.0.1:{running.server_port}"
        closing.set()
        running.shutdown()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time.sleep", lambda _: None)


def test_a_good_download_is_kept(server, tmp_path):
    assert fetch(Remote(f"{server}/good.txt", DIGEST), tmp_path / "set").read_bytes() == BODY


def test_a_download_is_retried_shows_progress_and_has_ordinary_permissions(
    server, tmp_path, capsys
):
    path = fetch(Remote(f"{server}/flaky.txt", DIGEST), tmp_path)
    (tmp_path / "ordinary").touch()
    assert path.read_bytes() == BODY
    assert path.stat().st_mode == (tmp_path / "ordinary").stat().st_mode
    assert "100%" in capsys.readouterr().err


def test_a_refused_download_names_the_status(server, tmp_path):
    with pytest.raises(UserError, match="HTTP status 404"):
        fetch(Remote(f"{server}/missing.txt"), tmp_path)


def test_a_file_already_there_is_not_fetched(server, tmp_path):
    (tmp_path / "good.txt").write_text("mine")
    assert fetch(Remote(f"{server}/good.txt", DIGEST), tmp_path).read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "checks"),
    [
        ("missing.txt", {}),
        ("cut.txt", {}),
        ("silent.txt", {}),
        ("other.txt", {"sha256": "0" * 64}),
        ("small.txt", {"min_bytes": 5000}),
    ],
)
def test_a_bad_download_leaves_nothing_and_says_what_to_do(
    server, tmp_path, monkeypatch, name, checks
):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.3)
    with pytest.raises(UserError) as caught:
        fetch(Remote(f"{server}/{name}", **checks), tmp_path)
    assert f"{server}/{name}" in str(caught.value)
    assert f"save it as {tmp_path / name}" in str(caught.value)
    assert not list(tmp_path.iterdir())


def test_coco_is_a_fixed_draw_of_distinct_captions(server, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "KARPATHY_CAPTIONS", Remote(f"{server}/captions.zip"))
    monkeypatch.setattr(datasets, "COCO_SIZES", {"train": 100, "valid": 20, "test": 30})
    first, second = (api.prepare(dataset="coco", data_dir=tmp_path / name) for name in "ab")
    assert first == second
    assert [first[f"{split}_sentences"] for split in datasets.COCO_SIZES] == [100, 20, 30]
    assert set((tmp_path / "a/coco/test.txt").read_text().splitlines()) < toy.VALID
