"""Each command, run once in a process of its own with nothing patched or switched off."""

import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest

from gpu_ids.packets.synthetic import synthetic_capture
from tests.helpers import planted, python


def succeed(folder, command):
    done = python("-m", "gpu_ids", *command.split(), cwd=folder)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    return done.stdout


def has_charts(folder):
    return "<svg" in (folder / "report.html").read_text() and any(folder.rglob("*.svg"))


def test_bench_then_report_export_and_score(tmp_path):
    planted(300).to_csv(tmp_path / "flows.csv", index=False)
    study = "--model decision-tree --select chi2:k=3 --folds 2 --repeats 1"
    assert "baseline" in succeed(tmp_path, f"bench flows.csv {study} --out run")
    assert pd.read_csv(tmp_path / "run/results.csv").status.tolist() == ["ok"] * 4
    assert has_charts(tmp_path / "run")

    succeed(tmp_path, "report run --out page")
    assert has_charts(tmp_path / "page")

    succeed(tmp_path, "export run --model decision-tree --select chi2:k=3 --out lite.model")
    assert "300 flows" in succeed(tmp_path, "score lite.model flows.csv --out scores.csv")
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert ((scores.verdict == "benign") == (planted(300).label == "benign")).mean() > 0.9


def test_transfer(tmp_path):
    for seed, name in enumerate("ab"):
        planted(300, seed=seed).to_csv(tmp_path / f"{name}.csv", index=False)
    assert "of 4 pairs" in succeed(tmp_path, "transfer a.csv b.csv --select chi2:k=3")


def test_synth_then_audit(tmp_path):
    succeed(tmp_path, "synth --rows 300 --out flows.csv")
    audit = json.loads(succeed(tmp_path, "audit flows.csv --json"))
    assert audit["rows"] == 300 and audit["synthetic"]


def test_extract(tmp_path):
    (tmp_path / "benign.pcap").write_bytes(synthetic_capture(flows=50))
    printed = succeed(tmp_path, "extract benign.pcap --label-from-name --out flows.parquet")
    assert "in no flow" not in printed and "Wrote 50 flows with 83 features" in printed
    assert pd.read_parquet(tmp_path / "flows.parquet").Label.tolist() == ["benign"] * 50


def test_reproduce(tmp_path):
    succeed(tmp_path, "reproduce binary-classifiers --sample 200 --out run")
    assert len(pd.read_csv(tmp_path / "run/comparison.csv")) and has_charts(tmp_path / "run")


@pytest.mark.parametrize(("command", "words"), [("list", "nsl-kdd"), ("doctor", "cpu: available")])
def test_the_commands_that_only_print(tmp_path, command, words):
    assert words in succeed(tmp_path, command)


def test_fetch_downloads_from_a_mirror_and_refuses_a_wrong_file(tmp_path):
    (tmp_path / "KDDTrain+.txt").write_text("not the real file")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = f"fetch nsl-kdd --out saved --mirror http://127.0.0.1:{server.server_port}"
        done = python("-m", "gpu_ids", *command.split(), cwd=tmp_path, no_proxy="127.0.0.1")
        server.shutdown()
    assert done.returncode == 2 and "not the expected file" in done.stderr
    assert not list((tmp_path / "saved").iterdir())
