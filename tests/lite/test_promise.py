"""The budget of false alarms: kept on like traffic, and checked where the run has other flows."""

import io
import re

import numpy as np
import pandas as pd
import pytest

import gpu_ids
from gpu_ids.report.text.model_words import describe_model
from tests.helpers import ROOT, planted, start

pytestmark = pytest.mark.usefixtures("time_once", "no_charts")
FOREST = "random-forest:trees=20"


def noisier(flows):
    return flows.assign(rate=flows.rate - 1.5, bytes=flows.bytes * 1.5)


@pytest.mark.parametrize(("change", "word"), [(noisier, "BROKEN"), (pd.DataFrame.copy, "kept")])
def test_export_leads_with_the_test_files_figures(cli, change, word):
    planted(3000, gap=2).to_csv("train.csv", index=False)
    change(planted(2000, gap=2, seed=1)).to_csv("test.csv", index=False)
    chosen = "--select", "all", "--model", FOREST
    cli("bench", "train.csv", "--test", "test.csv", *chosen, "--repeats", 1, "--out", "run")
    status, said, _ = cli("export", "run", *chosen, "--max-fpr", 0.02, "--out", "m")
    scored = gpu_ids.load_model("m").score("test.csv")
    flagged = (scored.verdict == "attack").groupby(scored.label).mean()
    first, second, *_ = said.splitlines()
    assert (
        status == 0
        and first.startswith("Tested")
        and f"{float(f'{1e5 * flagged.benign:.3g}'):,.0f} false alarms" in first
    )
    assert word in second and f"dos {flagged.dos:.0%} of" in said
    planted(50).to_csv("test.csv", index=False)
    assert cli("export", "run", *chosen, "--out", "m2")[1].startswith("Not checked")


def test_a_test_changes_nothing_in_the_model():
    train, test = planted(), planted(seed=1).replace({"dos": "worm", "tcp": "gre"})
    run = gpu_ids.bench(train, select=[], models=FOREST, multiclass=True, folds=2)
    options = {"select": "all", "model": FOREST, "data": train}
    plain, checked = (gpu_ids.export_model(run, **options, test=each) for each in (None, test))
    pd.testing.assert_frame_equal(plain.score(test), checked.score(test))
    assert checked.about["tested"]["recall"] == pytest.approx(checked.evaluate(test)["recall"])


def test_a_split_by_time_is_checked_by_a_model_of_the_earlier_flows():
    flows = pd.concat([planted(2800, gap=2), noisier(planted(1200, gap=2, seed=1))])
    flows["Timestamp"] = pd.date_range("2024-01-01", periods=4000, freq="s").astype(str)
    run = gpu_ids.bench(flows, split="time", select=[], models=FOREST, repeats=1)
    lite = gpu_ids.export_model(run, select="all", model=FOREST, data=flows, max_fpr=0.02)
    assert lite.about["tested"]["rows"] == 1200 and lite.about["tested"]["budget"] == "broken"
    assert "earlier" in describe_model(lite)[0][1] and lite.about["rows"] == 4000


@pytest.mark.parametrize("model", ["kmeans", "som"])
def test_a_clusterings_threshold_is_set_on_the_model_that_is_shipped(model):
    fresh, rates = planted(40_000, noise=1, attacks=0, seed=99), []
    for seed in range(10):
        flows = planted(1500, noise=1, gap=2, seed=seed)
        run = gpu_ids.bench(flows, select=[], models=model, holdout=0.2, repeats=1, seed=seed)
        lite = gpu_ids.export_model(run, select="all", model=model, data=flows, max_fpr=0.03)
        rates.append(lite.predict(fresh).mean())
        assert lite.evaluate(flows)["fpr"] <= lite.about["held_out"]["fpr"]
    assert np.sum(np.array(rates) > 0.03) <= 1 and np.mean(rates) > 0.005


def zeek_log(flows, labelled):
    names = "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto duration orig_bytes".split()
    cells = [np.arange(len(flows)) + 1.7e9, "C1", "10.0.0.1", 4000, "10.0.0.2", 80]
    log = pd.DataFrame(dict(zip(names, cells, strict=False)))
    log = log.assign(proto=flows.proto, duration=flows.rate + 20, orig_bytes=flows.bytes // 1)
    log = log.assign(label=flows.label) if labelled else log
    kinds = "\t".join(["#types", *["string"] * log.shape[1]])
    head = "#separator \\x09\n#unset_field\t-\n" + "\t".join(["#fields", *log]) + f"\n{kinds}\n"
    return head + log.to_csv(sep="\t", header=False, index=False)


def test_the_zeek_tutorial(cli, tmp_path):
    page = (ROOT / "docs/live-zeek.md").read_text()
    bench, export, score = (line.split() for line in re.findall(r"gpu-ids (.*)\n```", page))
    (tmp_path / bench[1]).write_text(zeek_log(planted(5000, gap=6), labelled=True))
    assert cli(*bench)[0] == 0 and "kept" in cli(*export)[1]
    live = planted(300, gap=6, seed=1)
    rotated = (
        zeek_log(live[:100], False) + "#close\t2024\n" + zeek_log(live[100:].reset_index(), False)
    )
    said, errors = start(*score, cwd=tmp_path, stdin=-1).communicate(rotated)
    scored = pd.read_csv(io.StringIO(said))
    assert ((scored.verdict == "attack") == (live.label != "benign")).mean() > 0.97
    assert (
        scored.because.dropna().str.contains("(benign", regex=False).all() and "none seen" in errors
    )
