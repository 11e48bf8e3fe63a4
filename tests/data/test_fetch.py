"""``gpu-ids fetch``, against a server on loopback."""

import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from gpu_ids.datasets import downloads

FLOWS = b"n,label\n" + b"1,benign\n2,dos\n" * 20_000


@pytest.fixture
def server(monkeypatch, tmp_path):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            served.asked.append(self.path)
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if served.has_ranges else 0
            served.starts.append(start)
            status = served.statuses.pop(0) if served.statuses else served.status
            self.send_response(206 if start and status == 200 else status)
            self.send_header("Content-Length", str(len(served.body) - start))
            self.end_headers()
            self.wfile.write(served.body[start:][: served.cuts.pop(0) if served.cuts else None])

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.asked, served.status, served.body = [], 200, FLOWS
        served.starts, served.statuses, served.cuts, served.has_ranges = [], [], [], True
        monkeypatch.setattr(downloads, "FIRST_PAUSE", 0)
        served.url = f"http://127.0.0.1:{served.server_port}"
        remote = downloads.Remote(f"{served.url}/makers/a", hashlib.sha256(FLOWS).hexdigest())
        monkeypatch.setitem(
            downloads.SETS, "nsl-kdd", replace(downloads.SETS["nsl-kdd"], files={"a+.csv": remote})
        )
        monkeypatch.setenv("GPU_IDS_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=served.serve_forever, daemon=True).start()
        yield served
        served.shutdown()


def test_a_set_is_fetched_once_and_mended_when_damaged(cli, server):
    status, out, err = cli("fetch", "nsl-kdd")
    file = Path(out.strip())
    assert status == 0 and file.read_bytes() == FLOWS and "Tavallaee" in err and "Terms" in err
    assert cli("fetch", "nsl-kdd")[1] == out and len(server.asked) == 1
    file.write_bytes(b"damaged")
    assert cli("fetch", "nsl-kdd", "--mirror", f"{server.url}/copy/")[0] == 0
    assert file.read_bytes() == FLOWS and server.asked == ["/makers/a", "/copy/a%2B.csv"]


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [(200, b"<html>A form</html>", "not the expected file"), (404, b"", "(404)")],
)
def test_a_bad_download_is_not_kept(cli, server, tmp_path, status, body, words):
    server.status, server.body = status, body
    found, out, err = cli("fetch", "nsl-kdd", "--out", "here")
    assert (found, out) == (2, "") and words in err
    assert not list((tmp_path / "here").glob("*"))


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_download_that_breaks_off_goes_on_by_itself(cli, server, has_ranges):
    server.statuses, server.cuts, server.has_ranges = [503], [0, 100_000, 100_000], has_ranges
    status, out, _ = cli("fetch", "nsl-kdd")
    assert status == 0 and Path(out.strip()).read_bytes() == FLOWS
    assert len(server.asked) == 4 and (server.starts[3] > server.starts[2] > 0) == has_ranges


def test_a_download_that_was_given_up_is_resumed_by_the_next_run(cli, server):
    server.statuses, server.cuts = [200, *[503] * 4], [100_000]
    status, _, error = cli("fetch", "nsl-kdd")
    assert status == 2 and "(503)" in error
    status, out, _ = cli("fetch", "nsl-kdd")
    assert status == 0 and Path(out.strip()).read_bytes() == FLOWS and server.starts[-1] > 0


def test_a_users_own_file_is_never_replaced(cli, server, tmp_path):
    (tmp_path / "a+.csv").write_text("mine")
    assert cli("fetch", "nsl-kdd", "--out", ".")[0] == 2
    assert (tmp_path / "a+.csv").read_text() == "mine" and not server.asked


def test_a_set_behind_a_form_gets_directions_and_a_slip_gets_a_suggestion(cli):
    status, out, _ = cli("fetch", "cicids2017")
    assert status == 0 and "fill in a form" in out and "unb.ca" in out
    assert "Did you mean 'nsl-kdd'" in cli("fetch", "nslkdd")[2]


def test_the_checksums_are_those_of_the_real_files(shared):
    for name, remote in downloads.SETS["nsl-kdd"].files.items():
        assert (
            hashlib.sha256((shared / "data/nsl-kdd" / name).read_bytes()).hexdigest()
            == remote.sha256
        )
